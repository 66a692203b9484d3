/*
 * A flush of several tables, as a file from which it can be finished after a crash.
 *
 * A record is a part, or some of its rows. Every later release must go on reading it, and so the
 * descriptions and the values of format/table_rows.c as they are in this FORMAT.
 */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

#define FORMAT 1
#define RECORD_BYTES (1024 * 1024)

static const char schema[] =
	"{\"type\":\"record\",\"name\":\"part\",\"fields\":["
	"{\"name\":\"format\",\"type\":\"int\"},{\"name\":\"description\",\"type\":\"bytes\"},"
	"{\"name\":\"kind\",\"type\":\"int\"},{\"name\":\"backfill\",\"type\":\"long\"},"
	"{\"name\":\"rows\",\"type\":\"bytes\"}]}";

/* Only its first record has the description. */
static void
write_part(const char *path, Text *out, const Part *part)
{
	const Description *description = part->description;
	Value *values = scratch_alloc(description->ncolumns * sizeof(Value));
	size_t end = 0;
	RowKind kind;

	do
	{
		size_t start = end;
		json_t *record = json_pack("{s:i, s:i, s:I}", "format", FORMAT, "kind", part->kind,
								   "backfill", (json_int_t) part->backfill);

		while (end - start < RECORD_BYTES &&
			   row_list_next(&part->rows, description, &end, &kind, values))
			;
		json_object_set_new(
			record, "description",
			json_stringn_nocheck(description->bytes, start == 0 ? description->length : 0));
		json_object_set_new(
			record, "rows",
			json_stringn_nocheck(end > 0 ? part->rows.bytes.data + start : "", end - start));
		avro_add_record(out, record);
		json_decref(record);
		if (out->length >= SPILL_BYTES)
			scratch_file_drain(path, out);
	} while (end < part->rows.bytes.length);
}

void
journal_write(const char *location)
{
	const char *path = scratch_file();
	Text out = {0};

	avro_begin_file(&out, schema, json_make("{}"));
	for (const Table *table = changed_tables; table; table = table->next)
		for (const Part *part = table->parts; part; part = part->next)
			write_part(path, &out, part);
	scratch_file_drain(path, &out);
	free(out.data);
	store_put_file(location, path);
}

static Bytes
bytes_in(const json_t *record, const char *name)
{
	return (Bytes){text_of(record, name), json_string_length(member(record, name))};
}

/* Returns false if they are malformed. */
static bool
read_rows(Part *part, Bytes rows)
{
	Value *values = scratch_alloc(part->description->ncolumns * sizeof(Value));
	const char *end = rows.data + rows.size;

	for (const char *at = rows.data, *next; at < end; at = next)
	{
		next = row_read(at + 1, end, part->description->ncolumns, values);
		if (next == NULL || row_is_marker((uint8_t) *at))
			return false;
		row_list_add(
			&part->rows, part->description,
			&(Row){(RowKind) *at, .values = values, .bytes = at + 1, .size = next - at - 1});
	}
	return true;
}

/* Leaves its parts as a worker's messages would. */
void
journal_read(const char *location)
{
	json_t *records = avro_read_file(location);
	Part *part = NULL;
	json_t *record;
	size_t i;

	json_array_foreach (records, i, record)
	{
		Bytes description = bytes_in(record, "description");
		bool is_known = number_of(record, "format") == FORMAT &&
						(unsigned) number_of(record, "kind") <= ROW_BACKFILL_ENDS;

		if (is_known && description.size > 0)
			part = parts_add(
				(Part){.description = description_find(description.data, description.size),
					   .kind = (RowKind) number_of(record, "kind"),
					   .backfill = number_of(record, "backfill"),
					   .repeats = true});
		if (!is_known || part == NULL || !read_rows(part, bytes_in(record, "rows")))
			shipper_fail((Failure){.lasting = true, .hint = LATER_VERSION_HINT},
						 shipper_format("%s cannot be read", location));
	}
}
