/* Answers FRAME_UPKEEP: how healthy each of the pipeline's tables is, or what maintenance did to
 * it. */
#include <stdlib.h>

#include "shipper/busy.h"
#include "shipper/iceberg/iceberg.h"

/* More of either make a table unhealthy. */
#define MAX_SMALL_FILES 10
#define MAX_DELETE_FILES 10
#define MAX_DELETED_PERCENT 20

/* Times the retention. Expiry reads all manifests, so a scheduled run waits until it is worth that.
 */
#define EXPIRY_PATIENCE 1.25
#define VERDICT_PATIENCE 2

static long long
count_snapshots(const Table *table)
{
	return (long long) json_array_size(member(table->metadata, "snapshots"));
}

static json_t *
inspect(Table *table)
{
	json_t *files = manifests_files(table);
	Totals totals = totals_of(files);
	long long small = 0;
	const char *location;
	json_t *entry;

	json_object_foreach (files, location, entry)
		small += !holds_deletes(entry) && is_small(entry);
	return json_make(
		"{s:I, s:I, s:I, s:I, s:I, s:I, s:s}", "data_files", totals.data_files, "small_files",
		small, "bytes", totals.data_bytes + totals.delete_bytes, "average_file_bytes",
		totals.data_files > 0 ? totals.data_bytes / totals.data_files : 0, "delete_files",
		totals.delete_files, "snapshots", count_snapshots(table), "verdict",
		table->metadata == NULL	  ? "MISSING"
		: small > MAX_SMALL_FILES ? "SMALL_FILES"
		: totals.delete_files > MAX_DELETE_FILES ||
				totals.deletes * 100 > totals.rows * MAX_DELETED_PERCENT
			? "MANY_DELETES"
		: json_array_size(snapshots_overdue(table, VERDICT_PATIENCE)) > 0 ? "OLD_SNAPSHOTS"
																		  : "HEALTHY");
}

/* Returns NULL for a scheduled run that had nothing to do. */
static json_t *
maintain(Table *table, bool is_scheduled)
{
	long long began = shipper_milliseconds(CLOCK_MONOTONIC);
	Totals before = totals_of(manifests_files(table));
	long long snapshots = count_snapshots(table);
	bool compacted = compact(table, !is_scheduled);
	bool expires = !is_scheduled || json_array_size(snapshots_overdue(table, EXPIRY_PATIENCE)) > 0;
	long long removed = expires ? expire(table) : 0;
	Totals after = totals_of(manifests_files(table));

	if (!compacted && !expires)
		return NULL;
	return json_make("{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "milliseconds",
					 shipper_milliseconds(CLOCK_MONOTONIC) - began, "files_before",
					 before.data_files + before.delete_files, "files_after",
					 after.data_files + after.delete_files, "bytes_before",
					 before.data_bytes + before.delete_bytes, "bytes_after",
					 after.data_bytes + after.delete_bytes, "snapshots_before", snapshots,
					 "snapshots_after", count_snapshots(table), "files_removed", removed);
}

static void
serve_table(const json_t *registered, const char *task)
{
	Table *table = table_find(text_of(registered, "namespace"), text_of(registered, "name"));
	json_t *result = NULL;

	table->keeps_snapshots = true;
	table_load(table);
	if (strcmp(task, "inspect") == 0)
		result = inspect(table);
	else if (same_text(table_property(table, OWNER), shipper_setting("identity")))
		result = maintain(table, strcmp(task, "scheduled") == 0);
	if (result)
	{
		set_number(result, "tbl", strtoll(text_of(registered, "captured_as"), NULL, 10));
		shipper_report(scratch_format("%s.%s", table->schema, table->name), json_text(result),
					   NULL);
	}
	table_take(table, NULL);
	json_keep(&table->manifests, NULL);
	forget_scratch();
}

/* A failure ends the run, so each begins with another table. */
void
destination_upkeep(Settings request)
{
	const char *task = frame_find_pair(request.pairs, request.length, "task");
	const char *wanted = frame_find_pair(request.pairs, request.length, "captured_as");
	size_t first = random_number() >> 1;
	json_t *tables;

	busy_begin("maintenance is under way");
	tables = json_incref(state_tables());
	for (size_t i = 0; i < json_array_size(tables); i++)
	{
		const json_t *registered = json_array_get(tables, (first + i) % json_array_size(tables));

		if (wanted == NULL || same_text(wanted, text_of(registered, "captured_as")))
			serve_table(registered, task);
	}
	json_decref(tables);
	busy_end();
}
