/* A snapshot in the making, and its commit. */
#include <sys/param.h>

#include "shipper/iceberg/iceberg.h"

Edit
edit_begin(Table *table)
{
	duck_work_on(shipper_format("table %s.%s", table->schema, table->name));
	return (Edit){.table = table,
				  .id = (long long) (random_number() >> 1),
				  .files = manifests_files(table),
				  .removed = json_make("{}"),
				  .written = json_make("[]"),
				  .fields = scratch_json(json_deep_copy(member(table_schema(table), "fields"))),
				  .last_field_id = number_of(table->metadata, "last-column-id"),
				  .properties = json_make("{}"),
				  .summary = json_make("{}")};
}

/* Returns NULL for an empty one too. */
const char *
edit_property(const Edit *edit, const char *name)
{
	const char *value = text_of(edit->properties, name);

	return value == NULL ? table_property(edit->table, name) : *value ? value : NULL;
}

const char *
edit_new_file(Edit *edit, const char *directory, const char *extension)
{
	const char *location = table_new_file(edit->table, directory, extension);

	json_array_append_new(edit->written, json_string(location));
	return location;
}

void
edit_remove(Edit *edit, json_t *entry)
{
	json_t *removed = scratch_json(json_copy(entry));

	set_number(removed, "status", STATUS_DELETED);
	set_number(removed, "snapshot_id", edit->id);
	if (is_added(entry))
		store_remove(location_of(entry));
	else
		json_object_set(edit->removed, location_of(entry), removed);
	json_object_del(edit->files, location_of(removed));
}

void
edit_remove_all(Edit *edit)
{
	const char *location;
	json_t *entry;
	void *next;

	json_object_foreach_safe (edit->files, next, location, entry)
		edit_remove(edit, entry);
}

/* Returns an array of its data files, or of its delete files. */
json_t *
edit_list(const Edit *edit, bool of_deletes)
{
	json_t *list = json_make("[]");
	const char *location;
	json_t *entry;

	json_object_foreach (edit->files, location, entry)
		if (holds_deletes(entry) == of_deletes)
			json_array_append(list, entry);
	return list;
}

Totals
totals_of(json_t *files)
{
	Totals totals = {0};
	const char *location;
	json_t *entry;

	json_object_foreach (files, location, entry)
	{
		bool deletes = holds_deletes(entry);

		*(deletes ? &totals.delete_files : &totals.data_files) += 1;
		*(deletes ? &totals.delete_bytes : &totals.data_bytes) += bytes_of(entry);
		*(deletes ? &totals.deletes : &totals.rows) += rows_of(entry);
	}
	return totals;
}

/* Iceberg calls what a snapshot takes away "deleted" for data, and "removed" for the rest. */
static void
summarize(json_t *summary, const char *of_data, const char *of_rest, Totals totals)
{
	const struct
	{
		const char *prefix;
		const char *name;
		long long value;
	} counts[] = {{of_data, "data-files", totals.data_files},
				  {of_data, "records", totals.rows},
				  {of_rest, "delete-files", totals.delete_files},
				  {of_rest, "position-deletes", totals.deletes},
				  {of_rest, "equality-deletes", 0},
				  {of_rest, "files-size", totals.data_bytes + totals.delete_bytes}};

	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++)
		if (counts[i].value > 0 || strcmp(of_data, "total") == 0)
			set_text(summary, shipper_format("%s-%s", counts[i].prefix, counts[i].name),
					 shipper_format("%lld", counts[i].value));
}

static json_t *
summary_of(const Edit *edit)
{
	json_t *added = json_make("{}");
	const char *location;
	json_t *entry;

	json_object_foreach (edit->files, location, entry)
		if (is_added(entry))
			json_object_set(added, location, entry);
	set_text(edit->summary, "operation",
			 edit->operation													   ? edit->operation
			 : json_object_size(edit->removed) + totals_of(added).delete_files > 0 ? "overwrite"
																				   : "append");
	summarize(edit->summary, "added", "added", totals_of(added));
	summarize(edit->summary, "deleted", "removed", totals_of(edit->removed));
	summarize(edit->summary, "total", "total", totals_of(edit->files));
	return edit->summary;
}

