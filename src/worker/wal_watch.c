/*
 * Keeps the slots of runs from filling the disk.
 *
 * The launcher does this, since it is there also for paused and failed pipelines, and needs neither
 * a free worker slot nor a connection to their database.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/statvfs.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogarchive.h"
#include "postmaster/bgwriter.h"
#include "storage/standby.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "worker/process.h"
#include "worker/progress.h"
#include "worker/slot.h"
#include "worker/wal_watch.h"

#define MEGABYTE INT64CONST(1048576)

/* The disk is about to fill when no more than the greatest of these is free. */
#define RESERVE_PERCENT 5
#define MAX_PERCENT_RESERVE (2048 * MEGABYTE)
#define RESERVE_SEGMENTS 4
#define RESERVE_SECONDS 10

#define WARN_AT_PERCENT 75
#define REPEAT_WARNING_MS 60000
#define GRACE_MS 60000

/* For the checkpoint that frees what a slot has released. */
#define RELEASE_MS 30000

#define DROP_ATTEMPTS 30
#define DROP_RETRY_MS 100

typedef struct Volume
{
	XLogRecPtr end;
	XLogRecPtr kept_anyway; /* from here on */
	int64 free;
	int64 reserve;
} Volume;

static TimestampTz looked_at = 0;
static TimestampTz released_at = 0;
static int64 released;

static char *
pretty(int64 bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
}

static Volume
look_at_volume(List *slots, TimestampTz now)
{
	static XLogRecPtr last_end = InvalidXLogRecPtr;
	Volume volume = {.end = GetXLogInsertRecPtr(), .free = PG_INT64_MAX};
	int64 written = last_end ? (int64) (volume.end - last_end) : 0;
	struct statvfs disk;
	ListCell *cell;

	volume.kept_anyway =
		Min(GetRedoRecPtr(), volume.end - Min(volume.end, (uint64) wal_keep_size_mb * MEGABYTE));
	foreach (cell, slots)
	{
		const RunSlot *slot = lfirst(cell);

		if (slot->run == 0 && !slot->invalidated && !XLogRecPtrIsInvalid(slot->restart_lsn))
			volume.kept_anyway = Min(volume.kept_anyway, slot->restart_lsn);
	}

	if (statvfs(XLOGDIR, &disk) == 0 && disk.f_blocks > 0)
	{
		volume.free = (int64) (disk.f_bavail * disk.f_frsize);
		volume.reserve = Min((int64) (disk.f_blocks * disk.f_frsize) / 100 * RESERVE_PERCENT,
							 MAX_PERCENT_RESERVE);
		volume.reserve = Max(volume.reserve, (int64) RESERVE_SEGMENTS * wal_segment_size);
		volume.reserve =
			Max(volume.reserve, written * RESERVE_SECONDS * 1000 /
									Max(TimestampDifferenceMilliseconds(looked_at, now), 1));
	}
	last_end = volume.end;
	return volume;
}

/* How much WAL is on disk only because of our slots, from this one on. */
static int64
releasable(const RunSlot *slot, const Volume *volume)
{
	int64 bytes = (int64) (volume->kept_anyway - slot->restart_lsn);
	char file[MAXFNAMELEN];

	if (bytes < 2 * (int64) wal_segment_size)
		return 0;
	XLogFileName(file, GetWALInsertionTimeLine(), slot->restart_lsn / wal_segment_size,
				 wal_segment_size);
	return XLogArchivingActive() && XLogArchiveIsReady(file) ? 0 : bytes;
}

static bool
is_near(int64 retained, int64 limit)
{
	return limit > 0 && retained >= limit / 100 * WARN_AT_PERCENT;
}

/* Returns a warning, or NULL. */
static char *
judge(const RunSlot *slot, const Volume *volume, const Progress *seen, TimestampTz now,
	  bool *must_go)
{
	int64 budget = (int64) seen->wal_budget;
	int64 retained = (int64) (volume->end - slot->restart_lsn);
	int64 ours = releasable(slot, volume);
	bool room_is_coming =
		!TimestampDifferenceExceeds(released_at, now, RELEASE_MS) && ours < released / 2;

	/* A slot moves on only at such a record, which the server writes every 15 seconds. */
	if (budget > 0 && retained > budget / 4 && slot->active_pid != 0)
		LogStandbySnapshot();

	/* We are the cause if giving up would at least double what is free. */
	*must_go =
		volume->free <= volume->reserve && ours > 0 && ours >= volume->free && !room_is_coming;
	if (*must_go ||
		(ours > 0 && ours >= volume->free - volume->reserve && (budget == 0 || retained <= budget)))
		return psprintf("The slot retains %s of WAL, and its disk has only %s free.",
						pretty(retained), pretty(volume->free));
	/* What a pipeline has delivered is retained a little longer, and that passes by itself. */
	*must_go = budget > 0 && retained > budget &&
			   (slot->active_pid == 0 || (int64) (volume->end - slot->confirmed_lsn) > budget ||
				TimestampDifferenceExceeds(seen->warning_since, now, GRACE_MS));
	if (is_near(retained, budget))
		return psprintf("The slot retains %s of WAL, and max_retained_wal is %s.", pretty(retained),
						pretty(budget));
	if (is_near(retained, max_slot_wal_keep_size_mb * MEGABYTE))
		return psprintf("The slot retains %s of WAL, and max_slot_wal_keep_size is %s.",
						pretty(retained), pretty(max_slot_wal_keep_size_mb * MEGABYTE));
	return NULL;
}

