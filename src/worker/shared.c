/* The fixed part of shared memory, and the waking of controllers through it. */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "catalog/store.h"
#include "worker/shared.h"

Shared *shared = NULL;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static Size
seats_size(void)
{
	return MAXALIGN(max_worker_processes * sizeof(ControllerSeat));
}

static Size
shared_size(void)
{
	return MAXALIGN(sizeof(Shared)) + seats_size() + max_worker_processes * sizeof(Listener);
}

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(shared_size());
	RequestNamedLWLockTranche(EXTENSION_NAME, 1);
}

static void
initialize(void)
{
	memset(shared, 0, shared_size());
	shared->lock = &GetNamedLWLockTranche(EXTENSION_NAME)->lock;
	shared->tranche = shared->lock->tranche;
	shared->seats = (ControllerSeat *) ((char *) shared + MAXALIGN(sizeof(Shared)));
	shared->listeners = (Listener *) ((char *) shared->seats + seats_size());
	pg_atomic_init_u64(&shared->changes, 0);
	pg_atomic_init_u32(&shared->listeners_used, 0);
	ConditionVariableInit(&shared->progressed);
	for (int i = 0; i < max_worker_processes; i++)
	{
		pg_atomic_init_u32(&shared->listeners[i].asleep, false);
		pg_atomic_init_u64(&shared->listeners[i].last_commit, 0);
	}
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct(EXTENSION_NAME, shared_size(), &found);
	if (!found)
		initialize();
	LWLockRelease(AddinShmemInitLock);
}

void
shared_init(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

void
shared_require(void)
{
	if (shared == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not in shared_preload_libraries", EXTENSION_NAME),
				errhint("SELECT * FROM cdc.check() prints the fix."));
}

/* Returns the database's seat, or NULL if none is left. The caller holds the lock. */
ControllerSeat *
shared_take_seat(Oid database)
{
	ControllerSeat *vacant = NULL;

	for (int i = max_worker_processes - 1; i >= 0; i--)
	{
		if (shared->seats[i].database == database)
			return &shared->seats[i];
		if (!OidIsValid(shared->seats[i].database))
			vacant = &shared->seats[i];
	}
	if (vacant)
		*vacant = (ControllerSeat){.database = database};
	return vacant;
}

/* Makes a database's controller reload, starting one if need be. Raises no error. */
void
shared_call_controller(Oid database)
{
	ControllerSeat *seat;
	Latch *latch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	seat = shared_take_seat(database);
	if (seat)
		seat->changes++;
	else
		shared->visit_all = true;
	latch = seat && seat->latch ? seat->latch : shared->launcher;
	LWLockRelease(shared->lock);

	if (latch)
		SetLatch(latch);
}

/* The same for this database, whose configuration has changed. */
void
shared_announce_change(void)
{
	pg_atomic_fetch_add_u64(&shared->changes, 1);
	shared_call_controller(MyDatabaseId);
}

/* Returns a copy of a database's seat; all zero if it has none. */
static ControllerSeat
seat_of(Oid database)
{
	ControllerSeat seat = {0};

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
		if (shared->seats[i].database == database)
			seat = shared->seats[i];
	LWLockRelease(shared->lock);
	return seat;
}

void
shared_wake_controller(void)
{
	Latch *latch = seat_of(MyDatabaseId).latch;

	if (latch)
		SetLatch(latch);
}

bool
shared_controller_is_starved(void)
{
	return shared && seat_of(MyDatabaseId).starved;
}

/* The launcher starts another, if the database is still there. */
void
shared_stop_controller(Oid database)
{
	Latch *latch = seat_of(database).latch;
	int pid = latch ? latch->owner_pid : 0;

	if (pid != 0)
		kill(pid, SIGTERM);
}
