/*
 * Each run's live state and counters. They are kept in dynamic shared memory, so that neither
 * pipelines nor tables have a fixed limit.
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "worker/progress.h"
#include "worker/shared.h"

#define RATE_SECONDS 10

static dsa_area *area = NULL;
static dshash_table *runs = NULL;
static dshash_table *tables = NULL;

static dshash_table *
open_table(dshash_table_handle *handle, size_t key_size, size_t entry_size)
{
	dshash_parameters parameters = {.key_size = key_size,
									.entry_size = entry_size,
									.compare_function = dshash_memcmp,
									.hash_function = dshash_memhash,
									.tranche_id = shared->tranche,
									COMPAT_DSHASH_COPY};
	dshash_table *table;

	if (DsaPointerIsValid(*handle))
		return dshash_attach(area, &parameters, *handle, NULL);
	table = dshash_create(area, &parameters, NULL);
	*handle = dshash_get_hash_table_handle(table);
	return table;
}

/* The first process that comes here makes the area, and it stays. */
static void
attach(void)
{
	MemoryContext outer;

	if (tables)
		return;

	shared_require();
	outer = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (shared->area == DSM_HANDLE_INVALID)
	{
		area = dsa_create(shared->tranche);
		dsa_pin(area);
		shared->area = dsa_get_handle(area);
	}
	else if (area == NULL)
		area = dsa_attach(shared->area);
	dsa_pin_mapping(area);
	runs = open_table(&shared->runs, sizeof(RunId), sizeof(Progress));
	tables = open_table(&shared->tables, sizeof(TableKey), sizeof(TableProgress));
	LWLockRelease(shared->lock);
	MemoryContextSwitchTo(outer);
}

dsa_area *
progress_area(void)
{
	attach();
	return area;
}

Progress *
progress_lock(RunId run)
{
	Progress *progress;
	bool found;

	attach();
	progress = dshash_find_or_insert(runs, &run, &found);
	if (!found)
		*progress = (Progress){.run = run, .database = MyDatabaseId};
	return progress;
}

void
progress_unlock(Progress *progress)
{
	dshash_release_lock(runs, progress);
	ConditionVariableBroadcast(&shared->progressed);
}

/* For an acknowledgement. They are many, so only whoever waits for this position is woken. */
void
progress_unlock_stored(Progress *progress)
{
	if (progress->awaited == InvalidXLogRecPtr || progress->checkpoint.lsn < progress->awaited)
	{
		dshash_release_lock(runs, progress);
		return;
	}
	progress->awaited = InvalidXLogRecPtr;
	progress_unlock(progress);
}

/* What holds delivery up, or NULL. */
void
progress_report(RunId run, const char *trouble)
{
	Progress *progress = progress_lock(run);

	progress_set_error(progress, trouble, NULL);
	progress_unlock(progress);
}

/* One of the run's rates, which fade while nothing is counted. */
double
progress_rate(const Progress *progress, double as_counted, TimestampTz now)
{
	return as_counted *
		   exp(-(double) Max(now - progress->counted_at, 0) / USECS_PER_SEC / RATE_SECONDS);
}

void
progress_count(Progress *locked, uint64 events, uint64 bytes)
{
	TimestampTz now = GetCurrentTimestamp();

	locked->events += events;
	locked->bytes += bytes;
	locked->event_rate =
		progress_rate(locked, locked->event_rate, now) + (double) events / RATE_SECONDS;
	locked->byte_rate =
		progress_rate(locked, locked->byte_rate, now) + (double) bytes / RATE_SECONDS;
	locked->counted_at = now;
}

/* NULL clears. */
void
progress_set_error(Progress *progress, const char *message, const char *event)
{
	int length =
		message ? pg_mbcliplen(message, (int) strlen(message), sizeof(progress->error) - 1) : 0;

	strlcpy(progress->error, message ? message : "", length + 1);
	strlcpy(progress->failed_event, event ? event : "", sizeof(progress->failed_event));
}

