/* Tells a worker when its run is over: a load that is done, or a limit that is reached. */
#include "postgres.h"

#include <limits.h>

#include "utils/timestamp.h"

#include "backfill/jobs.h"
#include "worker/limits.h"
#include "worker/notes.h"
#include "worker/outbox.h"
#include "worker/wal_wait.h"

static const Run *run;

/* Part of the transaction that commits here may have been delivered, so the rest must be. */
static XLogRecPtr partly_sent;

static bool is_load = false;
static uint64 event_limit = 0;
static TimestampTz deadline = DT_NOEND;

/* Once the deadline has passed: a position after all that committed in time. */
static XLogRecPtr end_of_time = InvalidXLogRecPtr;

void
limits_init(const Run *limited, Checkpoint start)
{
	run = limited;
	partly_sent = Max(start.commit_lsn, start.lsn - 1);
}

void
limits_configure(const Options *options)
{
	is_load = options->mode == MODE_LOAD;
	event_limit = options->event_limit;
	deadline =
		options->time_limit > 0 ? run->started_at + options->time_limit * USECS_PER_SEC : DT_NOEND;
	end_of_time = InvalidXLogRecPtr;
}

bool
limits_have_all_events(void)
{
	return event_limit > 0 && outbox_row_events() >= event_limit;
}

/* Time is that of the commits, so a worker that lags still sends all that was in time. */
bool
limits_exclude_commit(XLogRecPtr lsn, TimestampTz time)
{
	return time > deadline && lsn > partly_sent;
}

/* Milliseconds until limits_outcome() should be asked. */
long
limits_due_in(TimestampTz now)
{
	if (limits_have_all_events() || (is_load && !jobs_are_open()))
		return 0;
	return deadline == DT_NOEND ? LONG_MAX : TimestampDifferenceMilliseconds(now, deadline);
}

/* Call between two records. Returns OUTCOME_RETRY if the run goes on. */
Outcome
limits_outcome(XLogRecPtr position, TimestampTz now)
{
	if (position <= partly_sent)
		return OUTCOME_RETRY;
	if (is_load && !jobs_are_open())
		return OUTCOME_FINISHED;
	if (limits_have_all_events())
		return OUTCOME_EVENT_LIMIT;
	if (now >= deadline && XLogRecPtrIsInvalid(end_of_time))
		end_of_time = wal_mark(true);
	return now >= deadline && position >= end_of_time ? OUTCOME_TIME_LIMIT : OUTCOME_RETRY;
}

/* So that the count outlasts the server. While the controller is busy, a later count will do. */
void
limits_record_row_events(uint64 count)
{
	static uint64 recorded = 0;

	if (event_limit > 0 && count > recorded && (count >= event_limit || notes_await(run->id, 0)))
	{
		notes_post(run->id, note_of_row_events(count));
		recorded = count;
	}
}
