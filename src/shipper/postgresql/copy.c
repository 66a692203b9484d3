/* Loads rows with COPY, in its text format or its binary one. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/postgresql/postgresql.h"

#define COPY_BYTES 65536
#define UNIQUE_VIOLATION "23505"

/* The signature, no flags, and no extension. */
static const char binary_header[19] = "PGCOPY\n\377\r\n";

static void
put_copy_value(Text *out, Value value)
{
	static const char letters[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
	char *to = text_reserve(out, 2 * (size_t) (value.length > 0 ? value.length : 0) + 3);

	if (value.length < 0)
		to = mempcpy(to, "\\N", 2);
	for (int i = 0; i < value.length; i++)
	{
		char letter = letters[(uint8_t) value.bytes[i]];

		if (letter)
			*to++ = '\\';
		*to++ = (char) (letter ? letter : value.bytes[i]);
	}
	*to++ = '\t';
	out->length = to - out->data;
}

static void
put_text_row(Text *out, const Load *load)
{
	for (int i = 0; i < load->count; i++)
		put_copy_value(out, load->values[i]);
	out->data[out->length - 1] = '\n';
}

static void
put_binary_row(Text *out, const Load *load)
{
	size_t size = sizeof(uint16_t) + load->count * sizeof(uint32_t);
	char *to;

	for (int i = 0; i < load->count; i++)
		size += MAX(load->values[i].length, 0);
	to = mempcpy(text_reserve(out, size), &(uint16_t){htons(load->count)}, sizeof(uint16_t));
	for (int i = 0; i < load->count; i++)
	{
		Value value = load->values[i];

		to = mempcpy(to, &(uint32_t){htonl(MAX(value.length, -1))}, sizeof(uint32_t));
		if (value.length > 0)
			to = mempcpy(to, value.bytes, value.length);
	}
	out->length += size;
}

bool
db_load(Load *load, bool may_conflict)
{
	Text data = {0};
	const char *sqlstate;
	PGresult *result;
	bool conflicts;
	bool more = true;

	db_execute(scratch_format("COPY %s (%s) FROM STDIN (FORMAT %s)", load->table, load->columns,
							  load->is_binary ? "binary" : "text"));
	text_put(&data, binary_header, load->is_binary ? sizeof(binary_header) : 0);
	for (; more; data.length = 0)
	{
		while (data.length < COPY_BYTES && (more = load->next(load)))
			(load->is_binary ? put_binary_row : put_text_row)(&data, load);
		if (!more && load->is_binary)
			text_put(&data, &(int16_t){-1}, sizeof(int16_t));
		more &= PQputCopyData(session(), data.data, (int) data.length) == 1;
	}
	free(data.data);
	PQputCopyEnd(session(), NULL);

	result = PQgetResult(session());
	sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	conflicts = may_conflict && sqlstate && strcmp(sqlstate, UNIQUE_VIOLATION) == 0;
	PQclear(conflicts ? result : require(result));
	while ((result = PQgetResult(session())) != NULL)
		PQclear(require(result));
	return !conflicts;
}
