/* The manifests of a snapshot, and their list. */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

/* Each flush adds one or two. Beyond so many, they are written anew. */
#define MAX_MANIFESTS 100

#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"
#define FIELD(id, name, type) "{\"name\":\"" name "\",\"field-id\":" #id ",\"type\":" type "}"
#define OPTIONAL(id, name, type) FIELD(id, name, "[\"null\"," type "],\"default\":null")
#define BY_COLUMN(id, name, key, value, type)                                                      \
	OPTIONAL(                                                                                      \
		id, name,                                                                                  \
		"{\"type\":\"array\",\"logicalType\":\"map\",\"items\":" RECORD(                           \
			"k" #key "_v" #value, FIELD(key, "key", INT) "," FIELD(value, "value", type)) "}")
#define INT "\"int\""
#define LONG "\"long\""
#define STRING "\"string\""
#define BYTES "\"bytes\""

/* clang-format off */
static const char entry_schema[] = RECORD("manifest_entry",
	FIELD(0, "status", INT) ","
	OPTIONAL(1, "snapshot_id", LONG) ","
	OPTIONAL(3, "sequence_number", LONG) ","
	OPTIONAL(4, "file_sequence_number", LONG) ","
	FIELD(2, "data_file", RECORD("r2",
		FIELD(134, "content", INT) ","
		FIELD(100, "file_path", STRING) ","
		FIELD(101, "file_format", STRING) ","
		FIELD(102, "partition", RECORD("r102", "")) ","
		FIELD(103, "record_count", LONG) ","
		FIELD(104, "file_size_in_bytes", LONG) ","
		BY_COLUMN(109, "value_counts", 119, 120, LONG) ","
		BY_COLUMN(110, "null_value_counts", 121, 122, LONG) ","
		BY_COLUMN(137, "nan_value_counts", 138, 139, LONG) ","
		BY_COLUMN(125, "lower_bounds", 126, 127, BYTES) ","
		BY_COLUMN(128, "upper_bounds", 129, 130, BYTES))));

static const char manifest_schema[] = RECORD("manifest_file",
	FIELD(500, "manifest_path", STRING) ","
	FIELD(501, "manifest_length", LONG) ","
	FIELD(502, "partition_spec_id", INT) ","
	FIELD(517, "content", INT) ","
	FIELD(515, "sequence_number", LONG) ","
	FIELD(516, "min_sequence_number", LONG) ","
	FIELD(503, "added_snapshot_id", LONG) ","
	FIELD(504, "added_files_count", INT) ","
	FIELD(505, "existing_files_count", INT) ","
	FIELD(506, "deleted_files_count", INT) ","
	FIELD(512, "added_rows_count", LONG) ","
	FIELD(513, "existing_rows_count", LONG) ","
	FIELD(514, "deleted_rows_count", LONG));
/* clang-format on */

/* By an entry's status. */
static const char *const states[] = {"existing", "added", "deleted"};

static void
inherit(json_t *entry, const char *name, long long value)
{
	if (!json_is_integer(member(entry, name)))
		set_number(entry, name, value);
}

/* Those that are not deleted, each as the next snapshot would have it. */
json_t *
manifest_entries(json_t *manifest)
{
	json_t *all = avro_read_file(text_of(manifest, "manifest_path"));
	json_t *entries = json_make("[]");
	json_t *entry;
	size_t i;

	json_array_foreach (all, i, entry)
	{
		if (number_of(entry, "status") == STATUS_DELETED)
			continue;
		set_number(entry, "status", STATUS_EXISTING);
		inherit(entry, "snapshot_id", number_of(manifest, "added_snapshot_id"));
		inherit(entry, "sequence_number", number_of(manifest, "sequence_number"));
		inherit(entry, "file_sequence_number", number_of(manifest, "sequence_number"));
		json_array_append(entries, entry);
	}
	return entries;
}

static void
require_usable(const Table *table, const json_t *entry)
{
	const char *format = text_of(file_of(entry), "file_format");

	if (number_of(file_of(entry), "content") > 1 || format == NULL ||
		strcasecmp(format, "parquet") != 0 || location_of(entry) == NULL)
		table_refuse(
			table, "someone has added equality deletes to it, or files that are not Parquet",
			"Have that writer rewrite the table's files as Parquet without them; then call cdc.resume().");
}

/* Older writers have other names for these fields. */
static void
rename_counts(json_t *manifest)
{
	for (size_t i = 0; i < sizeof(states) / sizeof(states[0]); i++)
		inherit(manifest, shipper_format("%s_files_count", states[i]),
				number_of(manifest, shipper_format("%s_data_files_count", states[i])));
}

/*
 * Returns the entries of the current snapshot by their locations. The table keeps its manifests by
 * theirs, each with its "entries", so that only new ones have to be read.
 */
json_t *
manifests_files(Table *table)
{
	json_t *list =
		table->snapshot ? avro_read_file(text_of(table->snapshot, "manifest-list")) : NULL;
	json_t *manifests = json_make("{}");
	json_t *files = json_make("{}");
	json_t *manifest;
	size_t i;

	json_array_foreach (list, i, manifest)
	{
		json_t *entries =
			member(member(table->manifests, text_of(manifest, "manifest_path")), "entries");
		json_t *entry;
		size_t j;

		json_object_set(manifest, "entries", entries ? entries : manifest_entries(manifest));
		rename_counts(manifest);
		json_object_set(manifests, text_of(manifest, "manifest_path"), manifest);
		json_array_foreach (member(manifest, "entries"), j, entry)
		{
			require_usable(table, entry);
			json_object_set(files, location_of(entry), entry);
		}
	}
	json_keep(&table->manifests, manifests);
	return files;
}

static void
count_entry(json_t *manifest, const json_t *entry)
{
	const char *files = shipper_format("%s_files_count", states[number_of(entry, "status")]);
	const char *rows = shipper_format("%s_rows_count", states[number_of(entry, "status")]);

	set_number(manifest, files, number_of(manifest, files) + 1);
	set_number(manifest, rows, number_of(manifest, rows) + rows_of(entry));
	if (json_is_integer(member(entry, "sequence_number")) &&
		number_of(entry, "sequence_number") < number_of(manifest, "min_sequence_number"))
		set_number(manifest, "min_sequence_number", number_of(entry, "sequence_number"));
}

/* Adds it to the list, unless it would be empty. */
static void
write_manifest(Edit *edit, long long sequence, bool of_deletes, bool whole, json_t *list)
{
	long long spec = number_of(edit->table->metadata, "default-spec-id");
	json_t *manifest = json_make("{s:I, s:i, s:I, s:I, s:I}", "partition_spec_id", spec, "content",
								 of_deletes, "sequence_number", sequence, "min_sequence_number",
								 sequence, "added_snapshot_id", edit->id);
	json_t *sets[] = {edit->files, edit->removed};
	const char *location;
	Text file = {0};
	json_t *entry;

	for (size_t i = 0; i < sizeof(sets) / sizeof(sets[0]); i++)
		json_object_foreach (sets[i], location, entry)
		{
			if (holds_deletes(entry) != of_deletes || !(whole || is_added(entry)))
				continue;
			if (file.length == 0)
				avro_begin_file(&file, entry_schema,
								json_make("{s:s, s:s, s:s, s:s, s:s}", "schema",
										  json_text(json_make("{s:s, s:O}", "type", "struct",
															  "fields", edit->fields)),
										  "partition-spec", "[]", "partition-spec-id",
										  scratch_format("%lld", spec), "format-version", "2",
										  "content", of_deletes ? "deletes" : "data"));
			/* It could be inherited, but pyiceberg 0.11 would then lose the entry's status. */
			if (is_added(entry))
				set_number(entry, "snapshot_id", edit->id);
			avro_add_record(&file, entry);
			count_entry(manifest, entry);
		}
	if (file.length == 0)
		return;
	location = edit_new_file(edit, "metadata", "avro");
	store_put(location, BYTES_OF(file));
	set_text(manifest, "manifest_path", location);
	set_number(manifest, "manifest_length", file.length);
	json_array_append(list, manifest);
	free(file.data);
}

/* Returns the location of the list. Each manifest that is kept is as the table has it. */
const char *
manifests_write(Edit *edit, long long sequence)
{
	bool whole = json_object_size(edit->removed) > 0 ||
				 json_object_size(edit->table->manifests) > MAX_MANIFESTS;
	const char *location = edit_new_file(edit, "metadata", "avro");
	json_t *list = json_make("[]");
	const char *path;
	json_t *manifest;
	Text file = {0};
	size_t i;

	json_object_foreach (edit->table->manifests, path, manifest)
		if (!whole && json_array_size(member(manifest, "entries")) > 0)
			json_array_append(list, manifest);
	write_manifest(edit, sequence, false, whole, list);
	write_manifest(edit, sequence, true, whole, list);

	avro_begin_file(&file, manifest_schema,
					json_make("{s:s, s:s, s:s}", "format-version", "2", "snapshot-id",
							  scratch_format("%lld", edit->id), "sequence-number",
							  scratch_format("%lld", sequence)));
	json_array_foreach (list, i, manifest)
		avro_add_record(&file, manifest);
	store_put(location, BYTES_OF(file));
	free(file.data);
	return location;
}
