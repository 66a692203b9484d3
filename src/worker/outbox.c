/*
 * A worker's messages on their way out, and the position up to which all have arrived.
 *
 * Messages collect in a batch, which takes along the checkpoint that decoding had reached. The
 * shipper acknowledges batches in order, and only then is the slot confirmed. Decoding waits while
 * too much is unacknowledged, be it in the middle of a transaction.
 */
#include "postgres.h"

#include <unistd.h>

#include "replication/logical.h"
#include "replication/slot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "format/json.h"
#include "worker/outbox.h"
#include "worker/progress.h"
#include "worker/ring.h"

/* Small enough to stay in the processor's cache. */
#define BATCH_BYTES (128 * 1024)

/* So that several batches are under way at once, however small the limit. */
#define MIN_BATCHES_IN_FLIGHT 8

/* Roughly what a client library allocates for a message, beside its bytes. */
#define MESSAGE_OVERHEAD 400

#define STALL_MS 1000

/* A shipper that has work speaks every few seconds, even if only to say that it is waiting. */
#define SILENCE_MS 30000

/* A crash repeats what was delivered since the slot was last saved. */
#define SAVE_INTERVAL_MS 10000

/* How far decoding had come. */
typedef struct Mark
{
	Checkpoint checkpoint;
	TimestampTz complete_as_of;
	uint64 row_events;
	uint64 complete_row_events; /* up to the checkpoint's position */
} Mark;

typedef struct Batch
{
	Mark mark;
	uint64 events;
	uint64 bytes;
	Span in_ring; /* empty if it went through the socket */
} Batch;

static struct
{
	RunId run;
	Link *link;
	Ring ring;
	OutboxHooks hooks;
	uint64 limit;

	Sink sink;
	StringInfoData messages;
	Batch filling;
	Mark reached; /* by decoding; ahead of the batch while rows are held back */
	const int64 *held_rows;
	bool sealed; /* the sink's buffer is being written to the link */

	uint64 batches_stored;
	List *in_flight;
	uint64 weight_in_flight;
	bool troubled;
	TimestampTz heard_at; /* from the shipper, or when it was last given work to begin with */
	bool dated;

	bool slot_unsaved;
	TimestampTz slot_saved_at;
} outbox;

static inline uint64
weight(const Batch *batch)
{
	return batch->bytes + batch->events * MESSAGE_OVERHEAD;
}

static void
add_message(Sink *sink, const Message *message)
{
	put_bytes(&outbox.messages, message, sizeof(Message));
	outbox.filling.events++;
	outbox.filling.bytes +=
		message_part_length(&message->key) + message_part_length(&message->value);
}

void
outbox_connect(RunId run, Link *link, const Pipeline *pipeline)
{
	int ring = ring_create(&outbox.ring);
	Progress *progress;

	outbox.run = run;
	outbox.link = link;
	link_start(link, pipeline, ring);
	close(ring);
	progress = progress_lock(run);
	progress->shipper_pid = link->pid;
	progress_unlock(progress);
}

Sink *
outbox_open(Checkpoint start, OutboxHooks hooks)
{
	outbox.hooks = hooks;
	outbox.reached =
		(Mark){.checkpoint = start, .row_events = progress_read(outbox.run).row_events};
	outbox.filling.mark = outbox.reached;
	outbox.slot_saved_at = GetCurrentTimestamp();
	sink_init(&outbox.sink, add_message);
	initStringInfo(&outbox.messages);
	return &outbox.sink;
}

void
outbox_set_limit(int bytes)
{
	outbox.limit = bytes;
}

void
outbox_hold_back_while(const int64 *rows)
{
	outbox.held_rows = rows;
}

static void
confirm_slot(XLogRecPtr lsn, bool delivered)
{
	/* Only the slot's owner writes this field. */
	if (lsn > MyReplicationSlot->data.confirmed_flush)
	{
		LogicalConfirmReceivedLocation(lsn);
		ReplicationSlotMarkDirty();
	}

	/* An idle pipeline leaves saving to checkpoints. */
	outbox.slot_unsaved |= delivered;
	if (outbox.slot_unsaved &&
		TimestampDifferenceExceeds(outbox.slot_saved_at, GetCurrentTimestamp(), SAVE_INTERVAL_MS))
	{
		ReplicationSlotSave();
		outbox.slot_unsaved = false;
		outbox.slot_saved_at = GetCurrentTimestamp();
	}
}

