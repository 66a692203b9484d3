/*
 * When a worker lets go of the rows that compaction holds.
 *
 * For a destination with tables, all rows are held, and each flush is a transaction there, or a
 * step toward one. So it waits for the source's commit, unless that would take too much memory.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "worker/flushes.h"
#include "worker/outbox.h"

/* Times flush_bytes. */
#define SPLIT_FACTOR 2

/* Of a table, by the numbers of its columns. */
typedef struct Outline
{
	Oid relid;
	Bitmapset *key;
	List *types;
} Outline;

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

static void
flush(bool may_be_a_step)
{
	bool is_step = may_be_a_step && steps + 1 < options->merge_steps;

	if (steps == 0)
		steps_since = held->rows > 0 ? held->since : GetCurrentTimestamp();
	if (held->rows > 0)
	{
		compactor_flush(compactor);
		outbox_mark();
		outbox_flush();
	}
	if (!options_land_in_tables(options) || (outbox_unflushed_bytes() == 0 && steps == 0))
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
	return held->rows >= options->flush_rows || held->bytes >= options->flush_bytes;
}

void
flushes_after_event(void)
{
	if (options_land_in_tables(options)
			? held->bytes + outbox_unflushed_bytes() >= (int64) SPLIT_FACTOR * options->flush_bytes
			: held->rows > 0 && (flushes_is_full() || outbox_wants_held_rows(false)))
		flush(true);
}

/* What has gone out unasked, as for a truncate or a change of a table, is not kept waiting. */
void
flushes_after_commit(void)
{
	if (options_land_in_tables(options) && (flushes_is_full() || outbox_unflushed_bytes() > 0))
		flush(outbox_unflushed_bytes() == 0);
}

/* Takes the shape's, and returns whether its key or the type of a column is another. */
static bool
redraw(Outline *outline, const Shape *shape)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
	Bitmapset *key = NULL;
	bool differs;

	for (int k = 0; k < shape->nkeys; k++)
		key = bms_add_member(key, shape->columns[shape->keys[k]].attnum);
	differs = outline->types != NIL && !bms_equal(key, outline->key);
	bms_free(outline->key);
	outline->key = key;

	for (const Column *column = shape->columns; column < shape->columns + shape->ncolumns; column++)
	{
		Oid *type;

		while (list_length(outline->types) <= column->attnum)
			outline->types = lappend_oid(outline->types, InvalidOid);
		type = &lfirst_oid(list_nth_cell(outline->types, column->attnum));
		differs |= OidIsValid(*type) && *type != column->type;
		*type = column->type;
	}
	MemoryContextSwitchTo(outer);
	return differs;
}

/*
 * A flush changes its tables before it writes any row. The rows so far may be what makes a new key
 * possible, and may not suit a new type, so they are committed first.
 */
void
flushes_meet_plan(const TablePlan *plan)
{
	static HTAB *outlines;
	Outline *outline;
	bool found;

	if (!plan->makes_rows)
		return;
	if (outlines == NULL)
		outlines = hash_create("cdc_decoder outlines", 64,
							   &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Outline)},
							   HASH_ELEM | HASH_BLOBS);
	outline = hash_search(outlines, &plan->shape->relid, HASH_ENTER, &found);
	if (!found)
		*outline = (Outline){.relid = plan->shape->relid};
	/* Rows under an earlier plan are no longer held, since that has been freed. */
	if (redraw(outline, plan->shape) && (outbox_unflushed_bytes() > 0 || steps > 0))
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
	long of_rows = held->rows > 0 ? remaining(now, held->since, options->flush_interval) : LONG_MAX;
	long of_steps = steps > 0 ? remaining(now, steps_since,
										  (int64) options->merge_steps * options->flush_interval)
							  : LONG_MAX;

	if (of_rows > 0 && of_steps > 0 && !(held->rows > 0 && outbox_wants_held_rows(true)))
		return Min(of_rows, of_steps);
	flush(of_steps > 0);
	return flushes_if_due(now);
}
