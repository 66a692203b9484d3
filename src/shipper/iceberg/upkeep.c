/*
 * Answers FRAME_UPKEEP: how healthy each of the pipeline's tables is, or what maintenance did
 * to it.
 */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "shipper/busy.h"
#include "shipper/iceberg/iceberg.h"

/* More of either make a table unhealthy. */
#define MAX_SMALL_FILES 10
#define MAX_DELETE_FILES 10
#define MAX_DELETED_PERCENT 20

/*
 * Times the retention. Expiry reads all manifests, so a scheduled run waits until it is worth
 * that.
 */
#define EXPIRY_PATIENCE 1.25
#define VERDICT_PATIENCE 2

/* The catalog or the store is then taken to be down. */
#define MAX_FAILURES_IN_A_ROW 5

typedef struct Upkeep
{
	Table *table;
	json_t *result;
	bool is_scheduled;
	bool is_ours;
	bool has_worked;
} Upkeep;

static jmp_buf before_step;
static char failure[TEXT_BYTES];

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

static void
leave_step(const char *message)
{
	(void) snprintf(failure, sizeof(failure), "%s", message);
	longjmp(before_step, 1);
}

/* One table's failure must not keep the others from their turn. What the step held is leaked. */
static void
attempt(void (*step)(Upkeep *), Upkeep *upkeep)
{
	shipper_on_failure = leave_step;
	if (setjmp(before_step) == 0)
		step(upkeep);
	shipper_on_failure = NULL;
}

static void
report_health(Upkeep *upkeep)
{
	table_load(upkeep->table);
	json_object_update(upkeep->result, inspect(upkeep->table));
}

static void
record_size(Upkeep *upkeep, const char *when)
{
	Totals totals = totals_of(manifests_files(upkeep->table));

	set_number(upkeep->result, shipper_format("files_%s", when),
			   totals.data_files + totals.delete_files);
	set_number(upkeep->result, shipper_format("bytes_%s", when),
			   totals.data_bytes + totals.delete_bytes);
	set_number(upkeep->result, shipper_format("snapshots_%s", when),
			   count_snapshots(upkeep->table));
}

static void
pack_files(Upkeep *upkeep)
{
	table_load(upkeep->table);
	upkeep->is_ours = same_text(table_property(upkeep->table, OWNER), shipper_setting("identity"));
	if (!upkeep->is_ours)
		return;
	record_size(upkeep, "before");
	upkeep->has_worked = compact(upkeep->table, !upkeep->is_scheduled);
}

static void
expire_snapshots(Upkeep *upkeep)
{
	bool is_due = !upkeep->is_scheduled ||
				  json_array_size(snapshots_overdue(upkeep->table, EXPIRY_PATIENCE)) > 0;

	set_number(upkeep->result, "files_removed", is_due ? expire(upkeep->table) : 0);
	upkeep->has_worked |= is_due;
	record_size(upkeep, "after");
}

/* A scheduled run that has nothing to do says nothing. Returns false after a failure. */
static bool
serve_table(const json_t *registered, const char *task)
{
	Upkeep upkeep = {table_find(text_of(registered, "namespace"), text_of(registered, "name")),
					 json_object(), .is_scheduled = strcmp(task, "scheduled") == 0};
	int64_t began = shipper_milliseconds(CLOCK_MONOTONIC);
	bool inspects = strcmp(task, "inspect") == 0;

	failure[0] = '\0';
	upkeep.table->keeps_snapshots = true;
	attempt(inspects ? report_health : pack_files, &upkeep);
	if (upkeep.is_ours)
		attempt(expire_snapshots, &upkeep);

	set_number(upkeep.result, "tbl", strtoll(text_of(registered, "captured_as"), NULL, 10));
	set_number(upkeep.result, "milliseconds", shipper_milliseconds(CLOCK_MONOTONIC) - began);
	if (inspects || upkeep.has_worked || *failure)
		shipper_report(scratch_format("%s.%s", upkeep.table->schema, upkeep.table->name),
					   json_text(upkeep.result), *failure ? failure : NULL);
	json_decref(upkeep.result);
	table_take(upkeep.table, NULL);
	json_keep(&upkeep.table->manifests, NULL);
	forget_scratch();
	return !*failure;
}

/* Each run begins with another table, since it may not get to the last. */
void
destination_upkeep(Settings request)
{
	const char *task = frame_find_pair(request.pairs, request.length, "task");
	const char *wanted = frame_find_pair(request.pairs, request.length, "captured_as");
	size_t first = random_number() >> 1;
	int failures = 0;
	json_t *tables;

	busy_begin("maintenance is under way");
	tables = json_incref(state_tables());
	for (size_t i = 0; i < json_array_size(tables); i++)
	{
		const json_t *registered = json_array_get(tables, (first + i) % json_array_size(tables));

		if (wanted == NULL || same_text(wanted, text_of(registered, "captured_as")))
			failures = serve_table(registered, task) ? 0 : failures + 1;
		if (failures == MAX_FAILURES_IN_A_ROW)
			shipper_fail((Failure){0}, failure);
	}
	json_decref(tables);
	busy_end();
}