static void
confirm(const Batch *stored)
{
	Progress *progress;

	confirm_slot(stored->mark.checkpoint.lsn, stored->events > 0);

	progress = progress_lock(outbox.run);
	if (!outbox.troubled &&
		(stored->events > 0 || stored->mark.complete_as_of > progress->complete_as_of))
		progress_set_error(progress, NULL, NULL);
	progress->checkpoint = stored->mark.checkpoint;
	progress->complete_as_of = Max(progress->complete_as_of, stored->mark.complete_as_of);
	progress->events += stored->events;
	progress->bytes += stored->bytes;
	progress->row_events = stored->mark.row_events;
	progress_unlock_stored(progress);
	outbox.hooks.stored(stored->mark.complete_row_events);
}

static Span
oldest_in_ring(void)
{
	ListCell *cell;

	foreach (cell, outbox.in_flight)
		if (((Batch *) lfirst(cell))->in_ring.length > 0)
			return ((Batch *) lfirst(cell))->in_ring;
	return (Span){0};
}

static void
take_acknowledgement(const Frame *frame)
{
	Batch stored = {0};
	uint32 count = 0;

	if (frame->length == sizeof(count))
		memcpy(&count, frame->payload, sizeof(count));
	if (count == 0 || count > (uint32) list_length(outbox.in_flight))
		elog(ERROR, "the shipper acknowledged batches that were not sent");

	for (int i = 0; i < (int) count; i++)
	{
		Batch *batch = list_nth(outbox.in_flight, i);

		stored.mark = batch->mark;
		stored.events += batch->events;
		stored.bytes += batch->bytes;
		pfree(batch);
	}
	outbox.in_flight = list_delete_first_n(outbox.in_flight, (int) count);
	ring_free_before(&outbox.ring, oldest_in_ring());
	outbox.batches_stored += count;
	outbox.weight_in_flight -= weight(&stored);
	confirm(&stored);
}

static void
take_trouble(const Frame *frame)
{
	char *message = frame_text(frame, "message");
	Progress *progress;

	if (message && !outbox.troubled)
		ereport(WARNING, errmsg("delivery is held up: %s", message));
	else if (!message && outbox.troubled)
		ereport(LOG, errmsg("delivery is no longer held up"));
	outbox.troubled = message != NULL;

	progress = progress_lock(outbox.run);
	progress_set_error(progress, message, NULL);
	progress_unlock(progress);
	if (message)
		pfree(message);
}

/* Moves what can be moved without waiting, in both directions. */
static void
exchange(void)
{
	Frame frame;

	if (outbox.sealed && link_write(outbox.link))
	{
		sink_empty(&outbox.sink);
		outbox.sealed = false;
	}
	while (link_read(outbox.link, &frame))
	{
		outbox.heard_at = GetCurrentTimestamp();
		if (frame.type == FRAME_STORED)
			take_acknowledgement(&frame);
		else if (frame.type == FRAME_TROUBLE)
			take_trouble(&frame);
		else
			elog(ERROR, "unexpected frame of type %d from the shipper", frame.type);
	}
	if (outbox.in_flight != NIL &&
		TimestampDifferenceExceeds(outbox.heard_at, GetCurrentTimestamp(), SILENCE_MS))
	{
		link_stop(outbox.link);
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("the shipper has not answered for %d seconds", SILENCE_MS / 1000));
	}
}

static void
seal(void)
{
	StringInfo buffer = &outbox.sink.buffer;
	BatchTrailer trailer;
	MemoryContext outer;

	if (*outbox.held_rows == 0)
		outbox.filling.mark = outbox.reached;
	trailer = (BatchTrailer){outbox.filling.mark.checkpoint, outbox.filling.events};

	/* With nothing to send, the position is as safe as the last batch that was sent. */
	if (outbox.filling.events == 0)
	{
		Batch *last = outbox.in_flight ? llast(outbox.in_flight) : NULL;

		if (last == NULL)
			confirm(&outbox.filling);
		else
			last->mark = outbox.filling.mark;
		return;
	}

	while (buffer->len % MAXIMUM_ALIGNOF != 0)
		put_char(buffer, '\0');
	put_buffer(buffer, &outbox.messages);
	put_bytes(buffer, &trailer, sizeof(trailer));
	outbox.filling.in_ring = ring_put(&outbox.ring, buffer->data, buffer->len);
	if (outbox.filling.in_ring.length > 0)
		link_queue(outbox.link, FRAME_BATCH_IN_RING, (char *) &outbox.filling.in_ring,
				   sizeof(Span));
	else
		link_queue(outbox.link, FRAME_BATCH, buffer->data, buffer->len);
	outbox.sealed = true;
	if (outbox.in_flight == NIL)
		outbox.heard_at = GetCurrentTimestamp();

	outer = MemoryContextSwitchTo(TopMemoryContext);
	outbox.in_flight =
		lappend(outbox.in_flight, memcpy(palloc(sizeof(Batch)), &outbox.filling, sizeof(Batch)));
	MemoryContextSwitchTo(outer);
	outbox.weight_in_flight += weight(&outbox.filling);
	outbox.filling.events = outbox.filling.bytes = 0;
	resetStringInfo(&outbox.messages);
}