/* The copy comes with its key filled in, and is left as it is if there is no such entry. */
static void
read_entry(dshash_table **table, void *copy, size_t size)
{
	void *entry;

	if (shared == NULL)
		return;
	attach();
	entry = dshash_find(*table, copy, false);
	if (entry)
	{
		memcpy(copy, entry, size);
		dshash_release_lock(*table, entry);
	}
}

/* Returns a copy; all zero for a run that has had no worker since the server started. */
Progress
progress_read(RunId run)
{
	Progress copy = {.run = run};

	read_entry(&runs, &copy, sizeof(copy));
	return copy;
}

/* Returns false if the time ran out first. */
bool
progress_await(RunId run, bool (*done)(const Progress *progress, void *arg), void *arg,
			   long timeout_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	bool reached;

	shared_require();
	ConditionVariablePrepareToSleep(&shared->progressed);
	for (;;)
	{
		Progress progress = progress_read(run);
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		reached = done(&progress, arg);
		if (reached || remaining == 0)
			break;
		ConditionVariableTimedSleep(&shared->progressed, remaining, WAIT_EVENT("Progress"));
	}
	ConditionVariableCancelSleep();
	return reached;
}

static bool
position_is_stored(const Progress *seen, void *arg)
{
	XLogRecPtr position = *(XLogRecPtr *) arg;
	Progress *progress = progress_lock(seen->run);
	bool is_stored = progress->checkpoint.lsn >= position;

	if (!is_stored && (progress->awaited == InvalidXLogRecPtr || position < progress->awaited))
		progress->awaited = position;
	dshash_release_lock(runs, progress);
	return is_stored;
}

bool
progress_await_position(RunId run, XLogRecPtr position, long timeout_ms)
{
	return progress_await(run, position_is_stored, &position, timeout_ms);
}

/* The first. Each note begins with the pointer to the next. */
void
progress_drop_note(Progress *locked)
{
	dsa_pointer note = locked->first_note;

	locked->first_note = *(dsa_pointer *) dsa_get_address(area, note);
	dsa_free(area, note);
}

static void
clear_table(TableProgress *table)
{
	for (int i = 0; i < TABLE_COUNTERS; i++)
		pg_atomic_init_u64(&table->counts[i], 0);
	pg_atomic_init_u64(&table->last_commit_time, 0);
}

/*
 * For the run's worker. Entries never move, and are freed only when that worker is gone, so it
 * uses the result without a lock.
 */
TableProgress *
progress_of_table(RunId run, Oid relid)
{
	TableKey key = {run, relid};
	TableProgress *table;
	bool found;

	attach();
	table = dshash_find_or_insert(tables, &key, &found);
	if (!found)
		clear_table(table);
	dshash_release_lock(tables, table);
	return table;
}

/* Returns a copy; all zero for a table of which nothing has been sent. */
TableProgress
progress_read_table(RunId run, Oid relid)
{
	TableProgress copy = {.key = {run, relid}};

	clear_table(&copy);
	read_entry(&tables, &copy, sizeof(copy));
	return copy;
}

static void
forget_tables(RunId run)
{
	dshash_seq_status scan;
	TableProgress *table;

	dshash_seq_init(&scan, tables, true);
	while ((table = dshash_seq_next(&scan)) != NULL)
		if (table->key.run == run)
			dshash_delete_current(&scan);
	dshash_seq_term(&scan);
}

/* For the controller: frees what this database's runs left behind, except for the given ones. */
void
progress_forget_others(List *kept_runs)
{
	dshash_seq_status scan;
	Progress *progress;

	attach();
	dshash_seq_init(&scan, runs, true);
	while ((progress = dshash_seq_next(&scan)) != NULL)
	{
		if (progress->database != MyDatabaseId || progress->worker_pid != 0 ||
			runs_find(kept_runs, progress->run))
			continue;
		while (DsaPointerIsValid(progress->first_note))
			progress_drop_note(progress);
		forget_tables(progress->run);
		dshash_delete_current(&scan);
	}
	dshash_seq_term(&scan);
}
