/* A backfill as it is stored: what was asked for, and how far the destination has it. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"
#include "utils/pg_lsn.h"
#include "utils/xid8.h"

#include "catalog/backfill.h"
#include "catalog/store.h"

static bytea *
get_key(const StoreScan *scan, const char *column)
{
	Datum key = store_get(scan, column);

	return key ? DatumGetByteaPCopy(key) : NULL;
}

/* Returns false if the backfill has ended. */
static bool
read_progress(Backfill *backfill, const StoreScan *scan)
{
	char *state = store_get_text(scan, "state");

	backfill->begins_at = DatumGetLSN(store_get(scan, "begins_at"));
	backfill->streamed_from = DatumGetFullTransactionId(store_get(scan, "streamed_from"));
	backfill->streamed_too = get_key(scan, "streamed_too");
	backfill->cursor = (BackfillCursor){DatumGetObjectId(store_get(scan, "member")),
										DatumGetObjectId(store_get(scan, "sorted_by")),
										get_key(scan, "next_key"), get_key(scan, "last_key")};
	backfill->rows_done = DatumGetInt64(store_get(scan, "rows_done"));
	backfill->rows_sent = DatumGetInt64(store_get(scan, "rows_sent"));
	backfill->milliseconds = DatumGetInt64(store_get(scan, "milliseconds"));
	return strcmp(state, "WAITING") == 0 || strcmp(state, "RUNNING") == 0;
}

static List *
load_requests(RunId run, Snapshot snapshot)
{
	StoreScan scan = store_scan_begin("_backfill", NULL, InvalidOid, snapshot);
	List *requests = NIL;

	while (store_scan_next(&scan))
	{
		Backfill *request;

		if (DatumGetInt64(store_get(&scan, "run")) != run ||
			DatumGetBool(store_get(&scan, "cancelled")))
			continue;
		request = palloc(sizeof(Backfill));
		*request = (Backfill){.id = DatumGetInt64(store_get(&scan, "id")),
							  .table = DatumGetObjectId(store_get(&scan, "tbl")),
							  .part = DatumGetObjectId(store_get(&scan, "part")),
							  .condition = store_get_text(&scan, "condition"),
							  .author = DatumGetObjectId(store_get(&scan, "author")),
							  .of_one_key = DatumGetBool(store_get(&scan, "of_one_key"))};
		strlcpy(request->time_zone, store_get_text(&scan, "time_zone"), sizeof(request->time_zone));
		requests = lappend(requests, request);
	}
	return requests;
}

/* Those that have not ended, in the order of their ids. Needs no historic snapshot. */
List *
backfills_load(RunId run)
{
	Snapshot snapshot = store_snapshot_begin();
	List *requests = load_requests(run, snapshot);
	StoreScan scan = store_scan_begin("_backfill_progress", NULL, InvalidOid, snapshot);
	List *open = NIL;
	int next = 0;

	while (store_scan_next(&scan))
	{
		Backfill *request = next < list_length(requests) ? list_nth(requests, next) : NULL;

		if (request == NULL || request->id != DatumGetInt64(store_get(&scan, "id")))
			continue;
		if (read_progress(request, &scan))
			open = lappend(open, request);
		next++;
	}
	store_snapshot_end(snapshot);
	return open;
}

static bytea *
copy_key(bytea *key)
{
	return key ? (bytea *) DatumGetPointer(datumCopy(PointerGetDatum(key), false, -1)) : NULL;
}

/* For a cursor that owns its keys. The value may share them. */
void
cursor_set(BackfillCursor *cursor, BackfillCursor value, MemoryContext memory)
{
	MemoryContext outer = MemoryContextSwitchTo(memory);

	value.next_key = copy_key(value.next_key);
	value.last_key = copy_key(value.last_key);
	MemoryContextSwitchTo(outer);
	if (cursor->next_key)
		pfree(cursor->next_key);
	if (cursor->last_key)
		pfree(cursor->last_key);
	*cursor = value;
}
