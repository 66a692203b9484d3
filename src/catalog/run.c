/* A run: one life of a pipeline, from cdc.start() on, with a replication slot of its own. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/pg_lsn.h"
#include "utils/timestamp.h"

#include "catalog/run.h"
#include "catalog/store.h"

#define ID_DIGITS 12

/* The last field of an advisory lock's tag is 1 or 2 for the locks that SQL can take. */
#define RUN_LOCK_SPACE 0xCDC

/* This database's runs. Rows that were copied from a template belong to the original. */
List *
runs_load(void)
{
	List *runs = NIL;
	Snapshot snapshot;
	StoreScan scan;

	if (!store_exists())
		return NIL;

	snapshot = store_snapshot_begin();
	scan = store_scan_begin("_run", NULL, InvalidOid, snapshot);
	while (store_scan_next(&scan))
	{
		Run *run;

		if (DatumGetObjectId(store_get(&scan, "database")) != MyDatabaseId)
			continue;
		run = palloc(sizeof(Run));
		run->id = DatumGetInt64(store_get(&scan, "id"));
		run->pipeline = store_get_text(&scan, "pipeline");
		run->slot_name = store_get_text(&scan, "slot_name");
		run->from_slot = store_get_text(&scan, "from_slot");
		run->slot_created = DatumGetBool(store_get(&scan, "slot_created"));
		run->slot_lost = DatumGetBool(store_get(&scan, "slot_lost"));
		run->left_at = DatumGetLSN(store_get(&scan, "left_at"));
		run->started_at = DatumGetTimestampTz(store_get(&scan, "started_at"));
		run->state = store_get_text(&scan, "state");
		run->active = strcmp(run->state, "RUNNING") == 0;
		run->ended =
			!run->active && strcmp(run->state, "PAUSED") != 0 && strcmp(run->state, "FAILED") != 0;
		runs = lappend(runs, run);
	}
	store_snapshot_end(snapshot);
	return runs;
}

/* It is recorded only while the run has an event limit. */
uint64
run_load_row_events(RunId id)
{
	Snapshot snapshot = store_snapshot_begin();
	StoreScan scan = store_scan_begin("_row_events", NULL, InvalidOid, snapshot);
	uint64 count = 0;

	while (store_scan_next(&scan))
		if (DatumGetInt64(store_get(&scan, "run")) == id)
			count = DatumGetInt64(store_get(&scan, "count"));
	store_snapshot_end(snapshot);
	return count;
}

Run *
runs_find(List *runs, RunId id)
{
	ListCell *cell;

	foreach (cell, runs)
		if (((Run *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

RunId
run_new_id(void)
{
	uint64 random;

	if (!pg_strong_random(&random, sizeof(random)))
		elog(ERROR, "could not generate a run identifier");

	/* Never zero, and always as many digits. */
	return (RunId) ((random | UINT64CONST(1) << 63) >> (64 - 4 * ID_DIGITS));
}

static char *
slot_name_prefix(Oid database)
{
	return psprintf("cdc_%u_", database);
}

/* The database and the run make the name unique. The pipeline's name is there for the DBA. */
char *
run_slot_name(RunId id, const char *pipeline)
{
	char *name = palloc(NAMEDATALEN);

	snprintf(name, NAMEDATALEN, "%s%llx_%s", slot_name_prefix(MyDatabaseId),
			 (unsigned long long) id, pipeline);
	for (char *c = name; *c; c++)
		*c = isalnum((unsigned char) *c) ? (char) pg_ascii_tolower(*c) : '_';
	return name;
}

/* Returns zero unless this is a name that run_slot_name() gives in that database. */
RunId
run_id_of_slot(const char *slot_name, Oid database)
{
	char *prefix = slot_name_prefix(database);
	const char *digits = slot_name + strlen(prefix);
	char *end;
	RunId id;

	if (strncmp(slot_name, prefix, strlen(prefix)) != 0)
		return 0;
	id = strtoll(digits, &end, 16);
	return end - digits == ID_DIGITS && *end == '_' ? id : 0;
}

/*
 * Held to the end of a transaction that makes, drops or stops a run, so that a worker or the
 * controller never acts on a run that is about to change. It assigns no transaction id.
 */
bool
run_lock(RunId id, bool wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, RUN_LOCK_SPACE);
	return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}
