/*
 * A worker's messages on their way out, and the position up to which all have arrived.
 *
 * Messages collect in a batch, which takes along the checkpoint that decoding had reached. The
 * shipper acknowledges batches in order, and only then is the slot confirmed. Decoding waits while
 * too much is unacknowledged, be it in the middle of a transaction.
 *
 * Where the destination has transactions, only a batch that commits one moves the slot. Its
 * checkpoint must then account for exactly the messages so far.
 */
#include "postgres.h"

#include <unistd.h>

#include "utils/timestamp.h"

#include "format/json.h"
#include "worker/commit_rule.h"
#include "worker/in_flight.h"
#include "worker/outbox.h"
#include "worker/progress.h"
#include "worker/ring.h"
#include "compat.h"

/* Each costs the shipper a wakeup and a copy of the schemas, yet should stay in the cache. */
#define BATCH_BYTES (512 * 1024)

/* So that several batches are under way at once, however small the limit. */
#define MIN_BATCHES_IN_FLIGHT 8

#define STALL_MS 1000

/* The longest that a commit waits for the batch before it. */
#define REST_MS 10

/* A shipper that has work speaks every few seconds, even if only to say that it is waiting. */
#define SILENCE_MS 30000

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
	Mark reached;  /* by decoding; ahead of the batch while rows are held back */
	bool unmarked; /* there are messages that the batch's mark does not account for */
	const int64 *held_rows;
	bool sealed; /* the sink's buffer is being written to the link */

	/* For a destination with transactions. */
	Checkpoint in_destination;
	bool awaits_checkpoint;
	CommitRule commits;
	Held unflushed;

	bool troubled;
	TimestampTz sent_at;
	TimestampTz heard_at; /* from the shipper, or when it was last given work to begin with */
	bool dated;
} outbox;

static void
add_message(Sink *sink, const Message *message)
{
	if (!outbox.hooks.admits(sink, message))
		return;
	put_bytes(&outbox.messages, message, sizeof(Message));
	outbox.unmarked = true;
	outbox.filling.tally.events++;
	outbox.filling.tally.bytes += message_size(message);
	outbox.unflushed.bytes += (int64) message_size(message);
	if (unlikely(outbox.unflushed.rows++ == 0))
		outbox.unflushed.since = GetCurrentTimestamp();
}

Sink *
outbox_open(Checkpoint start)
{
	outbox.reached =
		(Mark){.checkpoint = start, .row_events = progress_read(outbox.run).row_events};
	outbox.filling.mark = outbox.reached;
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
confirm(const Mark *mark, Tally tally)
{
	receipts_take(outbox.run, mark, tally, !outbox.troubled);
	outbox.hooks.stored(mark);
}

static void
take_acknowledgement(const Frame *frame)
{
	Batch stored;
	uint32 count;
	int commits;

	frame_copy(frame, &count, sizeof(count));
	stored = in_flight_take(count, &commits);
	outbox.commits.commits_in_flight -= commits;
	ring_free_before(&outbox.ring, in_flight_oldest_in_ring());
	if (commits > 0)
		confirm(&stored.mark, stored.tally);
}

static void
take_trouble(const Frame *frame)
{
	char *message = frame_text(frame, "message");

	if (message && !outbox.troubled)
		ereport(WARNING, errmsg("delivery is held up: %s", message));
	else if (!message && outbox.troubled)
		ereport(LOG, errmsg("delivery is no longer held up"));
	outbox.troubled = message != NULL;

	progress_report(outbox.run, message);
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
		else if (frame.type == FRAME_LACKS)
			outbox.hooks.copy_lost((Oid) frame_number(&frame, "captured_as"),
								   frame_find_pair(frame.payload, frame.length, "backfills") !=
									   NULL);
		else if (frame.type == FRAME_CHECKPOINT)
		{
			frame_copy(&frame, &outbox.in_destination, sizeof(Checkpoint));
			outbox.awaits_checkpoint = false;
		}
		else
			elog(ERROR, "unexpected frame of type %d from the shipper", frame.type);
	}
	if ((!in_flight_is_empty() || outbox.awaits_checkpoint) &&
		TimestampDifferenceExceeds(outbox.heard_at, GetCurrentTimestamp(), SILENCE_MS))
	{
		link_stop(outbox.link);
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("the shipper has not answered for %d seconds", SILENCE_MS / 1000));
	}
}

