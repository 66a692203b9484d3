/*
 * Gives backfills their turns in a worker's stream, and has their progress recorded.
 *
 * A turn is one short transaction. It is never kept open for the destination's sake: when that has
 * no room, the turn ends, and with it the snapshot and the locks.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backfill/chunk.h"
#include "backfill/vantage.h"
#include "capture/visit.h"
#include "worker/limits.h"
#include "worker/notes.h"
#include "worker/outbox.h"
#include "worker/turns.h"
#include "worker/wal_wait.h"
#include "worker/flushes.h"

/* About the longest that a change, or someone who wants an exclusive lock, waits for a turn. */
#define TURN_MS 100
#define ROWS_PER_LOOK_AT_CLOCK 256

#define LOCKED_RETRY_MS 200
#define NO_SNAPSHOT_RETRY_MS 1000

/* The snapshot is held while the stream catches up, so that must not take long. */
#define MAX_LAG_BYTES (16 * 1024 * 1024)

static RunId run_id;
static Compactor *compactor;
static void (*decode_next_record)(void);

static Reader reader;
static Source source;
static Transaction transaction = {.is_read = true};
static uint64 turns = 0;
static TimestampTz turn_ends_at;
static TimestampTz not_before = 0;
static XLogRecPtr stored_chunk_lsn;
static bool notes_come_first;
static bool is_awaited; /* a backfill cannot go on until this turn is stored */

static const Options *
options(void)
{
	return plugin_configuration(reader.context)->options;
}

static XLogRecPtr
position(void)
{
	return reader.context->reader->EndRecPtr;
}

static Turn
this_turn(TimestampTz now)
{
	return (Turn){turns, now, position(), stored_chunk_lsn, options()->backfill_tables};
}

static bool
has_time_and_room(void)
{
	long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), turn_ends_at);

	return remaining > 0 && !flushes_is_full() &&
		   (!outbox_is_full() || outbox_flush_within(remaining));
}

static bool
go_on(bool sent)
{
	if (sent)
		outbox_count_row_event();
	if (limits_have_all_events())
		return false;
	return (!outbox_is_full() && !flushes_is_full() &&
			reader.rows_left % ROWS_PER_LOOK_AT_CLOCK != 0) ||
		   has_time_and_room();
}

void
turns_init(LogicalDecodingContext *context, const CaptureHost *host, void (*decode_record)(void))
{
	compactor = host->compactor;
	decode_next_record = decode_record;
	source_init(&source, plugin_configuration(context)->database_name);
	reader = (Reader){
		.context = context, .outlet = {&source, host->sink, NULL, host->guard}, .go_on = go_on};
	if (options_make_rows(options()))
		reader.outlet.compactor = compactor;
}

uint64
turns_taken(void)
{
	return turns;
}

/* Milliseconds; LONG_MAX if it is not a matter of time. */
long
turns_due_in(TimestampTz now)
{
	Turn turn = this_turn(now);

	if (!jobs_are_open() || GetFlushRecPtr(NULL) > position() + MAX_LAG_BYTES)
		return LONG_MAX;
	return Max(jobs_due_in(&turn), TimestampDifferenceMilliseconds(now, not_before));
}

/*
 * Where each chunk ends is noted as it is read, and becomes its backfill's progress once a
 * checkpoint shows that it is stored. So a destination holds no key. Call this before the backfills
 * are loaded.
 */
void
turns_resume(RunId run, const Checkpoint *start, bool exactly)
{
	run_id = run;
	stored_chunk_lsn = start->chunk_lsn;
	notes_come_first = exactly;
	notes_post(run, note_of_checkpoint(start, true));
	notes_settle(run);
}

/* Call whenever the destination has stored more. */
void
turns_see_stored(const Checkpoint *stored)
{
	if (stored->chunk_lsn > stored_chunk_lsn)
		notes_post(run_id, note_of_checkpoint(stored, false));
	stored_chunk_lsn = stored->chunk_lsn;
}

static void
serve(Job *job, TimestampTz began)
{
	char *problem;
	ChunkEnd end = chunk_send(&reader, job, &problem);
	TimestampTz now = GetCurrentTimestamp();
	bool is_news = end != CHUNK_OBSTRUCTED || !job->obstructed;

	job->backfill.milliseconds +=
		TimestampDifferenceMilliseconds(job->read_at != 0 ? job->read_at : began, now);
	job->read_at = now;
	job->last_turn = turns;
	job->obstructed = end == CHUNK_OBSTRUCTED;
	if (end == CHUNK_OBSTRUCTED)
		job->not_before = TimestampTzPlusMilliseconds(now, LOCKED_RETRY_MS);
	else if (end != CHUNK_READ)
		jobs_end(job, end == CHUNK_LAST			   ? JOB_FINISHED
					  : end == CHUNK_BAD_CONDITION ? JOB_FAILED
												   : JOB_CANCELLED);
	is_awaited |= job->state != JOB_RUNNING || job_is_all_read(job);
	if (end == CHUNK_TABLE_HELD)
		notes_post(run_id, note_of_gap(&(Gap){
							   .kind = GAP_HELD, .table = job->backfill.table, .at = position()}));
	if (is_news)
	{
		job->chunk_lsn = position();
		notes_post(run_id, note_of_chunk(job, problem, options()->report_interval));
	}
}

/* Ids sort after those of all that ends here, and before those of a commit that begins here. */
static void
begin_events(TimestampTz now)
{
	reader.ordinal = 1;
	transaction.commit_lsn = position() - 1;
	transaction.commit_time = now;
	source_begin(&source, &transaction, false);
}

static void
serve_all(TimestampTz began)
{
	int rate = options()->backfill_rate;
	int64 allowed = rate > 0 ? Max((int64) rate * TURN_MS / 1000, 1) : PG_INT64_MAX;
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	int64 rows = 0;

	begin_events(GetCurrentTimestamp());
	turn_ends_at = TimestampTzPlusMilliseconds(transaction.commit_time, TURN_MS);
	reader.rows_left = allowed;
	while (reader.rows_left > 0 && !limits_have_all_events() && has_time_and_room())
	{
		Turn turn = this_turn(GetCurrentTimestamp());
		Job *job = jobs_next(&turn);

		if (job == NULL)
			break;
		rows -= job->backfill.rows_done;
		serve(job, turn.now);
		rows += job->backfill.rows_done;
	}
	if (rate > 0)
		not_before = began + rows * USECS_PER_SEC / rate;
	MemoryContextSwitchTo(outer);
}

/* Call between two records. It decodes some itself. */
void
turns_take(void)
{
	TimestampTz began;
	XLogRecPtr end;

	outbox_flush();
	began = GetCurrentTimestamp();
	vantage_begin();

	/* Each turn has a position of its own, by which its events and chunks are known. */
	end = wal_mark(false);
	while (position() < end)
		decode_next_record();
	turns++;
	is_awaited = false;

	visit_begin(reader.context);
	AcceptInvalidationMessages();
	plugin_refresh(reader.context, NULL);
	visit_end();

	/* What is held back is older than what we are about to read. */
	compactor_flush(compactor);
	outbox_reach_time(began);

	reader.snapshot = vantage_snapshot();
	if (reader.snapshot)
		serve_all(began);
	else
		not_before = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), NO_SNAPSHOT_RETRY_MS);
	vantage_end();

	if (notes_come_first)
		notes_settle(run_id);
	outbox_reach_chunks(position());
	outbox_flush();
	flushes_after_turn(is_awaited);
}
