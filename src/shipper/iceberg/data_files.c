/*
 * Writes and reads a table's Parquet files. In DuckDB a field goes by its id; see field_sql().
 *
 * To find rows, a shipper keeps each data file's keys and each delete file in a scratch file. Files
 * never change, so these hold whatever others do to the table. The table's "cache" has their paths
 * by the files' locations.
 */
#include <endian.h>
#include <stdlib.h>
#include <unistd.h>

#include "shipper/iceberg/iceberg.h"

#define DELETE_FIELD_IDS ", FIELD_IDS {file_path: 2147483546, pos: 2147483545}"

static json_t *
add_entry(Edit *edit, const char *path, bool of_deletes, long long rows)
{
	const char *location = edit_new_file(edit, "data", "parquet");
	json_t *entry = json_make("{s:i, s:{s:i, s:s, s:s, s:I, s:I}}", "status", STATUS_ADDED,
							  "data_file", "content", of_deletes, "file_path", location,
							  "file_format", "PARQUET", "record_count", rows, "file_size_in_bytes",
							  (long long) store_put_file(location, path));

	json_object_set(edit->files, location, entry);
	return entry;
}

static void
add_metric(json_t *entry, const char *name, const json_t *field, json_t *value)
{
	if (!member(file_of(entry), name))
		json_object_set(file_of(entry), name, json_make("[]"));
	json_array_append(member(file_of(entry), name),
					  json_make("{s:O, s:o}", "key", member(field, "id"), "value", value));
}

/* An infinite time has no number, and then there is no bound. */
static void
add_bound(json_t *entry, const char *name, const json_t *field, const char *number)
{
	uint64_t bytes = htole64(number ? strtoll(number, NULL, 10) : 0);

	if (number)
		add_metric(entry, name, field,
				   json_stringn_nocheck((char *) &bytes, field_type(field).size));
}

/* The count of rows; and of each field that has bounds, that of its values and the two bounds. */
static Rows
measure(const char *path, json_t *fields)
{
	Text measures = {0};
	json_t *field;
	size_t i;

	json_array_foreach (fields, i, field)
	{
		const char *name = NAME(text_of(field, "name"));
		const char *as_integer = field_type(field).as_integer;

		if (as_integer)
			text_add(&measures, ", count(%s), %s, %s", name,
					 scratch_format(as_integer, scratch_format("min(%s)", name)),
					 scratch_format(as_integer, scratch_format("max(%s)", name)));
	}
	return duck_run("SELECT count(*)%s FROM read_parquet('%s')", scratch_text(&measures), path);
}

/*
 * Adds a file with those fields of the query's rows. Returns its entry, or NULL if there are
 * none.
 */
json_t *
data_write(Edit *edit, const char *query, json_t *fields)
{
	Text columns = {0};
	Text ids = {0};
	const char *const *cell;
	const char *path;
	json_t *entry;
	json_t *field;
	size_t i;

	json_array_foreach (fields, i, field)
	{
		text_list(&columns, ", ", "%s AS %s", field_sql(field), NAME(text_of(field, "name")));
		text_list(&ids, ", ",
				  field_type(field).is_list ? "%s: {__duckdb_field_id: %lld, element: %lld}"
											: "%s: %lld",
				  LITERAL(text_of(field, "name")), number_of(field, "id"),
				  number_of(member(field, "type"), "element-id"));
	}
	path = duck_write(scratch_format("SELECT %s FROM (%s)", scratch_text(&columns), query),
					  scratch_format(", FIELD_IDS {%s}", scratch_text(&ids)));
	if (path == NULL)
		return NULL;

	cell = measure(path, fields).cells;
	entry = add_entry(edit, path, false, strtoll(*cell++, NULL, 10));
	json_array_foreach (fields, i, field)
		if (field_type(field).as_integer)
		{
			add_metric(entry, "value_counts", field, json_integer(rows_of(entry)));
			add_metric(entry, "null_value_counts", field,
					   json_integer(rows_of(entry) - strtoll(*cell++, NULL, 10)));
			add_bound(entry, "lower_bounds", field, *cell++);
			add_bound(entry, "upper_bounds", field, *cell++);
		}
	return entry;
}

/* The query gives file_path and pos. */
void
deletes_write(Edit *edit, const char *query)
{
	const char *path = duck_write(
		scratch_format("SELECT file_path, pos FROM (%s) ORDER BY ALL", query), DELETE_FIELD_IDS);

	if (path)
		add_entry(edit, path, true, strtoll(*measure(path, NULL).cells, NULL, 10));
}

