/*
 * The one process that the postmaster starts for us. It starts a controller where one is wanted,
 * and watches the WAL.
 *
 * It cannot look into a database, so when it starts it sends a controller to each in turn. One
 * that finds nothing to run leaves again.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "worker/controller.h"
#include "worker/launcher.h"
#include "worker/process.h"
#include "worker/shared.h"
#include "worker/wal_watch.h"

#define RESTART_SECONDS 1

/* Databases that have yet to get their visit. */
static List *unvisited = NIL;

void
launcher_register(void)
{
	BackgroundWorker launcher = process_describe("launcher", "cdc_launcher_main", InvalidOid);

	/* pg_upgrade must find the server to itself. */
	if (IsBinaryUpgrade)
		return;
	launcher.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}

/* The caller frees the list. */
static List *
list_databases(void)
{
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database_is_invalid_form(database))
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(outer);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

/* One at a time, so that a server with many databases does not run out of worker slots. */
static void
plan_next_visit(void)
{
	bool busy = false;
	bool visit_all;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	visit_all = shared->visit_all;
	shared->visit_all = false;
	LWLockRelease(shared->lock);
	if (visit_all)
	{
		list_free(unvisited);
		unvisited = list_databases();
	}

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes; i++)
		busy |= OidIsValid(shared->seats[i].database) && !shared->seats[i].settled;
	while (!busy && unvisited != NIL)
	{
		ControllerSeat *seat = shared_take_seat(linitial_oid(unvisited));

		if (seat == NULL)
			break;
		busy = !seat->settled;
		unvisited = list_delete_first(unvisited);
	}
	LWLockRelease(shared->lock);
}

/* The last controller in this seat died. If its database is gone, so is the need for it. */
static bool
keep_seat(ControllerSeat *seat, Oid database)
{
	List *databases = list_databases();
	bool exists = list_member_oid(databases, database);

	list_free(databases);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (seat->database == database && seat->latch == NULL)
	{
		/* A database in which controllers keep failing does not hold up the other visits. */
		seat->settled = true;
		if (!exists)
			seat->database = InvalidOid;
	}
	LWLockRelease(shared->lock);
	SetLatch(MyLatch);
	return exists;
}

static void
tend_seat(ControllerSeat *seat, Child *child, long *timeout_ms)
{
	bool had_controller = child->handle != NULL;
	ControllerSeat seen;
	BackgroundWorker controller;
	bool starved;

	if (child_is_running(child))
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	seen = *seat;
	seat->started = true;
	LWLockRelease(shared->lock);

	/* A controller can outlive the launcher that started it. */
	if (!OidIsValid(seen.database) || seen.latch != NULL)
		return;
	if (!seen.started)
		child_forgive(child);
	else if (had_controller && !keep_seat(seat, seen.database))
		return;

	controller = controller_describe(seen.database);
	starved = child_start(child, &controller, timeout_ms) == CHILD_NO_SLOT;
	if (starved && !seen.starved)
		ereport(WARNING, errmsg("cannot start a controller: %s", NO_WORKER_SLOT_MESSAGE));

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (seat->database == seen.database)
		seat->starved = starved;
	LWLockRelease(shared->lock);
}

static void
call_controllers(List *wanted)
{
	List *databases = wanted ? list_databases() : NIL;
	ListCell *cell;

	foreach (cell, wanted)
		if (list_member_oid(databases, lfirst_oid(cell)))
			shared_call_controller(lfirst_oid(cell));
	list_free(databases);
}

static void
set_launcher_latch(int code, Datum latch)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->launcher = (Latch *) DatumGetPointer(latch);
	shared->visit_all = true;
	LWLockRelease(shared->lock);
}

void
cdc_launcher_main(Datum arg)
{
	Child *children;

	process_begin(InvalidOid);
	children = MemoryContextAllocZero(TopMemoryContext, max_worker_processes * sizeof(Child));
	before_shmem_exit(set_launcher_latch, PointerGetDatum(NULL));
	set_launcher_latch(0, PointerGetDatum(MyLatch));

	for (;;)
	{
		long timeout_ms = WAL_WATCH_INTERVAL_MS;

		call_controllers(wal_watch());
		plan_next_visit();
		for (int i = 0; i < max_worker_processes; i++)
			tend_seat(&shared->seats[i], &children[i], &timeout_ms);
		process_sleep(timeout_ms);
	}
}