static void
await_shipper(long timeout_ms)
{
	link_wait(outbox.link, timeout_ms, WAIT_EVENT("Destination"));
	exchange();
}

/* Returns the checkpoint that the destination holds. */
Checkpoint
outbox_connect(RunId run, Link *link, const Pipeline *pipeline, OutboxHooks hooks)
{
	int ring = ring_create(&outbox.ring);
	Progress *progress;

	outbox.run = run;
	outbox.link = link;
	outbox.hooks = hooks;
	outbox.commits.on_request = pipeline->destination.kind != TO_TOPICS;
	link_start(link, pipeline, ring);
	close(ring);
	progress = progress_lock(run);
	progress->shipper_pid = link->pid;
	progress_unlock(progress);

	outbox.awaits_checkpoint = link->abilities.has_transactions;
	outbox.heard_at = GetCurrentTimestamp();
	if (outbox.awaits_checkpoint)
		link_queue(link, FRAME_TAKE_OVER, "", 0);
	while (outbox.awaits_checkpoint)
	{
		link_write(link);
		await_shipper(STALL_MS);
		if (outbox.troubled)
			hooks.stalled();
	}
	return outbox.in_destination;
}

static bool
commit_is_due(void)
{
	return !outbox.unmarked && commit_rule_allows(&outbox.commits, &outbox.filling.mark.checkpoint);
}

static void
send_batch(BatchEnding ending)
{
	StringInfo buffer = &outbox.sink.buffer;
	Batch *batch = &outbox.filling;
	BatchTrailer trailer = {batch->mark.checkpoint, batch->tally.events, ending};

	while (buffer->len % MAXIMUM_ALIGNOF != 0)
		put_char(buffer, '\0');
	put_buffer(buffer, &outbox.messages);
	put_bytes(buffer, &trailer, sizeof(trailer));
	batch->in_ring = ring_put(&outbox.ring, buffer->data, buffer->len, outbox.limit);
	if (batch->in_ring.length > 0)
		link_queue(outbox.link, FRAME_BATCH_IN_RING, (char *) &batch->in_ring, sizeof(Span));
	else
		link_queue(outbox.link, FRAME_BATCH, buffer->data, buffer->len);
	outbox.sealed = true;
	outbox.sent_at = GetCurrentTimestamp();
	if (in_flight_is_empty())
		outbox.heard_at = outbox.sent_at;

	if (ending == BATCH_COMMITS || ending == BATCH_ABORTS)
		commit_rule_see_end(&outbox.commits);
	batch->counts = ending == BATCH_COMMITS || !outbox.link->abilities.has_transactions;
	outbox.commits.commits_in_flight += batch->counts;
	in_flight_add(batch);
	batch->tally = (Tally){0};
	resetStringInfo(&outbox.messages);
}

/* With nothing to send, the position is as safe as the last batch that was sent. */
static void
pass_position(void)
{
	/* It may hold messages that were not admitted. */
	sink_empty(&outbox.sink);
	if (commit_rule_is_open(&outbox.commits))
		return;
	if (in_flight_is_empty())
		confirm(&outbox.filling.mark, (Tally){0});
	else
		in_flight_move_last_mark(&outbox.filling.mark);
}

