/*
 * Wakes a database's workers when one of its transactions commits.
 *
 * The server tells only walsenders about new WAL, so the committing backend does it for us. It
 * takes no lock: at worst it sets the latch of a process that has just stopped listening.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "storage/ipc.h"

#include "worker/shared.h"
#include "worker/wal_wait.h"

/* Other databases' WAL wakes nobody, and is passed at this pace. */
#define IDLE_MS 1000

/* Nor does anything tell when the WAL writer has flushed an asynchronous commit. */
#define FLUSH_POLL_MS 5

static Listener *self = NULL;

static void
tell(Listener *listener, XLogRecPtr commit_end)
{
	uint64 known = pg_atomic_read_u64(&listener->last_commit);

	while (known < commit_end &&
		   !pg_atomic_compare_exchange_u64(&listener->last_commit, &known, commit_end))
		;

	/* Pairs with the barrier in wal_wait_begin(): one of us sees the other's write. */
	pg_memory_barrier();
	if (pg_atomic_read_u32(&listener->asleep))
		SetLatch(listener->latch);
}

/* Tells this database's workers that the WAL up to here is worth reading. */
void
wal_wait_wake(XLogRecPtr end)
{
	uint32 used = shared ? pg_atomic_read_u32(&shared->listeners_used) : 0;

	for (uint32 i = 0; i < used; i++)
		if (shared->listeners[i].database == MyDatabaseId)
			tell(&shared->listeners[i], end);
}

/*
 * Returns a position after every commit so far, which decoding is sure to reach. The server's
 * own positions will not do: they can lie inside a record, or just past a page's header. With
 * "is_awaited", workers flush when they get there.
 */
XLogRecPtr
wal_mark(bool is_awaited)
{
	char payload = (char) is_awaited;
	XLogRecPtr end;

	XLogBeginInsert();
	XLogRegisterData(&payload, sizeof(payload));
	XLogSetRecordFlags(XLOG_MARK_UNIMPORTANT);
	end = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	XLogFlush(end);
	return end;
}

static void
after_commit(XactEvent event, void *arg)
{
	static XLogRecPtr told = InvalidXLogRecPtr;

	if (event == XACT_EVENT_COMMIT && XactLastCommitEnd != told)
	{
		told = XactLastCommitEnd;
		wal_wait_wake(told);
	}
}

void
wal_wait_init(void)
{
	RegisterXactCallback(after_commit, NULL);
}

static void
stop_listening(int code, Datum arg)
{
	wal_wait_end();
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	self->database = InvalidOid;
	LWLockRelease(shared->lock);
}

/* There is an entry for every background worker that the server can have. */
void
wal_wait_listen(void)
{
	uint32 index = 0;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	while (OidIsValid(shared->listeners[index].database))
		index++;
	self = &shared->listeners[index];
	self->latch = MyLatch;
	self->database = MyDatabaseId;
	if (index >= pg_atomic_read_u32(&shared->listeners_used))
		pg_atomic_write_u32(&shared->listeners_used, index + 1);
	LWLockRelease(shared->lock);
	before_shmem_exit(stop_listening, 0);
}

/* The next commit sets the latch. Call wal_wait_end() afterwards. */
void
wal_wait_for_commit(void)
{
	pg_atomic_write_u32(&self->asleep, true);
	pg_memory_barrier();
}

/*
 * Returns how many milliseconds to wait on the latch for the WAL to be flushed up to a position;
 * zero if it is already. Call wal_wait_end() afterwards.
 */
long
wal_wait_begin(XLogRecPtr wanted)
{
	XLogRecPtr last_commit;

	wal_wait_for_commit();
	last_commit = pg_atomic_read_u64(&self->last_commit);
	if (GetFlushRecPtr(NULL) >= wanted)
		return 0;
	if (last_commit < wanted)
		return IDLE_MS;

	wal_wait_end();
	return FLUSH_POLL_MS;
}

void
wal_wait_end(void)
{
	pg_atomic_write_u32(&self->asleep, false);
}
