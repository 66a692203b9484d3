/* Expires snapshots, and removes the files that nothing refers to. */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

/* A file that no snapshot has ever had may be about to be committed, but not for so long. */
#define ORPHAN_SECONDS (24 * 3600)

static const char *
key_of(const json_t *object, const char *name)
{
	return shipper_format("%lld", number_of(object, name));
}

static json_t *
snapshots_by_id(const Table *table)
{
	json_t *by_id = json_make("{}");
	json_t *snapshot;
	size_t i;

	json_array_foreach (member(table->metadata, "snapshots"), i, snapshot)
		json_object_set(by_id, key_of(snapshot, "snapshot-id"), snapshot);
	return by_id;
}

/* Takes it out of the set, so that no walk is endless. Returns NULL after the first. */
static json_t *
take_parent(json_t *by_id, const json_t *child)
{
	json_t *parent = member(by_id, key_of(child, "parent-snapshot-id"));

	json_object_del(by_id, key_of(child, "parent-snapshot-id"));
	return parent;
}

/* Those with a tag, and all of the other branches. */
static json_t *
snapshots_in_use(const Table *table)
{
	json_t *in_use = json_make("{}");
	const char *name;
	json_t *ref;

	json_object_foreach (member(table->metadata, "refs"), name, ref)
	{
		json_t *by_id = snapshots_by_id(table);
		bool has_ancestors = strcmp(name, "main") != 0 && same_text(text_of(ref, "type"), "branch");

		for (json_t *snapshot = member(by_id, key_of(ref, "snapshot-id")); snapshot;
			 snapshot = has_ancestors ? take_parent(by_id, snapshot) : NULL)
			json_object_set(in_use, key_of(snapshot, "snapshot-id"), snapshot);
	}
	return in_use;
}

/* Otherwise something that we cannot see may refer to its files. */
static bool
may_collect(const Table *table)
{
	const char *enabled = table_property(table, "gc.enabled");

	return table->metadata && !(enabled && strcasecmp(enabled, "false") == 0);
}

/* Returns the snapshots that were replaced longer ago than so many times the retention. */
json_t *
snapshots_overdue(const Table *table, double patience)
{
	long long before =
		shipper_milliseconds(CLOCK_REALTIME) -
		(long long) (patience * 1000 * strtod(shipper_setting("snapshot_retention"), NULL));
	json_t *by_id = snapshots_by_id(table);
	json_t *in_use = snapshots_in_use(table);
	json_t *overdue = json_make("[]");

	if (!may_collect(table))
		return overdue;
	for (json_t *child = table->snapshot, *snapshot;
		 child && (snapshot = take_parent(by_id, child)) != NULL; child = snapshot)
		if (number_of(child, "timestamp-ms") <= before &&
			!member(in_use, key_of(snapshot, "snapshot-id")))
			json_array_append(overdue, snapshot);
	return overdue;
}

static void
note(json_t *found, const json_t *known, const char *location)
{
	if (!member(known, location))
		json_object_set(found, location, json_true());
}

/* Adds the locations of all that the snapshots refer to, but for those that are "known". */
static void
collect(json_t *found, const json_t *known, const json_t *snapshots)
{
	json_t *snapshot;
	size_t i;

	json_array_foreach (snapshots, i, snapshot)
	{
		json_t *manifests = avro_read_file(text_of(snapshot, "manifest-list"));
		json_t *manifest;
		size_t j;

		note(found, known, text_of(snapshot, "manifest-list"));
		json_array_foreach (manifests, j, manifest)
		{
			const char *path = text_of(manifest, "manifest_path");
			json_t *entries =
				member(found, path) || member(known, path) ? NULL : manifest_entries(manifest);

			note(found, known, path);
			for (size_t k = 0; k < json_array_size(entries); k++)
				note(found, known, location_of(json_array_get(entries, k)));
		}
		forget_scratch();
	}
}

/* The same directory can be spelled in several ways. */
static json_t *
names_in(json_t *locations)
{
	json_t *names = json_make("{}");
	const char *location;
	json_t *value;

	json_object_foreach (locations, location, value)
		json_object_set(names, basename(location), value);
	return names;
}

/* Those that we have written for this very table, and a crash has left. */
static void
collect_orphans(const Table *table, const char *name, json_t *found, const json_t *known)
{
	const char *directory = table_directory(table, name);
	const char *prefix = table_file_prefix(table);
	const char *youngest = table_file_name(table, time(NULL) - ORPHAN_SECONDS);
	Bytes names = store_list(directory, prefix);

	for (const char *file = names.data; file < names.data + names.size; file += strlen(file) + 1)
		if (strcmp(file, youngest) < 0 && !member(known, file))
			note(found, NULL, scratch_format("%s/%s", directory, file));
}

/* Returns those that are gone. */
static json_t *
remove_snapshots(Table *table)
{
	for (int attempt = 0; attempt < COMMIT_ATTEMPTS && table_load(table); attempt++)
	{
		json_t *overdue = snapshots_overdue(table, 1);
		json_t *ids = json_make("[]");
		json_t *metadata;

		for (size_t i = 0; i < json_array_size(overdue); i++)
			json_array_append(ids, member(json_array_get(overdue, i), "snapshot-id"));
		if (json_array_size(ids) == 0)
			break;
		metadata = catalog_commit(
			table, table_requirements(table),
			json_make("[{s:s, s:O}]", "action", "remove-snapshots", "snapshot-ids", ids));
		if (metadata)
		{
			table_take(table, metadata);
			return overdue;
		}
	}
	return NULL;
}

/* A file outside the table's directory is someone else's. */
long long
expire(Table *table)
{
	json_t *expired = json_incref(remove_snapshots(table));
	json_t *known = json_object();
	json_t *unused = json_object();
	long long removed = 0;
	const char *location;
	json_t *value;

	if (may_collect(table))
	{
		collect(known, NULL, member(table->metadata, "snapshots"));
		collect(unused, known, expired);
		collect_orphans(table, "data", unused, names_in(known));
		collect_orphans(table, "metadata", unused, names_in(known));
	}
	json_object_foreach (unused, location, value)
	{
		const char *directory = table_directory(table, "");

		if (strncmp(location, directory, strlen(directory)) == 0)
			removed += store_remove(location);
		forget_scratch();
	}
	json_decref(expired);
	json_decref(known);
	json_decref(unused);
	return removed;
}
