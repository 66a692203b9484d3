/*
 * The process that runs one pipeline: its start, and each way in which it ends.
 *
 * It never recovers from an error. It says what happened and exits, and the next worker goes on
 * from the checkpoint. A request to stop, an error and a change of settings thus share one path.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "table/retry.h"
#include "worker/process.h"
#include "worker/progress.h"
#include "worker/shared.h"
#include "worker/slot.h"
#include "worker/stream.h"
#include "worker/worker.h"
#include "worker/refusals.h"

/* Shutdown waits for this. */
#define DRAIN_MS 1000
#define DRAIN_AFTER_FAILURE_MS 2500

static Run *run;
static Link shipper;
static bool streaming = false;
static Outcome outcome = OUTCOME_RETRY;
static char *failure = NULL;

BackgroundWorker
worker_describe(const Run *described)
{
	BackgroundWorker worker = process_describe("worker", "cdc_worker_main", MyDatabaseId);

	snprintf(worker.bgw_name, sizeof(worker.bgw_name), "%s for pipeline %s", worker.bgw_type,
			 described->pipeline);
	memcpy(worker.bgw_extra, &described->id, sizeof(RunId));
	return worker;
}

/* Returns false if the run has no worker. */
bool
worker_ask_to_stop(RunId stopped)
{
	int pid = progress_read(stopped).worker_pid;

	if (pid != 0)
		kill(pid, SIGTERM);
	return pid != 0;
}

/* An error in here ends only this callback. */
static void
drain(int code, Datum arg)
{
	stream_drain(failure ? DRAIN_AFTER_FAILURE_MS : DRAIN_MS);
	if (MyReplicationSlot && MyReplicationSlot->data.persistency == RS_PERSISTENT)
		ReplicationSlotSave();
}

/* The slot is free by the time that anyone sees the worker gone. */
static void
sign_off(int code, Datum arg)
{
	XLogRecPtr left_at = streaming ? MyReplicationSlot->data.confirmed_flush : InvalidXLogRecPtr;
	Progress *progress;

	link_stop(&shipper);
	LWLockReleaseAll();
	if (MyReplicationSlot)
		ReplicationSlotRelease();

	progress = progress_lock(run->id);
	if (streaming)
		progress->left_at = left_at;
	progress->worker_pid = progress->shipper_pid = 0;
	progress->outcome = stream_outcome() != OUTCOME_RETRY ? stream_outcome() : outcome;
	if (failure)
		progress_set_error(progress, failure, refusals_failed_event());
	progress_unlock(progress);
	shared_wake_controller();
}

/* Returns false if the run is not to have a worker after all, or has one. */
static bool
sign_on(RunId id)
{
	bool wanted;

	StartTransactionCommand();
	run_lock(id, true);
	MemoryContextSwitchTo(TopMemoryContext);
	run = runs_find(runs_load(), id);
	wanted =
		run && run->active && progress_read(id).worker_pid == 0 && !progress_read(id).slot_given_up;
	if (wanted)
	{
		uint64 row_events = run_load_row_events(id);
		Progress *progress = progress_lock(id);

		progress->worker_pid = MyProcPid;
		progress->row_events = Max(progress->row_events, row_events);
		progress_unlock(progress);
		before_shmem_exit(sign_off, 0);
		before_shmem_exit(drain, 0);
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	return wanted;
}

static void
name_pipeline_in_log(void *arg)
{
	errcontext("pipeline \"%s\"", run->pipeline);
}

static void report_slot_lost(const char *what) __attribute__((noreturn));

static void
report_slot_lost(const char *what)
{
	outcome = OUTCOME_SLOT_LOST;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(SLOT_LOST_MESSAGE, run->slot_name, what), errhint(SLOT_LOST_HINT));
}

static void
work(void)
{
	const char *fate = slot_fate(run->id);
	XLogRecPtr left_at;

	/* Nothing is sent until the controller has recorded that the slot exists. */
	if (!run->slot_created)
	{
		StartTransactionCommand();
		if (fate && run->started_at < PgStartTime)
			report_slot_lost("was not made before the server stopped or was copied");
		if (fate)
			slot_create(run->slot_name, run->from_slot);
		CommitTransactionCommand();
		outcome = OUTCOME_SLOT_CREATED;
		return;
	}

	if (fate)
		report_slot_lost(fate);
	slot_allow_plugin(GUC_ACTION_SET);
	slot_acquire(run->slot_name);

	left_at = progress_read(run->id).left_at;
	if (!XLogRecPtrIsInvalid(left_at) && MyReplicationSlot->data.confirmed_flush > left_at)
		report_slot_lost("was created anew or advanced by someone else");
	streaming = true;
	stream_run(run, &shipper);
}

static void
note_failure(void)
{
	ErrorData *error;

	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	failure = psprintf("%s.%s%s%s%s", error->message, error->detail ? " " : "",
					   error->detail ? error->detail : "", error->hint ? " " : "",
					   error->hint ? error->hint : "");
	if (refusals_hand_on(&shipper, error, failure))
	{
		outcome = OUTCOME_RESTART;
		failure = NULL;
	}
	else if (outcome == OUTCOME_RETRY &&
			 (shipper.failure_is_lasting || error_would_recur(error->sqlerrcode)))
		outcome = OUTCOME_FAILED;
}

void
cdc_worker_main(Datum database)
{
	static ErrorContextCallback context = {.callback = name_pipeline_in_log};
	RunId id;

	memcpy(&id, MyBgworkerEntry->bgw_extra, sizeof(id));
	process_begin(DatumGetObjectId(database));
	if (!sign_on(id))
		return;

	error_context_stack = &context;
	pgstat_report_appname(run->pipeline);
	PG_TRY();
	{
		work();
	}
	PG_CATCH();
	{
		note_failure();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
