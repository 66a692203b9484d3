/*
 * The process that supervises one database's workers, and records what becomes of their runs. A
 * decoding process cannot write to tables, so it leaves its outcome in shared memory for this one.
 * The controller leaves when no pipeline is running.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "catalog/store.h"
#include "worker/controller.h"
#include "worker/notes.h"
#include "worker/process.h"
#include "worker/progress.h"
#include "worker/records.h"
#include "worker/shared.h"
#include "worker/slot.h"
#include "worker/worker.h"
#include "catalog/pipeline.h"

#define RETRY_MS 200

/*
 * A wait for a lock or a buffer resets the latch, and so can swallow the news that a worker
 * has ended.
 */
#define LONGEST_SLEEP_MS 2000

typedef struct Supervised
{
	RunId run;
	Child child;
} Supervised;

static bool may_publish = true;
static ControllerSeat *seat = NULL;
static List *supervised = NIL;

void
controller_define_settings(void)
{
	DefineCustomBoolVariable(EXTENSION_NAME ".publish",
							 "Lets pipelines send to their destinations.",
							 "Turn it off on a copy of a production server.", &may_publish, true,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved(EXTENSION_NAME);
}

BackgroundWorker
controller_describe(Oid database)
{
	return process_describe("controller", "cdc_controller_main", database);
}

static void
leave_seat(int code, Datum arg)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (seat)
		seat->latch = NULL;
	if (shared->launcher)
		SetLatch(shared->launcher);
	LWLockRelease(shared->lock);
}

/* Returns false if the database has a controller already. */
static bool
sit_down(void)
{
	before_shmem_exit(leave_seat, 0);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	seat = shared_take_seat(MyDatabaseId);
	if (seat && seat->latch)
		seat = NULL;
	if (seat)
		seat->latch = MyLatch;
	LWLockRelease(shared->lock);
	return seat != NULL;
}

static uint64
count_changes(void)
{
	uint64 changes;

	LWLockAcquire(shared->lock, LW_SHARED);
	changes = seat->changes;
	LWLockRelease(shared->lock);
	return changes;
}

/* Frees the seat if nothing keeps us, and nothing has changed since we last looked. */
static bool
retire(bool needed, uint64 changes_seen)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (!needed && seat->changes == changes_seen)
	{
		*seat = (ControllerSeat){0};
		seat = NULL;
	}
	else if (needed && !seat->settled)
	{
		seat->settled = true;
		if (shared->launcher)
			SetLatch(shared->launcher);
	}
	LWLockRelease(shared->lock);
	return seat == NULL;
}

static bool
is_owned(const RunSlot *slot, List *runs)
{
	const Run *run = runs_find(runs, slot->run);

	return run && !run->ended;
}

/*
 * A run that ends by itself leaves a slot that nobody owns, and so does a crash during a call that
 * makes or drops one. Such a call holds the run's lock, so once we have that, a fresh look at the
 * runs is final. Returns false if a slot's fate is still open.
 */
static bool
drop_orphaned_slots(List *runs)
{
	List *slots = slots_of_runs(MyDatabaseId);
	ListCell *cell;
	bool settled = true;

	foreach (cell, slots)
	{
		RunSlot *slot = lfirst(cell);

		if (is_owned(slot, runs))
			continue;
		if (!run_lock(slot->run, false))
			settled = false;
		else if (!is_owned(slot, runs_load()))
		{
			worker_ask_to_stop(slot->run);
			settled &= slot_drop_if_idle(slot->name);
		}
	}
	return settled;
}

static Child *
child_of(RunId run)
{
	ListCell *cell;
	Supervised *entry;
	MemoryContext outer;

	foreach (cell, supervised)
		if (((Supervised *) lfirst(cell))->run == run)
			return &((Supervised *) lfirst(cell))->child;

	outer = MemoryContextSwitchTo(TopMemoryContext);
	entry = palloc0(sizeof(Supervised));
	entry->run = run;
	supervised = lappend(supervised, entry);
	MemoryContextSwitchTo(outer);
	return &entry->child;
}

/* Returns true if one of them is still running. */
static bool
dismiss_unwanted_workers(List *runs)
{
	ListCell *cell;
	bool any_left = false;

	foreach (cell, supervised)
	{
		Supervised *entry = lfirst(cell);
		Run *run = runs_find(runs, entry->run);

		if (run && run->active && may_publish)
			continue;
		if (child_is_running(&entry->child))
		{
			TerminateBackgroundWorker(entry->child.handle);
			any_left = true;
			continue;
		}
		supervised = foreach_delete_current(supervised, cell);
		pfree(entry);
	}
	return any_left;
}

static void
retry_soon(long *timeout_ms)
{
	*timeout_ms = Min(*timeout_ms, RETRY_MS);
}

static void
commit_and_go_on(MemoryContext memory)
{
	CommitTransactionCommand();
	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
}

/* Acts on how the last worker ended. */
static void
settle_outcome(const Progress *ended, Child *child, long *timeout_ms)
{
	MemoryContext memory = CurrentMemoryContext;
	bool settled = ended->outcome == OUTCOME_RESTART || records_write_outcome(ended);
	Progress *progress;

	commit_and_go_on(memory);
	if (!settled)
	{
		retry_soon(timeout_ms);
		return;
	}

	progress = progress_lock(ended->run);
	progress->outcome = OUTCOME_RETRY;
	if (ended->outcome != OUTCOME_RESTART)
		progress_set_error(progress, NULL, NULL);
	progress_unlock(progress);
	child_forgive(child);
	*timeout_ms = 0;
}