static void
seal(void)
{
	bool has_messages = outbox.filling.tally.events > 0;

	commit_rule_see_batch(&outbox.commits, has_messages && outbox.link->abilities.has_transactions);
	if (commit_is_due())
		send_batch(BATCH_COMMITS);
	else if (has_messages)
		send_batch(BATCH_GOES_ON);
	else
		pass_position();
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
	while (outbox.sealed || in_flight_weight() > outbox.limit)
	{
		TimestampTz now = GetCurrentTimestamp();

		if (deadline == 0)
			deadline = TimestampTzPlusMilliseconds(now, timeout_ms);
		if (now >= deadline)
			return false;
		await_shipper(TimestampDifferenceMilliseconds(now, deadline));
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
		   batch_weight(&outbox.filling) >= outbox.limit / MIN_BATCHES_IN_FLIGHT;
}

void
outbox_flush_if_full(void)
{
	if (outbox_is_full())
		outbox_flush();
}

/* For a worker that has nothing else to do: what can be committed is. */
void
outbox_flush_all(void)
{
	outbox.commits.in_a_hurry = true;
	do
		outbox_flush();
	while (commit_is_due());
	outbox.commits.in_a_hurry = false;
}

/*
 * For a worker that has caught up: waits for what it has just sent, and returns whether it did. So
 * a busy server's commits are taken several at a time, and none of them has to wake the worker.
 */
bool
outbox_rest(void)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(outbox.sent_at, REST_MS);
	bool rested = false;
	long remaining;

	for (; !in_flight_is_empty() &&
		   (remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)) > 0;
		 rested = true)
		await_shipper(remaining);
	return rested;
}

/* The messages since the last flush ended. */
Held
outbox_unflushed(void)
{
	return outbox.unflushed;
}

/* For a destination with tables or files. Call it between two events, with no rows held. */
void
outbox_end_flush(BatchEnding ending)
{
	outbox_mark();
	outbox_flush();
	outbox.unflushed = (Held){0};
	send_batch(ending);
	outbox_flush();
}

/* Returns once all is stored. Nothing can be added afterwards. */
void
outbox_finish(void)
{
	outbox.limit = 0;
	outbox_mark();
	outbox_flush_all();
	seal();
}

/* Is a transaction in the destination waiting only for the rows that are held back? */
bool
outbox_wants_held_rows(bool between_transactions)
{
	return commit_rule_is_overdue(&outbox.commits, between_transactions);
}

int
outbox_commits_in_flight(void)
{
	return outbox.commits.commits_in_flight;
}

void
outbox_count_dead_letter(void)
{
	outbox.filling.tally.dead_letters++;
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

/* Call only where the messages so far are those of all that has been reached, and no more. */
void
outbox_mark(void)
{
	if (*outbox.held_rows > 0)
		return;
	outbox.filling.mark = outbox.reached;
	outbox.unmarked = false;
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
	outbox_mark();
	if (unlikely(commit_rule_is_overdue(&outbox.commits, true)) && commit_is_due())
		outbox_flush();
}

/* So are the backfills with the chunks that they read here. */
void
outbox_reach_chunks(XLogRecPtr lsn)
{
	outbox.reached.checkpoint.chunk_lsn = lsn;
	outbox_reach_position(lsn);
}

/* Decoding is done with all that committed before this time. */
void
outbox_reach_time(TimestampTz time)
{
	outbox.reached.complete_as_of = Max(outbox.reached.complete_as_of, time);
	outbox_mark();
}

/* For a worker that is ending, wherever it was: what is acknowledged now is not sent twice. */
void
outbox_drain(long timeout_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	long remaining = timeout_ms;

	if (outbox.link->pid == 0)
		return;
	outbox.commits.in_a_hurry = true;
	if (!outbox.sealed)
		seal();
	while ((!in_flight_is_empty() || commit_rule_is_open(&outbox.commits)) && !outbox.troubled &&
		   remaining > 0)
	{
		if (in_flight_is_empty())
			send_batch(commit_is_due() ? BATCH_COMMITS : BATCH_ABORTS);
		link_write(outbox.link);
		await_shipper(remaining);
		remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
	}
}
