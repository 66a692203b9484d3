/* PostgreSQL's types and values in MySQL. What a column cannot hold exactly is refused. */
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/mysql/mysql.h"

#define MAX_PRECISION 65
#define MAX_SCALE 30

/* More would soon exceed the size of a row. */
#define MAX_VARCHAR 255
#define VARCHAR_CHARACTERS 1000

/* In InnoDB's 3072 bytes, and what a column that is no string may take of them. */
#define KEY_CHARACTERS 768
#define OTHER_KEY_CHARACTERS 8

/* For the text around a row's values. */
#define STATEMENT_BYTES_PER_COLUMN 160

typedef enum Form
{
	FORM_NUMBER = FORM_TEXT + 1,
	FORM_BOOLEAN,
	FORM_DATE,
	FORM_ZONED, /* its text ends in +00 */
	FORM_BYTES,
} Form;

typedef struct Mapping
{
	const char *source; /* without a modifier */
	const char
		*type; /* NULL for a string or bytes, whose type depends on its length and its place */
	int form;
	long length;
} Mapping;

static const Mapping mappings[] = {
	{"boolean", "tinyint", .form = FORM_BOOLEAN},
	{"smallint", "smallint", .form = FORM_NUMBER},
	{"integer", "int", .form = FORM_NUMBER},
	{"bigint", "bigint", .form = FORM_NUMBER},
	{"oid", "bigint", .form = FORM_NUMBER},
	{"real", "double", .form = FORM_NUMBER},
	{"double precision", "double", .form = FORM_NUMBER},
	{"date", "date", .form = FORM_DATE},
	{"timestamp without time zone", "datetime(6)", .form = FORM_DATE},
	{"timestamp with time zone", "datetime(6)", .form = FORM_ZONED},
	{"time without time zone", "time(6)", .form = FORM_TEXT},
	{"uuid", NULL, .form = FORM_TEXT, 36},
	{"bytea", NULL, .form = FORM_BYTES},
};

size_t max_statement_bytes;

static Mapping
map(const char *source)
{
	const char *name = type_without_modifier(source);
	const char *open = strchr(source, '(');
	char *end = NULL;
	long size = open ? strtol(open + 1, &end, 10) : 0;
	long scale = end && *end == ',' ? strtol(end + 1, NULL, 10) : 0;

	for (size_t i = 0; i < sizeof(mappings) / sizeof(mappings[0]); i++)
		if (strcmp(mappings[i].source, name) == 0)
			return mappings[i];
	if (strcmp(name, "numeric") == 0 && size > 0 && size <= MAX_PRECISION && scale >= 0 &&
		scale <= MIN(size, MAX_SCALE))
		return (Mapping){name, scratch_format("decimal(%ld,%ld)", size, scale), FORM_NUMBER, 0};
	return (Mapping){name, NULL, FORM_TEXT,
					 strcmp(name, "character varying") == 0 || strcmp(name, "character") == 0 ? size
																							  : 0};
}

int
db_form(const char *source_type)
{
	return map(source_type).form;
}

/* The strings of a key share what the index has room for. Returns zero for a column outside it. */
static long
room_in_key(const Description *description, int column)
{
	long room = KEY_CHARACTERS;
	int sharing = 0;
	bool is_joined = false;

	for (int k = 0; k < description->njoined; k++)
	{
		Mapping mapping = map(description->columns[description->joined[k]].type);

		is_joined |= description->joined[k] == column;
		if (mapping.type ||
			(mapping.length > 0 && mapping.length <= KEY_CHARACTERS / description->njoined))
			room -= mapping.type ? OTHER_KEY_CHARACTERS : mapping.length;
		else
			sharing++;
	}
	return !is_joined ? 0 : sharing > 0 ? room / sharing : KEY_CHARACTERS;
}

static bool
has_room_in_row(const Description *description, int column)
{
	long taken = 0;

	for (int i = 0; i <= column && taken <= VARCHAR_CHARACTERS; i++)
	{
		long length = map(description->columns[i].type).length;

		taken += length <= MAX_VARCHAR ? length : 0;
	}
	return taken <= VARCHAR_CHARACTERS;
}

const char *
db_type(const Description *description, int column)
{
	Mapping mapping = map(description->columns[column].type);
	long room = mapping.type ? 0 : room_in_key(description, column);
	bool is_short =
		mapping.length > 0 &&
		(room > 0 ? mapping.length <= MAX(room, KEY_CHARACTERS / description->njoined)
				  : mapping.length <= MAX_VARCHAR && has_room_in_row(description, column));

	if (mapping.type)
		return mapping.type;
	if (mapping.form == FORM_BYTES)
		return room > 0 ? scratch_format("varbinary(%ld)", room) : "longblob";
	return is_short || room > 0 ? scratch_format("varchar(%ld)", is_short ? mapping.length : room)
								: dialect.text_type;
}

void
db_put_literal(Text *out, int form, Value value)
{
	if (value.length < 0)
		text_put(out, "NULL", 4);
	else if (form == FORM_NUMBER)
		text_put(out, value.bytes, value.length);
	else if (form == FORM_BOOLEAN)
		text_put(out, *value.bytes == 't' ? "1" : "0", 1);
	else if (form == FORM_BYTES)
	{
		text_put(out, "X", 1);
		text_quote(out, '\'', value.bytes + strlen("\\x"), value.length - strlen("\\x"));
	}
	else
		text_quote(out, '\'', value.bytes, value.length - (form == FORM_ZONED ? strlen("+00") : 0));
}

static bool
fits(int form, Value value)
{
	char last = value.bytes[value.length - 1];

	if (form == FORM_NUMBER)
		return last >= '0' && last <= '9';
	return (form != FORM_DATE && form != FORM_ZONED) || value_is_ordinary_date(value);
}

const char *
db_refusal(const Description *description, const Value *values, size_t size)
{
	bool is_large = size > max_statement_bytes / 4;

	for (int i = 0; i < description->ncolumns; i++)
	{
		const Column *column = &description->columns[i];

		if (values[i].length > 0 && !fits(column->form, values[i]))
			return shipper_format("MySQL has no such value as %.*s, for column \"%s\" of table %s",
								  (int) values[i].length, values[i].bytes, column->name,
								  description->name);
		for (int at = 0; is_large && at < values[i].length; at++)
			size += values[i].bytes[at] == '\'';
		size += STATEMENT_BYTES_PER_COLUMN;
	}
	if (size >= max_statement_bytes)
		return shipper_format(
			"a row of table %s is larger than the destination's max_allowed_packet, which can be raised",
			description->name);
	return NULL;
}
