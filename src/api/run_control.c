/* The C behind the calls that start, stop and await a pipeline. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/pg_lsn.h"

#include "api/result.h"
#include "catalog/backfill.h"
#include "worker/progress.h"
#include "worker/run_actions.h"
#include "worker/shared.h"
#include "worker/slot.h"
#include "worker/wal_wait.h"

SQL_FUNCTION(cdc_begin_run);
SQL_FUNCTION(cdc_end_run);
SQL_FUNCTION(cdc_flush_wal);
SQL_FUNCTION(cdc_await_run);
SQL_FUNCTION(cdc_allow_plugin);

/*
 * (pipeline, slot to take the position from or NULL) returns (id, slot name, whether the slot
 * exists yet)
 */
Datum
cdc_begin_run(PG_FUNCTION_ARGS)
{
	RunId run = run_new_id();
	char *slot_name = run_slot_name(run, GETARG_CSTRING_OF_TEXT(0));

	/* A new slot waits for every transaction that has written, which would be this one too. */
	bool create_now = !TransactionIdIsValid(GetTopTransactionIdIfAny());
	ResultRow row = {0};

	PreventCommandIfReadOnly("cdc.start()");
	shared_require();
	if (wal_level < WAL_LEVEL_LOGICAL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("wal_level is not \"logical\""),
				errhint("SELECT * FROM cdc.check() prints the fix."));

	run_lock(run, true);
	if (create_now)
	{
		run_actions_add(DROP_AT_ABORT, run, slot_name);
		slot_create(slot_name, PG_ARGISNULL(1) ? NULL : GETARG_CSTRING_OF_TEXT(1));
	}

	result_add(&row, Int64GetDatum(run));
	result_add_text(&row, slot_name);
	result_add(&row, BoolGetDatum(create_now));
	return result_record(fcinfo, &row);
}

/* (run, slot name, whether the slot goes too) */
Datum
cdc_end_run(PG_FUNCTION_ARGS)
{
	run_actions_add(PG_GETARG_BOOL(2) ? DROP_AT_COMMIT : STOP_AT_COMMIT, PG_GETARG_INT64(0),
					GETARG_CSTRING_OF_TEXT(1));
	PG_RETURN_VOID();
}

Datum
cdc_flush_wal(PG_FUNCTION_ARGS)
{
	XLogRecPtr end;

	PreventCommandDuringRecovery("cdc.wait()");
	if (run_actions_pending())
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("cannot wait in a transaction that has configured a pipeline"),
				errhint("The configuration takes effect at commit. Commit first."));

	end = wal_mark(true);
	wal_wait_wake(end);
	PG_RETURN_LSN(end);
}

static bool
more_is_recorded(const Progress *progress, void *count)
{
	return progress->notes_recorded != *(uint64 *) count;
}

/*
 * (run, position, milliseconds) returns (state, whether that position is stored, whether no
 * backfill is open). It sees the present at any isolation level, and waits a while if there is more
 * to come.
 */
Datum
cdc_await_run(PG_FUNCTION_ARGS)
{
	RunId id = PG_GETARG_INT64(0);
	XLogRecPtr position = PG_GETARG_LSN(1);
	const Run *run = runs_find(runs_load(), id);
	long timeout_ms = run && run->active ? PG_GETARG_INT32(2) : 0;
	bool delivered = progress_await_position(id, position, timeout_ms);
	uint64 recorded = progress_read(id).notes_recorded;
	bool backfilled = backfills_load(id) == NIL;
	ResultRow row = {0};

	if (delivered && !backfilled)
		progress_await(id, more_is_recorded, &recorded, timeout_ms);
	result_add_text(&row, run ? run->state : NULL);
	result_add(&row, BoolGetDatum(delivered));
	result_add(&row, BoolGetDatum(backfilled));
	return result_record(fcinfo, &row);
}

/* For as long as the calling function runs, which must have a SET clause. */
Datum
cdc_allow_plugin(PG_FUNCTION_ARGS)
{
	slot_allow_plugin(GUC_ACTION_SAVE);
	PG_RETURN_VOID();
}