/*
 * Hands over what has collected. Returns false if there is no room for more within that time, and
 * then nothing may be written to the sink until a later flush has succeeded.
 */
bool
outbox_flush_within(long timeout_ms)
{
	TimestampTz deadline = 0;

	if (!outbox.sealed)
		seal();
	exchange();
	while (outbox.sealed || outbox.weight_in_flight > outbox.limit)
	{
		TimestampTz now = GetCurrentTimestamp();

		if (deadline == 0)
			deadline = TimestampTzPlusMilliseconds(now, timeout_ms);
		if (now >= deadline)
			return false;
		link_wait(outbox.link, TimestampDifferenceMilliseconds(now, deadline));
		exchange();
	}
	return true;
}

void
outbox_flush(void)
{
	while (!outbox_flush_within(STALL_MS))
		outbox.hooks.stalled();
}

bool
outbox_is_full(void)
{
	return outbox.sink.buffer.len >= BATCH_BYTES ||
		   weight(&outbox.filling) >= outbox.limit / MIN_BATCHES_IN_FLIGHT;
}

void
outbox_flush_if_full(void)
{
	if (outbox_is_full())
		outbox_flush();
}

/* Returns once all is stored. Nothing can be added afterwards. */
void
outbox_finish(void)
{
	outbox.limit = 0;
	outbox_flush();
	seal();
}

uint64
outbox_receipt(void)
{
	return outbox.batches_stored + list_length(outbox.in_flight) + (outbox.filling.events > 0);
}

uint64
outbox_receipt_stored(void)
{
	return outbox.batches_stored;
}

void
outbox_count_row_event(void)
{
	outbox.reached.row_events++;
}

uint64
outbox_row_events(void)
{
	return outbox.reached.row_events;
}

bool
outbox_is_troubled(void)
{
	return outbox.troubled;
}

/* All before a worker's first event was delivered, so the lag is known even if nothing else is. */
static void
date_first_event(TimestampTz commit_time)
{
	Progress *progress = progress_lock(outbox.run);

	progress->complete_as_of = Max(progress->complete_as_of, commit_time);
	progress_unlock(progress);
	outbox.dated = true;
}

/* Every message of this change, and of all before it, is in the sink or held back. */
void
outbox_reach_change(const Transaction *transaction, uint64 ordinal)
{
	outbox.reached.checkpoint.commit_lsn = transaction->commit_lsn;
	outbox.reached.checkpoint.ordinal = ordinal;
	outbox_reach_time(transaction->commit_time);
	if (unlikely(!outbox.dated))
		date_first_event(transaction->commit_time);
	outbox_flush_if_full();
}

/* Decoding is done with the WAL up to here. It starts out behind the slot's confirmed position. */
void
outbox_reach_position(XLogRecPtr lsn)
{
	outbox.reached.checkpoint.lsn = Max(outbox.reached.checkpoint.lsn, lsn);
	if (lsn > outbox.reached.checkpoint.commit_lsn)
		outbox.reached.complete_row_events = outbox.reached.row_events;
}

/* Decoding is done with all that committed before this time. */
void
outbox_reach_time(TimestampTz time)
{
	outbox.reached.complete_as_of = Max(outbox.reached.complete_as_of, time);
}

/* For a worker that is ending, wherever it was: what is acknowledged now is not sent twice. */
void
outbox_drain(long timeout_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	long remaining = timeout_ms;

	if (outbox.link == NULL || outbox.link->pid == 0)
		return;
	if (!outbox.sealed)
		seal();
	exchange();
	while (outbox.in_flight != NIL && !outbox.troubled && remaining > 0)
	{
		link_wait(outbox.link, remaining);
		exchange();
		remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
	}
}
