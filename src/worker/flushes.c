/* When a worker lets go of the rows that compaction holds. */
#include "postgres.h"

#include <limits.h>

#include "utils/timestamp.h"

#include "worker/flushes.h"
#include "worker/outbox.h"

static Compactor *compactor;
static const Held *held;
static const Options *options;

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

/* Call between two events. */
void
flushes_now(void)
{
	if (held->rows == 0)
		return;
	compactor_flush(compactor);
	outbox_mark();
	outbox_flush();
}

void
flushes_after_event(void)
{
	if (held->rows > 0 && (held->rows >= options->flush_rows ||
						   held->bytes >= options->flush_bytes || outbox_wants_held_rows(false)))
		flushes_now();
}

/* Call between transactions. Returns the milliseconds until one is due. */
long
flushes_if_due(TimestampTz now)
{
	long remaining = TimestampDifferenceMilliseconds(
		now, TimestampTzPlusMilliseconds(held->since, options->flush_interval));

	if (held->rows > 0 && remaining > 0 && !outbox_wants_held_rows(true))
		return remaining;
	flushes_now();
	return LONG_MAX;
}
