/* What a destination has stored: from where a worker goes on, and who is told of more. */
#include "postgres.h"

#include "access/timeline.h"
#include "access/xlog.h"
#include "replication/logical.h"
#include "replication/slot.h"
#include "utils/timestamp.h"

#include "worker/receipts.h"

/* A crash repeats what was delivered since the slot was last saved. */
#define SAVE_INTERVAL_MS 10000

static bool slot_unsaved = false;
static TimestampTz slot_saved_at;
static XLogRecPtr saved_chunk_lsn = InvalidXLogRecPtr;

static void
confirm_slot(XLogRecPtr lsn, bool delivered, bool save_now)
{
	/* Only the slot's owner writes this field. */
	if (lsn > MyReplicationSlot->data.confirmed_flush)
	{
		LogicalConfirmReceivedLocation(lsn);
		ReplicationSlotMarkDirty();
	}

	/* An idle pipeline leaves saving to checkpoints. */
	slot_unsaved |= delivered;
	if (save_now || (slot_unsaved && TimestampDifferenceExceeds(
										 slot_saved_at, GetCurrentTimestamp(), SAVE_INTERVAL_MS)))
	{
		ReplicationSlotSave();
		slot_unsaved = false;
		slot_saved_at = GetCurrentTimestamp();
	}
}

/* After a failover or a restore, the WAL that was delivered may not be this server's. */
static bool
is_in_our_history(const Checkpoint *checkpoint)
{
	TimeLineID timeline;
	XLogRecPtr end = GetFlushRecPtr(&timeline);
	List *history = readTimeLineHistory(timeline);

	if (!tliInHistory((TimeLineID) checkpoint->timeline, history))
		return false;
	if (checkpoint->timeline != timeline)
		end = tliSwitchPoint((TimeLineID) checkpoint->timeline, history, NULL);
	return checkpoint->lsn <= end && checkpoint->commit_lsn < end;
}

/*
 * The slot knows whole transactions. An earlier worker and the destination may each know of more.
 * Returns false if the destination has changes that this server does not.
 */
bool
receipts_resume(RunId run, Checkpoint in_destination, Checkpoint *start)
{
	*start = progress_read(run).checkpoint;
	if (in_destination.run == (uint64) run)
	{
		if (!is_in_our_history(&in_destination))
			return false;
		confirm_slot(in_destination.lsn, true, false);
		start->chunk_lsn = Max(start->chunk_lsn, in_destination.chunk_lsn);
		if (in_destination.commit_lsn > start->commit_lsn ||
			(in_destination.commit_lsn == start->commit_lsn &&
			 in_destination.ordinal > start->ordinal))
		{
			start->commit_lsn = in_destination.commit_lsn;
			start->ordinal = in_destination.ordinal;
		}
	}
	start->version = CHECKPOINT_VERSION;
	start->run = run;
	start->timeline = GetWALInsertionTimeLine();
	start->lsn = MyReplicationSlot->data.confirmed_flush;
	return true;
}

void
receipts_take(RunId run, const Mark *mark, Tally tally, bool all_is_well)
{
	Progress *progress;

	/* Unsaved after a chunk, a crash could repeat a change, and not the row read to replace it. */
	confirm_slot(mark->checkpoint.lsn, tally.events > 0,
				 mark->checkpoint.chunk_lsn > saved_chunk_lsn);
	saved_chunk_lsn = mark->checkpoint.chunk_lsn;

	progress = progress_lock(run);
	if (all_is_well && (tally.events > 0 || mark->complete_as_of > progress->complete_as_of))
		progress_set_error(progress, NULL, NULL);
	progress->checkpoint = mark->checkpoint;
	progress->complete_as_of = Max(progress->complete_as_of, mark->complete_as_of);
	progress->row_events = mark->row_events;
	progress->dead_letters += tally.dead_letters;
	progress_count(progress, tally.events, tally.bytes);
	progress_unlock_stored(progress);
}
