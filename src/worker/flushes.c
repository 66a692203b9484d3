/*
 * When a worker lets go of the rows that compaction holds.
 *
 * For a destination with tables, all rows are held, and each flush is a transaction there, or a
 * step toward one. So it waits for the source's commit, unless that would take too much memory.
 * A destination of files is sent messages at once, and a flush ends its files.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/timestamp.h"

#include "worker/flushes.h"
#include "worker/outbox.h"
#include "worker/outlines.h"

/* Times flush_bytes. */
#define SPLIT_FACTOR 2

/* With so many under way, time alone brings no flush, or small ones would pile up. */
#define MOST_WAITING 2
#define LOOK_AGAIN_MS 50

static Compactor *compactor;
static const Held *held;
static const Options *options;

/* Those that are staged in the destination. */
static int steps = 0;
static TimestampTz steps_since;

/* Needs an open outbox. */
Compactor *
flushes_init(Sink *sink, const char *database_name)
{
	compactor = compactor_create(sink, database_name, outbox_flush_if_full);
	held = compactor_held(compactor);
	outbox_hold_back_while(&held->rows);
	return compactor;
}

void
flushes_configure(const Options *given)
{
	options = given;
}

/* Since the last flush ended. */
static bool
has_sent(void)
{
	return options->destination_kind != TO_TOPICS && outbox_unflushed().rows > 0;
}

/* What the flush rules are about. */
static Held
pending(void)
{
	Held sent = options_make_files(options) ? outbox_unflushed() : (Held){0};

	return (Held){.rows = held->rows + sent.rows,
				  .bytes = held->bytes + sent.bytes,
				  .since = sent.rows > 0 ? sent.since : held->since};
}

static void
flush(bool may_be_a_step)
{
	bool is_step = may_be_a_step && steps + 1 < options->merge_steps;

	if (steps == 0)
		steps_since = pending().rows > 0 ? pending().since : GetCurrentTimestamp();
	if (held->rows > 0)
	{
		compactor_flush(compactor);
		outbox_mark();
		outbox_flush();
	}
	if (!has_sent() && steps == 0)
		return;
	steps = is_step ? steps + 1 : 0;
	outbox_end_flush(is_step ? BATCH_STEPS : BATCH_COMMITS);
}

/* Call between two events. */
void
flushes_now(void)
{
	flush(false);
}

bool
flushes_is_full(void)
{
	Held sum = pending();

	return sum.rows >= options->flush_rows || sum.bytes >= options->flush_bytes;
}

void
flushes_after_event(void)
{
	if (options_land_in_tables(options)
			? held->bytes + outbox_unflushed().bytes >= (int64) SPLIT_FACTOR * options->flush_bytes
			: flushes_is_full() || (held->rows > 0 && outbox_wants_held_rows(false)))
		flush(true);
}

/*
 * A database is not kept waiting for what has gone out unasked, as for a truncate or a change
 * of a table.
 */
void
flushes_after_commit(void)
{
	if (has_sent() && !options_make_files(options))
		flush(false);
	else if (options_land_in_tables(options) && flushes_is_full())
		flush(true);
}

/* After a backfill's turn. "is_awaited" if one cannot go on until its rows are stored. */
void
flushes_after_turn(bool is_awaited)
{
	if (is_awaited || !options_make_files(options))
		flush(false);
	else if (flushes_is_full())
		flush(true);
}

/*
 * A flush changes its tables before it writes any row. The rows so far may be what makes a new key
 * possible, and may not suit a new type, so they are committed first.
 */
void
flushes_meet_plan(const TablePlan *plan)
{
	/* Rows under an earlier plan are no longer held, since that has been freed. */
	if (plan->makes_rows && options_land_in_tables(options) && outline_has_changed(plan->shape) &&
		(has_sent() || steps > 0))
		flushes_now();
}

static long
remaining(TimestampTz now, TimestampTz since, int64 milliseconds)
{
	return TimestampDifferenceMilliseconds(now, TimestampTzPlusMilliseconds(since, milliseconds));
}

/* Call between transactions. Returns the milliseconds until one is due. */
long
flushes_if_due(TimestampTz now)
{
	long of_rows =
		pending().rows > 0 ? remaining(now, pending().since, options->flush_interval) : LONG_MAX;
	long of_steps = steps > 0 ? remaining(now, steps_since,
										  (int64) options->merge_steps * options->flush_interval)
							  : LONG_MAX;

	if (of_rows > 0 && of_steps > 0 && !(held->rows > 0 && outbox_wants_held_rows(true)))
		return Min(of_rows, of_steps);
	if (options->destination_kind != TO_TOPICS && outbox_commits_in_flight() >= MOST_WAITING)
		return LOOK_AGAIN_MS;
	flush(of_steps > 0);
	return flushes_if_due(now);
}
