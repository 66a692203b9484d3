/* Runs maintenance on a schedule, in a shipper of its own so that it holds no delivery up. */
#include "postgres.h"

#include <limits.h>

#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "worker/maintenance.h"
#include "worker/notes.h"

#define LOOK_MS 250

/* So that a worker which is often restarted still gets to it. */
#define FIRST_AFTER_MS 60000

static Link maintainer;
static MemoryContext memory;

/* Of the end of the last run, or of the last look at one that is under way. */
static TimestampTz attended_at = 0;
static bool is_first = true;

static void
stop(int code, Datum arg)
{
	link_stop(&maintainer);
}

/* Returns false once the run is over. */
static bool
advance(RunId run, const Pipeline *pipeline)
{
	static const char request[] = "task\0scheduled";
	Frame frame;

	if (maintainer.pid == 0)
	{
		link_start(&maintainer, pipeline, -1);
		link_queue(&maintainer, FRAME_UPKEEP, request, sizeof(request));
	}
	link_write(&maintainer);
	while (link_read(&maintainer, &frame))
		if (frame.type == FRAME_REPLY && frame.length == 0)
			return false;
		else if (frame.type == FRAME_REPLY)
			notes_post(run,
					   note_of_maintenance(frame_text(&frame, "item"), frame_text(&frame, "detail"),
										   frame_text(&frame, "fix")));
	return true;
}

/* The link raises its errors with nothing held that would have to be released. */
static bool
advance_or_report(RunId run, const Pipeline *pipeline)
{
	volatile bool goes_on = false;

	PG_TRY();
	{
		goes_on = advance(run, pipeline);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_CONNECTION_FAILURE)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		ereport(WARNING, errmsg("maintenance has failed: %s", error->message));
		notes_post(run, note_of_maintenance(NULL, "{}", error->message));
	}
	PG_END_TRY();
	return goes_on;
}

static long
due_in(const Options *options, TimestampTz now)
{
	int pause = maintainer.pid != 0 ? LOOK_MS
				: is_first			? Min(options->maintenance_interval, FIRST_AFTER_MS)
									: options->maintenance_interval;

	return pause == 0 ? LONG_MAX
					  : TimestampDifferenceMilliseconds(
							now, TimestampTzPlusMilliseconds(attended_at, pause));
}

long
maintenance_attend(RunId run, const Pipeline *pipeline, TimestampTz now)
{
	MemoryContext outer;

	if (pipeline->destination.kind != TO_TABLES_IN_LAKE)
		return LONG_MAX;
	if (memory == NULL)
	{
		memory = AllocSetContextCreate(TopMemoryContext, "cdc_decoder maintenance",
									   ALLOCSET_SMALL_SIZES);
		attended_at = now;
		on_proc_exit(stop, 0);
	}
	if (due_in(pipeline->options, now) > 0)
		return due_in(pipeline->options, now);

	outer = MemoryContextSwitchTo(memory);
	if (!advance_or_report(run, pipeline))
	{
		link_stop(&maintainer);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(outer);
	attended_at = now;
	is_first = false;
	return due_in(pipeline->options, now);
}