static void
settle_notes(RunId run)
{
	MemoryContext memory = CurrentMemoryContext;
	List *notes = notes_peek(run);

	if (notes == NIL)
		return;
	records_write_notes(run, notes);
	commit_and_go_on(memory);
	notes_remove(run, list_length(notes));
}

/*
 * Where a stopped run left its slot must outlast a restart of the server, or a slot that someone
 * made anew would hide a gap. Returns false until that is recorded.
 */
static bool
tend_stopped_run(const Run *run)
{
	Progress seen = progress_read(run->id);

	settle_notes(run->id);
	return run->ended || XLogRecPtrIsInvalid(seen.left_at) || seen.left_at == run->left_at ||
		   records_write_left_at(&seen);
}

/* The record must be gone before a worker moves the slot, and so the check moves to memory. */
static void
take_back_left_at(const Run *run, long *timeout_ms)
{
	Progress *progress = progress_lock(run->id);
	Progress seen;

	progress->left_at = Max(progress->left_at, run->left_at);
	seen = *progress;
	progress_unlock(progress);
	if (!records_clear_left_at(&seen))
		retry_soon(timeout_ms);
}

static void
tend_run(const Run *run, long *timeout_ms)
{
	Child *child = child_of(run->id);
	bool running = child_is_running(child);
	Progress seen = progress_read(run->id);
	BackgroundWorker worker;

	/* After the look at the worker, so that none of its notes is left when the next one starts. */
	settle_notes(run->id);

	/* A worker can outlive the controller that started it. */
	if (!may_publish)
		worker_ask_to_stop(run->id);
	if (running || seen.worker_pid != 0 || !may_publish)
		return;
	if (seen.outcome != OUTCOME_RETRY)
	{
		settle_outcome(&seen, child, timeout_ms);
		return;
	}

	if (!XLogRecPtrIsInvalid(run->left_at))
	{
		take_back_left_at(run, timeout_ms);
		return;
	}

	worker = worker_describe(run);
	if (child_start(child, &worker, timeout_ms) == CHILD_NO_SLOT)
		progress_report(run->id, NO_WORKER_SLOT_MESSAGE);
}

/* For the launcher, which cannot read it. */
static void
publish_wal_budget(const Run *run)
{
	uint64 megabytes = pipeline_load_part(run->pipeline, NIL)->options->max_retained_wal;
	Progress *progress = progress_lock(run->id);

	progress->wal_budget = megabytes << 20;
	progress_unlock(progress);
}

/* Returns the error of a run whose slot is lost, unless it has a worker to find that out. */
static char *
find_loss(const Run *run)
{
	Progress seen = progress_read(run->id);
	const char *what;

	if (run->ended || run->slot_lost)
		return NULL;
	if (seen.slot_given_up)
		return psprintf(SLOT_LOST_MESSAGE ". %s " SLOT_LOST_HINT, run->slot_name, "was given up",
						seen.wal_warning);
	what = run->active || !run->slot_created ? NULL : slot_fate(run->id);
	return what ? psprintf(SLOT_LOST_MESSAGE ". " SLOT_LOST_HINT, run->slot_name, what) : NULL;
}

static void
end_round(MemoryContext memory)
{
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextReset(memory);
}

/* Returns whether there is still work for a controller. */
static bool
tend_all(MemoryContext memory, bool reconfigured, long *timeout_ms)
{
	List *runs;
	ListCell *cell;
	bool needed = false;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	/* Our tables may not be as we know them. The status says so by itself. */
	if (store_version_problem())
	{
		needed = slots_of_runs(MyDatabaseId) != NIL;
		end_round(memory);
		return needed;
	}
	runs = runs_load();

	if (!drop_orphaned_slots(runs))
	{
		needed = true;
		retry_soon(timeout_ms);
	}
	needed |= dismiss_unwanted_workers(runs);
	progress_forget_others(runs);
	foreach (cell, runs)
	{
		const Run *run = lfirst(cell);
		char *loss = find_loss(run);

		if (reconfigured && !run->ended)
			publish_wal_budget(run);
		if (loss)
		{
			records_write_loss(run->id, loss);
			needed = true;
			retry_soon(timeout_ms);
		}
		else if (run->active)
			tend_run(run, timeout_ms);
		else if (!tend_stopped_run(run))
		{
			needed = true;
			retry_soon(timeout_ms);
		}
		needed |= run->active;
	}
	if (reconfigured && store_exists())
		records_collect_garbage();

	end_round(memory);
	return needed;
}

void
cdc_controller_main(Datum database)
{
	MemoryContext memory;
	uint64 changes_tended = PG_UINT64_MAX;

	process_begin(DatumGetObjectId(database));
	if (!sit_down())
		return;

	memory =
		AllocSetContextCreate(TopMemoryContext, "cdc_decoder controller", ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		uint64 changes = count_changes();
		long timeout_ms = LONGEST_SLEEP_MS;

		if (retire(tend_all(memory, changes != changes_tended, &timeout_ms), changes))
			return;
		changes_tended = changes;
		if (count_changes() == changes)
			process_sleep(timeout_ms);
	}
}
