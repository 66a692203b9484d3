/*
 * A snapshot that sees exactly the transactions which the stream has passed.
 *
 * A row that is read with it is neither older nor newer than what the stream has sent of that row.
 * So it can go out right there, and no key has to be remembered or dropped.
 *
 * It starts as an ordinary snapshot. The worker then decodes to the end of the WAL, which takes it
 * past all that this snapshot sees. On the way it passes commits that the snapshot does not see,
 * and it may have passed some before: a commit is in the WAL before it is visible, for as long as
 * it waits for a standby. All those are then added to what the snapshot sees.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "backfill/vantage.h"
#include "capture/configuration.h"
#include "compat.h"

#define PATIENCE_MS 1000

/* NULL unless one is being made. Being registered, it keeps vacuum from what we will read. */
static Snapshot base = NULL;

/* The transactions and subtransactions to add, as OIDs. */
static List *passed;

static bool handed_out = false;

static void
add_passed(TransactionId xid)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

	passed = lappend_oid(passed, xid);
	MemoryContextSwitchTo(outer);
}

/* Returns false once it is time to give up. */
static bool
nap(TimestampTz since)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1,
					 WAIT_EVENT("Commit"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return !TimestampDifferenceExceeds(since, GetCurrentTimestamp(), PATIENCE_MS);
}

/* Between its record and its status a commit holds checkpoints up, so we wait as they do. */
static void
add_invisible_commits(void)
{
	TimestampTz since = GetCurrentTimestamp();
	TransactionId next = ReadNextTransactionId();
	int count;
	VirtualTransactionId *committing = GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_START);

	while (count > 0 && HaveVirtualXIDsDelayingChkpt(committing, count, DELAY_CHKPT_START))
		if (!nap(since))
		{
			vantage_abandon();
			return;
		}

	for (uint32 i = 0; i < base->xcnt; i++)
		if (TransactionIdDidCommit(base->xip[i]))
			add_passed(base->xip[i]);
	for (TransactionId xid = base->xmax; TransactionIdPrecedes(xid, next);)
	{
		if (TransactionIdDidCommit(xid))
			add_passed(xid);
		TransactionIdAdvance(xid);
	}
}

/* Begins a transaction. The caller is then to decode all that has been written to the WAL. */
void
vantage_begin(void)
{
	MemoryContext outer = CurrentMemoryContext;

	mark_as_decoding(false);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	passed = NIL;
	base = RegisterSnapshotOnOwner(GetTransactionSnapshot(), TopTransactionResourceOwner);
	add_invisible_commits();
	MemoryContextSwitchTo(outer);
}

/* For each commit record that is decoded. */
void
vantage_see_commit(TransactionId xid, const TransactionId *subxacts, int nsubxacts)
{
	if (base == NULL || !XidInMVCCSnapshot(xid, base))
		return;
	add_passed(xid);
	for (int i = 0; i < nsubxacts; i++)
		add_passed(subxacts[i]);
}

/*
 * A reader sets hint bits, which must not call a transaction committed that still counts as
 * running.
 */
static bool
await_passed(void)
{
	TimestampTz since = GetCurrentTimestamp();
	ListCell *cell;

	foreach (cell, passed)
		while (TransactionIdIsInProgress(lfirst_oid(cell)))
			if (!nap(since))
				return false;
	return true;
}

static void
hide_unless_passed(Snapshot snapshot, TransactionId xid)
{
	ListCell key = {.oid_value = xid};

	if (!bsearch(&key, passed->elements, list_length(passed), sizeof(ListCell),
				 (int (*)(const void *, const void *)) list_oid_cmp))
		snapshot->xip[snapshot->xcnt++] = xid;
}

/*
 * Returns NULL if there is none to be had this time, or else a snapshot that lasts until
 * vantage_end(). The stream must stay where it is for as long as that is used.
 */
Snapshot
vantage_snapshot(void)
{
	SnapshotData widened;
	Snapshot registered;
	ListCell *cell;

	if (base == NULL || !await_passed())
		return NULL;
	handed_out = true;
	if (passed == NIL)
		return base;

	/* As if overflowed, so that a subtransaction goes by its parent. */
	widened = *base;
	widened.suboverflowed = true;
	widened.copied = false;
	widened.subxcnt = 0;
	foreach (cell, passed)
		if (TransactionIdFollowsOrEquals(lfirst_oid(cell), widened.xmax))
		{
			widened.xmax = lfirst_oid(cell);
			TransactionIdAdvance(widened.xmax);
		}

	list_sort(passed, list_oid_cmp);
	widened.xcnt = 0;
	widened.xip = MemoryContextAlloc(
		TopTransactionContext, (base->xcnt + (widened.xmax - base->xmax)) * sizeof(TransactionId));
	for (uint32 i = 0; i < base->xcnt; i++)
		hide_unless_passed(&widened, base->xip[i]);
	for (TransactionId xid = base->xmax; xid != widened.xmax;)
	{
		hide_unless_passed(&widened, xid);
		TransactionIdAdvance(xid);
	}

	registered = RegisterSnapshotOnOwner(&widened, TopTransactionResourceOwner);
	UnregisterSnapshotFromOwner(base, TopTransactionResourceOwner);
	base = registered;
	return base;
}

/* For a worker that is held up, and must not hold vacuum up in turn. One that is in use stays. */
void
vantage_abandon(void)
{
	if (handed_out)
		return;
	if (base)
		UnregisterSnapshotFromOwner(base, TopTransactionResourceOwner);
	base = NULL;
}

void
vantage_end(void)
{
	MemoryContext outer = CurrentMemoryContext;

	handed_out = false;
	vantage_abandon();
	CommitTransactionCommand();
	mark_as_decoding(true);
	MemoryContextSwitchTo(outer);
}
