/* What the shipper knows of a table. */
#include <search.h>

#include "shipper/iceberg/iceberg.h"

static int
compare(const void *a, const void *b)
{
	const Table *left = a;
	const Table *right = b;
	int order = strcmp(left->name, right->name);

	return order != 0 ? order : strcmp(left->schema, right->schema);
}

/* It is never freed. */
Table *
table_find(const char *schema, const char *name)
{
	static void *known;
	Table **found = tfind(&(Table){.schema = schema, .name = name}, &known, compare);
	Table *table;

	if (found)
		return *found;
	table = shipper_alloc(sizeof(Table));
	*table = (Table){text_copy(schema), text_copy(name), .cache = json_object()};
	return tree_add(&known, table, compare);
}

void
table_refuse(const Table *table, const char *reason, const char *hint)
{
	shipper_fail(
		(Failure){.lasting = true, .hint = hint},
		shipper_format("cannot write to table %s.%s: %s", table->schema, table->name, reason));
}

/* Returns the element that has the id which the metadata calls current, or NULL. */
static json_t *
current(const json_t *metadata, const char *list, const char *id, const char *current_id)
{
	json_t *element;
	size_t i;

	json_array_foreach (member(metadata, list), i, element)
		if (number_of(element, id) == number_of(metadata, current_id))
			return element;
	return NULL;
}

/* NULL is that of a table that does not exist. */
void
table_take(Table *table, json_t *metadata)
{
	json_t *spec;
	size_t i;

	table->seen_at = shipper_milliseconds(CLOCK_BOOTTIME);
	json_keep(&table->metadata, metadata);
	json_keep(&table->snapshot,
			  current(metadata, "snapshots", "snapshot-id", "current-snapshot-id"));
	if (metadata && number_of(metadata, "format-version") != 2)
		table_refuse(table, "it is not in version 2 of Iceberg's format", REBUILD_HINT);
	json_array_foreach (member(metadata, "partition-specs"), i, spec)
		if (json_array_size(member(spec, "fields")) > 0)
			table_refuse(table, "it is partitioned, or has been", REBUILD_HINT);

	/* They are most of it. */
	json_object_del(metadata, "snapshot-log");
	if (!table->keeps_snapshots)
		json_object_del(metadata, "snapshots");
}

/* Returns whether it exists. */
bool
table_load(Table *table)
{
	table_take(table, catalog_load(table));
	return table->metadata != NULL;
}

/* It stays as it is when the table is loaded anew. Returns NULL for an empty one too. */
const char *
table_property(const Table *table, const char *name)
{
	const char *value = text_of(member(table->metadata, "properties"), name);

	return value && *value ? scratch_format("%s", value) : NULL;
}

json_t *
table_schema(const Table *table)
{
	return current(table->metadata, "schemas", "schema-id", "current-schema-id");
}

/* That it is still as we know it. */
json_t *
table_requirements(const Table *table)
{
	return json_make("[{s:s, s:s}, {s:s, s:s, s:O?}]", "type", "assert-table-uuid", "uuid",
					 text_of(table->metadata, "table-uuid"), "type", "assert-ref-snapshot-id",
					 "ref", "main", "snapshot-id", member(table->snapshot, "snapshot-id"));
}

const char *
table_directory(const Table *table, const char *name)
{
	const char *location = text_of(table->metadata, "location");
	int length = (int) strlen(location);

	return scratch_format("%.*s/%s", length - (length > 0 && location[length - 1] == '/'), location,
						  name);
}

/* A table that was renamed may share its directory with the one that took its name. */
const char *
table_file_prefix(const Table *table)
{
	const char *uuid = text_of(table->metadata, "table-uuid");
	uint64_t print = print_add(PRINT_START, uuid, strlen(uuid));

	return scratch_format("%08x-%04x-", (uint32_t) (print >> 32), (uint16_t) (print >> 16));
}

/*
 * Some stores take only UUIDs. Ours, of version 8, have the prefix, the time, and then random
 * digits.
 */
const char *
table_file_name(const Table *table, time_t made_at)
{
	const char *when = scratch_format("%08x", (uint32_t) made_at);

	return scratch_format("%s8%.3s-8%.3s-%.2s%010llx", table_file_prefix(table), when, when + 3,
						  when + 6, (unsigned long long) random_number() >> 24);
}

const char *
table_new_file(const Table *table, const char *directory, const char *extension)
{
	return scratch_format("%s/%s.%s", table_directory(table, directory),
						  table_file_name(table, time(NULL)), extension);
}