/* Returns false if it has none. It may be from before the field was widened. */
static bool
read_bound(const json_t *entry, const char *name, const json_t *field, long long *bound)
{
	json_t *metric;
	size_t i;

	json_array_foreach (member(file_of(entry), name), i, metric)
	{
		size_t size = json_string_length(member(metric, "value"));
		uint64_t bytes = 0;

		if (number_of(metric, "key") != number_of(field, "id") ||
			(size != sizeof(int32_t) && size != sizeof(int64_t)))
			continue;
		memcpy(&bytes, text_of(metric, "value"), size);
		*bound = size == sizeof(int32_t) ? (int32_t) le64toh(bytes) : (int64_t) le64toh(bytes);
		return true;
	}
	return false;
}

bool
data_may_hold(const json_t *entry, const json_t *field, long long least, long long greatest)
{
	long long bound;

	return !(read_bound(entry, "lower_bounds", field, &bound) && bound > greatest) &&
		   !(read_bound(entry, "upper_bounds", field, &bound) && bound < least);
}

/* A query for file_path, pos and those fields, from a fetched file. */
static const char *
rows_in(const Edit *edit, const json_t *entry, const char *path, json_t *fields)
{
	Rows stored = duck_run(
		"SELECT field_id, name FROM parquet_schema('%s') WHERE field_id IS NOT NULL", path);
	json_t *names = json_make("{}");
	Text columns = {0};
	json_t *field;
	size_t i;

	if (stored.count == 0)
		table_refuse(edit->table, "someone has added a file to it that has no field ids",
					 REBUILD_HINT);
	for (int row = 0; row < stored.count; row++)
		set_text(names, scratch_format("f%s", rows_get(stored, row, 0)), rows_get(stored, row, 1));
	json_array_foreach (fields, i, field)
	{
		if (field_type(field).name == NULL)
			table_refuse(
				edit->table,
				scratch_format("its column \"%s\" has a type that cannot be rewritten here",
							   text_of(field, "name")),
				"Drop that column.");
		text_add(&columns, ", CAST(%s%s AS %s) AS %s", member(names, field_sql(field)) ? "t." : "",
				 NAME(text_of(names, field_sql(field))), duck_type_sql(field_type(field)),
				 field_sql(field));
	}
	return scratch_format(
		"SELECT %s AS file_path, row_number() OVER () - 1 AS pos%s FROM read_parquet('%s') t",
		LITERAL(location_of(entry)), scratch_text(&columns), path);
}

/* Runs "statement", the file's rows as a subquery, and "rest". Deleted rows are among them. */
void
data_copy(Edit *edit, json_t *entry, json_t *fields, const char *statement, const char *rest)
{
	size_t mark = scratch_mark();
	const char *path = store_fetch(location_of(entry));

	duck_run("%s (%s) %s", statement, rows_in(edit, entry, path, fields), rest);
	(void) unlink(path);
	scratch_release(mark);
}

/* Returns a scratch file with those fields of a data file, or with NULL of a delete file. */
static const char *
cached(Edit *edit, json_t *entry, json_t *fields)
{
	json_t *kept = member(edit->table->cache, location_of(entry));
	const char *path;

	if (kept && (fields == NULL || json_equal(member(kept, "fields"), fields)))
		return text_of(kept, "path");
	if (kept)
		(void) unlink(text_of(kept, "path"));
	path = fields ? scratch_file() : store_fetch(location_of(entry));
	if (fields)
		data_copy(
			edit, entry, fields, "COPY",
			scratch_format("TO '%s' (FORMAT parquet, PARQUET_VERSION v2" ROW_GROUPS ")", path));
	json_object_set(edit->table->cache, location_of(entry),
					json_make("{s:s, s:o?}", "path", path, "fields", json_deep_copy(fields)));
	return path;
}

/*
 * A relation with file_path, pos and those fields, of one file or more. Deleted rows are
 * among them.
 */
const char *
data_keys(Edit *edit, json_t *entries, json_t *fields)
{
	Text paths = {0};
	json_t *entry;
	size_t i;

	json_array_foreach (entries, i, entry)
		text_list(&paths, ", ", "'%s'", cached(edit, entry, fields));
	return scratch_format("read_parquet([%s])", scratch_text(&paths));
}

/* A relation with the file_path and pos of each deleted row. */
const char *
deletes_read(Edit *edit)
{
	json_t *entries = edit_list(edit, true);

	if (json_array_size(entries) == 0)
		return "(SELECT '' AS file_path, 0::BIGINT AS pos WHERE false)";
	return scratch_format("(SELECT file_path, pos FROM %s)", data_keys(edit, entries, NULL));
}

/* Of files that the table no longer has. */
void
data_forget_unused(Table *table, const json_t *files)
{
	const char *location;
	json_t *kept;
	void *next;

	json_object_foreach_safe (table->cache, next, location, kept)
		if (!member(files, location))
		{
			(void) unlink(text_of(kept, "path"));
			json_object_del(table->cache, location);
		}
}
