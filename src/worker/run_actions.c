/*
 * Makes workers and slots, which know no transactions, follow the transaction that configures.
 *
 * Whatever can fail or wait happens just before the commit, and a slot is dropped just after it.
 * The run's lock keeps a new worker out in between.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/store.h"
#include "worker/progress.h"
#include "worker/run_actions.h"
#include "worker/shared.h"
#include "worker/slot.h"
#include "worker/worker.h"

#define STOP_POLL_MS 1000
#define VACATE_MS 5000

typedef struct PendingAction
{
	RunAction action;
	RunId run;
	NameData slot_name;
	SubTransactionId subtransaction;
} PendingAction;

/* In TopTransactionContext. */
static List *pending = NIL;
/* The first subtransaction that changed configuration, and has not been rolled back. */
static SubTransactionId announce = InvalidSubTransactionId;

static uint64 changes = 0;

static object_access_hook_type next_object_access_hook;

void
run_actions_announce_at_commit(void)
{
	changes++;
	if (announce == InvalidSubTransactionId)
		announce = GetCurrentSubTransactionId();
}

/* It grows with each change of configuration that this process makes. */
uint64
run_actions_count(void)
{
	return changes;
}

/* Has this transaction changed any configuration? */
bool
run_actions_pending(void)
{
	return announce != InvalidSubTransactionId;
}

void
run_actions_add(RunAction action, RunId run, const char *slot_name)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	PendingAction *entry = palloc(sizeof(PendingAction));

	*entry = (PendingAction){
		.action = action, .run = run, .subtransaction = GetCurrentSubTransactionId()};
	strlcpy(NameStr(entry->slot_name), slot_name, NAMEDATALEN);
	pending = lappend(pending, entry);
	MemoryContextSwitchTo(outer);
	run_actions_announce_at_commit();
}

static bool
worker_is_gone(const Progress *progress, void *arg)
{
	return progress->worker_pid == 0;
}

static void
stop_worker(const PendingAction *entry)
{
	const RunSlot *slot;
	bool stopped = false;

	run_lock(entry->run, true);
	while (worker_ask_to_stop(entry->run))
	{
		progress_await(entry->run, worker_is_gone, NULL, STOP_POLL_MS);
		stopped = true;
	}

	/* Its end was no fault, so the next worker need not wait. */
	if (stopped)
	{
		Progress *progress = progress_lock(entry->run);

		if (progress->outcome == OUTCOME_RETRY)
			progress->outcome = OUTCOME_RESTART;
		progress_unlock(progress);
	}

	slot = slot_of_run(entry->run);
	if (entry->action == DROP_AT_COMMIT && slot && slot->active_pid != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("replication slot \"%s\" is active for PID %d", slot->name, slot->active_pid),
			errhint("That process is not the pipeline's worker. End it, and try again."));
}

static void
finish(RunAction dropping)
{
	ListCell *cell;

	/* A slot that cannot be dropped here is left to the controller. */
	foreach (cell, pending)
		if (((PendingAction *) lfirst(cell))->action == dropping)
			slot_drop_if_idle(NameStr(((PendingAction *) lfirst(cell))->slot_name));
	if (shared && (pending != NIL || (run_actions_pending() && dropping == DROP_AT_COMMIT)))
		shared_announce_change();
	pending = NIL;
	announce = InvalidSubTransactionId;
}

static void
follow_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (!run_actions_pending())
		return;
	/* A pipeline's own DDL trigger must not keep the application from preparing. */
	if (event == XACT_EVENT_PREPARE)
		announce = InvalidSubTransactionId;
	else if (event == XACT_EVENT_PRE_PREPARE && pending != NIL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot PREPARE a transaction that has started, stopped or protected a pipeline"));
	else if (event == XACT_EVENT_PRE_COMMIT)
	{
		foreach (cell, pending)
			if (((PendingAction *) lfirst(cell))->action == STOP_AT_COMMIT ||
				((PendingAction *) lfirst(cell))->action == DROP_AT_COMMIT)
				stop_worker(lfirst(cell));
	}
	else if (event == XACT_EVENT_COMMIT)
		finish(DROP_AT_COMMIT);
	else if (event == XACT_EVENT_ABORT)
		finish(DROP_AT_ABORT);
}

static void
follow_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
					  void *arg)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	/* Those with a later id were its children. */
	if (announce >= ending)
		announce = InvalidSubTransactionId;
	foreach (cell, pending)
	{
		PendingAction *entry = lfirst(cell);

		if (entry->subtransaction < ending)
			continue;
		if (entry->action == DROP_AT_ABORT)
			slot_drop_if_idle(NameStr(entry->slot_name));
		pending = foreach_delete_current(pending, cell);
	}
}

/* The server drops only idle slots. It holds a lock by now that keeps new workers out. */
static void
vacate_database(Oid database)
{
	List *slots = slots_of_runs(database);
	ListCell *cell;

	shared_stop_controller(database);
	foreach (cell, slots)
	{
		const RunSlot *slot = lfirst(cell);

		if (worker_ask_to_stop(slot->run))
			progress_await(slot->run, worker_is_gone, NULL, VACATE_MS);
	}
}

/* DROP EXTENSION takes the slots with it, or they would retain WAL for ever. */
static void
follow_drop(ObjectAccessType access, Oid class, Oid object, int sub_id, void *arg)
{
	List *slots;
	ListCell *cell;

	if (next_object_access_hook)
		next_object_access_hook(access, class, object, sub_id, arg);
	if (access == OAT_DROP && class == DatabaseRelationId && shared)
		vacate_database(object);
	if (access != OAT_DROP || class != ExtensionRelationId ||
		object != get_extension_oid(EXTENSION_NAME, true))
		return;

	slots = slots_of_runs(MyDatabaseId);
	foreach (cell, slots)
		run_actions_add(DROP_AT_COMMIT, ((RunSlot *) lfirst(cell))->run,
						((RunSlot *) lfirst(cell))->name);
	run_actions_announce_at_commit();
}

void
run_actions_init(void)
{
	RegisterXactCallback(follow_transaction, NULL);
	RegisterSubXactCallback(follow_subtransaction, NULL);
	next_object_access_hook = object_access_hook;
	object_access_hook = follow_drop;
}
