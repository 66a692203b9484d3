/* Which column type loses nothing of two others. It knows the names of both dialects. */
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/table/table.h"

#define UNBOUNDED (1L << 40)

/* With its sign and its point, a number's text is so much longer than its digits. */
#define PUNCTUATION 3

#define DIGITS_IN_DOUBLE 15

typedef enum Family
{
	OTHER,
	STRING,
	EXACT,
	FLOATING,
	MOMENT,
	TIME_OF_DAY,
	BYTES,
	BITS,
	DOCUMENT,
	NETWORK,
} Family;

/*
 * Within a family, one holds another if no measure is less. The rank of an exact number is none,
 * and its size is its whole digits.
 */
typedef struct Type
{
	const char *name;
	Family family;
	int rank;
	long size; /* without a modifier */
	bool is_integer;
	long scale;
} Type;

static const Type known_types[] = {
	{"character", STRING, .rank = 0, 1},
	{"char", STRING, .rank = 0, 1},
	{"bpchar", STRING, .rank = 0, UNBOUNDED},
	{"character varying", STRING, .rank = 1, UNBOUNDED},
	{"varchar", STRING, .rank = 1, UNBOUNDED},
	{"text", STRING, .rank = 1, UNBOUNDED},
	{"longtext", STRING, .rank = 1, UNBOUNDED + 1},
	{"tinyint", EXACT, .rank = 0, 3, true},
	{"smallint", EXACT, .rank = 0, 5, true},
	{"integer", EXACT, .rank = 0, 10, true},
	{"int", EXACT, .rank = 0, 10, true},
	{"bigint", EXACT, .rank = 0, 19, true},
	{"numeric", EXACT, .rank = 0, UNBOUNDED, false, UNBOUNDED},
	{"decimal", EXACT, .rank = 0, UNBOUNDED, false, UNBOUNDED},
	{"real", FLOATING, .rank = 0},
	{"float", FLOATING, .rank = 0},
	{"double precision", FLOATING, .rank = 1},
	{"double", FLOATING, .rank = 1},
	{"date", MOMENT, .rank = 0},
	{"timestamp without time zone", MOMENT, .rank = 1, 6},
	{"datetime", MOMENT, .rank = 1},
	{"timestamp with time zone", MOMENT, .rank = 2, 6},
	{"time without time zone", TIME_OF_DAY, .rank = 0, 6},
	{"time", TIME_OF_DAY, .rank = 0},
	{"varbinary", BYTES, .rank = 0},
	{"blob", BYTES, .rank = 0, UINT16_MAX},
	{"longblob", BYTES, .rank = 0, UNBOUNDED},
	{"bit", BITS, .rank = 0, 1},
	{"bit varying", BITS, .rank = 1, UNBOUNDED},
	{"jsonb", DOCUMENT, .rank = 0},
	{"json", DOCUMENT, .rank = 1},
	{"cidr", NETWORK, .rank = 0},
	{"inet", NETWORK, .rank = 1},
};

static Type
parse(const char *text)
{
	const char *open = strchr(text, '(');
	Type type = {.name = type_without_modifier(text)};
	char *end;

	for (size_t i = 0; i < sizeof(known_types) / sizeof(known_types[0]); i++)
		if (strcmp(known_types[i].name, type.name) == 0)
			type = known_types[i];
	if (open == NULL || type.is_integer)
		return type;
	type.size = strtol(open + 1, &end, 10);
	type.scale = *end == ',' ? strtol(end + 1, NULL, 10) : 0;
	type.size -= type.family == EXACT ? type.scale : 0;
	return type;
}

static bool
holds(const Type *a, const Type *b)
{
	if (a->family == STRING && a->rank > 0 && b->family != STRING && b->family != BYTES)
		return a->size >= (b->family == EXACT
							   ? MIN(b->size + MAX(b->scale, 0) + PUNCTUATION, UNBOUNDED)
							   : UNBOUNDED);
	if (a->family == FLOATING && b->family == EXACT)
		return a->rank > 0 && MAX(b->size, 0) + MAX(b->scale, 0) <= DIGITS_IN_DOUBLE;

	/* An integer lacks the last of its digits, and a fixed length cannot be longer. */
	if ((a->is_integer && !b->is_integer && a->size == b->size) ||
		(a->family == BITS && a->rank == 0))
		return false;
	return a->family == b->family && a->family != OTHER && a->rank >= b->rank &&
		   a->size >= b->size && a->scale >= b->scale;
}

static const char *
element_of(const char *text)
{
	size_t length = strlen(text);

	return length > 2 && strcmp(text + length - 2, "[]") == 0
			   ? scratch_format("%.*s", (int) length - 2, text)
			   : NULL;
}

/* Returns the first of the two if that will do, and NULL if no type is known to. */
const char *
type_that_holds(const char *a, const char *b)
{
	Type first = parse(a);
	Type second = parse(b);
	long scale = MAX(first.scale, second.scale);

	if (strcmp(a, b) == 0 || holds(&first, &second))
		return a;
	if (holds(&second, &first))
		return b;
	if (element_of(a) && element_of(b))
	{
		const char *element = type_that_holds(element_of(a), element_of(b));

		return element ? scratch_format("%s[]", element) : NULL;
	}
	if (first.family == EXACT && second.family == EXACT)
		return scratch_format("numeric(%ld,%ld)", MAX(first.size, second.size) + scale, scale);
	if (first.family == BITS && second.family == BITS)
		return "bit varying";
	if (first.family == MOMENT && second.family == MOMENT)
		return "timestamp with time zone";
	if (first.family == STRING || second.family == STRING)
		return first.family == BYTES ? a : second.family == BYTES ? b : dialect.text_type;

	/* Such as vector(3) and vector(4). */
	if (first.family == OTHER && strcmp(first.name, second.name) == 0)
		return first.name;
	return strncmp(a, "interval", 8) == 0 && strncmp(b, "interval", 8) == 0 ? "interval" : NULL;
}

/* By PostgreSQL's name. */
bool
type_is_integer(const char *type)
{
	return strcmp(type, "smallint") == 0 || strcmp(type, "integer") == 0 ||
		   strcmp(type, "bigint") == 0;
}