/* If its worker does not leave in time, the next look tries again. */
static void
drop(const RunSlot *slot)
{
	if (slot->active_pid != 0)
		kill(slot->active_pid, SIGTERM);
	for (int i = 0; i < DROP_ATTEMPTS && !slot_drop_if_idle(slot->name); i++)
		process_sleep(DROP_RETRY_MS);
	RequestCheckpoint(CHECKPOINT_IMMEDIATE | CHECKPOINT_FORCE);
}

/* Returns false if the slot is given up, which never happens without an earlier warning. */
static bool
watch_slot(const RunSlot *slot, const Volume *volume, TimestampTz now)
{
	Progress seen = progress_read(slot->run);
	bool must_go = false;
	char *warning = seen.slot_given_up ? NULL : judge(slot, volume, &seen, now, &must_go);

	must_go &= seen.wal_warning[0] != '\0';
	if (!seen.slot_given_up && (warning || seen.wal_warning[0]))
	{
		bool is_due =
			warning && (!seen.wal_warning[0] ||
						TimestampDifferenceExceeds(seen.warned_at, now, REPEAT_WARNING_MS));
		Progress *progress = progress_lock(slot->run);

		progress->database = slot->database;
		strlcpy(progress->wal_warning, warning ? warning : "", sizeof(progress->wal_warning));
		progress->warning_since = seen.wal_warning[0] ? seen.warning_since : now;
		progress->warned_at = is_due ? now : seen.warned_at;
		progress->slot_given_up = must_go;
		progress_unlock(progress);
		if (must_go || is_due)
			ereport(WARNING,
					errmsg(must_go ? "giving up replication slot \"%s\", whose changes are lost"
								   : "replication slot \"%s\" may soon be lost",
						   slot->name),
					errdetail_internal("%s", warning));
	}
	if (must_go)
	{
		released = releasable(slot, volume);
		released_at = now;
	}
	if (must_go || seen.slot_given_up)
		drop(slot);
	return !must_go && !seen.slot_given_up;
}

static int
compare_ages(const ListCell *a, const ListCell *b)
{
	XLogRecPtr left = ((RunSlot *) lfirst(a))->restart_lsn;
	XLogRecPtr right = ((RunSlot *) lfirst(b))->restart_lsn;

	return (left > right) - (left < right);
}

static bool
has_run(List *slots, RunId run)
{
	ListCell *cell;

	foreach (cell, slots)
		if (((RunSlot *) lfirst(cell))->run == run)
			return true;
	return false;
}

/* It does nothing if it is called too soon. The result is good until the next call. */
List *
wal_watch(void)
{
	static MemoryContext last_memory = NULL;
	static List *last_sound = NIL;
	TimestampTz now = GetCurrentTimestamp();
	MemoryContext outer;
	List *slots;
	List *sound = NIL;
	List *databases = NIL;
	Volume volume;
	ListCell *cell;

	if (now >= looked_at && !TimestampDifferenceExceeds(looked_at, now, WAL_WATCH_INTERVAL_MS / 2))
		return NIL;
	outer = MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "cdc_decoder watch", ALLOCSET_SMALL_SIZES));
	slots = slots_of_server();
	list_sort(slots, compare_ages);
	volume = look_at_volume(slots, now);
	looked_at = now;

	foreach (cell, slots)
	{
		RunSlot *slot = lfirst(cell);

		if (slot->run == 0 || slot->invalidated || XLogRecPtrIsInvalid(slot->restart_lsn))
			continue;
		if (watch_slot(slot, &volume, now))
			sound = lappend(sound, slot);
		else
			databases = list_append_unique_oid(databases, slot->database);
	}
	foreach (cell, last_sound)
		if (!has_run(sound, ((RunSlot *) lfirst(cell))->run))
			databases = list_append_unique_oid(databases, ((RunSlot *) lfirst(cell))->database);

	if (last_memory)
		MemoryContextDelete(last_memory);
	last_memory = MemoryContextSwitchTo(outer);
	last_sound = sound;
	return databases;
}