/* Returns the id of the snapshot's schema. A catalog takes an earlier one if that is the same. */
static long long
update_schema(const Edit *edit, json_t *requirements, json_t *updates)
{
	const json_t *metadata = edit->table->metadata;
	long long id = number_of(metadata, "current-schema-id");
	json_t *schema;
	size_t i;

	json_array_append(requirements, json_make("{s:s, s:I}", "type", "assert-current-schema-id",
											  "current-schema-id", id));
	if (json_equal(edit->fields, member(table_schema(edit->table), "fields")))
		return id;
	json_array_foreach (member(metadata, "schemas"), i, schema)
		if (json_equal(edit->fields, member(schema, "fields")))
		{
			json_array_append(updates, json_make("{s:s, s:O}", "action", "set-current-schema",
												 "schema-id", member(schema, "schema-id")));
			return number_of(schema, "schema-id");
		}
		else
			id = MAX(id, number_of(schema, "schema-id"));

	json_array_append(requirements,
					  json_make("{s:s, s:I}", "type", "assert-last-assigned-field-id",
								"last-assigned-field-id", number_of(metadata, "last-column-id")));
	json_array_extend(updates,
					  json_make("[{s:s, s:{s:s, s:I, s:O}, s:I}, {s:s, s:i}]", "action",
								"add-schema", "schema", "type", "struct", "schema-id", id + 1,
								"fields", edit->fields, "last-column-id", edit->last_field_id,
								"action", "set-current-schema", "schema-id", -1));
	return id + 1;
}

/* The pipeline's own table has no rows, and keeps one snapshot and one list for ever. */
static bool
replaces_snapshot(const Edit *edit)
{
	return edit->table == state_table() && edit->table->snapshot;
}

static json_t *
snapshot_of(Edit *edit, long long schema_id)
{
	const Table *table = edit->table;
	long long sequence = number_of(table->metadata, "last-sequence-number") + 1;
	long long now = shipper_milliseconds(CLOCK_REALTIME);

	return json_make("{s:I, s:O*, s:I, s:I, s:I, s:s, s:O}", "snapshot-id", edit->id,
					 "parent-snapshot-id", member(table->snapshot, "snapshot-id"),
					 "sequence-number", sequence, "timestamp-ms",
					 MAX(now, number_of(table->metadata, "last-updated-ms")), "schema-id",
					 schema_id, "manifest-list",
					 replaces_snapshot(edit) ? text_of(table->snapshot, "manifest-list")
											 : manifests_write(edit, sequence),
					 "summary", summary_of(edit));
}

void
edit_discard(json_t *written)
{
	json_t *location;
	size_t i;

	json_array_foreach (written, i, location)
		store_remove(json_string_value(location));
}

/* A proxy may have sent the commit twice, so that it was in conflict with itself. */
static bool
landed_after_all(const Edit *edit)
{
	json_t *metadata = catalog_load(edit->table);
	bool found = false;
	json_t *snapshot;
	size_t i;

	json_array_foreach (member(metadata, "snapshots"), i, snapshot)
		found |= number_of(snapshot, "snapshot-id") == edit->id;
	table_take(edit->table, metadata);
	if (metadata == NULL)
		shipper_fail((Failure){0}, shipper_format("table %s.%s has been dropped",
												  edit->table->schema, edit->table->name));
	return found;
}

bool
edit_commit(Edit *edit)
{
	Table *table = edit->table;
	json_t *requirements = table_requirements(table);
	json_t *updates = json_make("[]");
	json_t *snapshot = snapshot_of(edit, update_schema(edit, requirements, updates));
	json_t *branch = json_make("{s:s, s:s, s:s, s:I}", "action", "set-snapshot-ref", "ref-name",
							   "main", "type", "branch", "snapshot-id", edit->id);
	json_t *metadata;

	/* The branch keeps its own rules of retention. */
	json_object_update_missing(branch, member(member(table->metadata, "refs"), "main"));
	json_array_extend(updates, json_make("[{s:s, s:O}, O]", "action", "add-snapshot", "snapshot",
										 snapshot, branch));
	if (json_object_size(edit->properties) > 0)
		json_array_append(updates, json_make("{s:s, s:O}", "action", "set-properties", "updates",
											 edit->properties));
	if (replaces_snapshot(edit))
		json_array_append(updates,
						  json_make("{s:s, s:[O]}", "action", "remove-snapshots", "snapshot-ids",
									member(table->snapshot, "snapshot-id")));

	metadata = catalog_commit(table, requirements, updates);
	if (metadata)
		table_take(table, metadata);
	else if (!landed_after_all(edit))
	{
		edit_discard(edit->written);
		return false;
	}
	return true;
}
