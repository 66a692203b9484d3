/* Each run's live state and counters. They outlast a worker, but not the server. */
#ifndef CDC_PROGRESS_H
#define CDC_PROGRESS_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "utils/dsa.h"

#include "catalog/run.h"
#include "shipper/frame.h"

/* What a worker that has ended asks of the controller. */
typedef enum Outcome
{
	OUTCOME_RETRY,		  /* start another after a while */
	OUTCOME_RESTART,	  /* start another at once */
	OUTCOME_SLOT_CREATED, /* record that first */
	OUTCOME_FAILED,		  /* another would fail the same way */
	OUTCOME_SLOT_LOST,

	/* The run is over. */
	OUTCOME_FINISHED,
	OUTCOME_TIME_LIMIT,
	OUTCOME_EVENT_LIMIT,
} Outcome;

typedef struct Progress
{
	RunId run;
	Oid database;
	int worker_pid;
	int shipper_pid;
	Outcome outcome;

	/* The slot's position when the last worker left it. Nobody else should move it. */
	XLogRecPtr left_at;

	/* What the controller has yet to record, oldest first; see notes.c. */
	dsa_pointer first_note;
	dsa_pointer last_note;
	uint64 notes_recorded;

	/* What the destination has stored. */
	Checkpoint checkpoint;
	XLogRecPtr awaited;			/* the least position that someone waits for */
	TimestampTz complete_as_of; /* everything that committed before this */
	uint64 row_events;
	uint64 events;
	uint64 bytes;
	uint64 dead_letters;

	/* Moving averages, for each second; see progress_rate(). */
	TimestampTz counted_at;
	double event_rate;
	double byte_rate;

	/* For the launcher's watch over the WAL. */
	uint64 wal_budget; /* zero is none */
	char wal_warning[256];
	TimestampTz warning_since;
	TimestampTz warned_at; /* in the log */
	bool slot_given_up;	   /* the warning then says why */

	/* What holds delivery up, or empty. */
	char error[2048];
	char failed_event[EVENT_ID_BYTES];
} Progress;

typedef enum TableCounter
{
	COUNT_INSERTS,
	COUNT_UPDATES,
	COUNT_DELETES,
	COUNT_TRUNCATES,
	TABLE_COUNTERS
} TableCounter;

typedef struct TableKey
{
	RunId run;
	uint64 relid; /* this wide so that the key has no padding */
} TableKey;

/* Only the run's worker writes these. */
typedef struct TableProgress
{
	TableKey key;
	pg_atomic_uint64 counts[TABLE_COUNTERS];
	pg_atomic_uint64 last_commit_time;
} TableProgress;

/* Only one entry can be locked at a time. Unlocking wakes all who wait for progress. */
extern Progress *progress_lock(RunId run);
extern void progress_unlock(Progress *progress);
extern void progress_unlock_stored(Progress *progress);
extern void progress_count(Progress *locked, uint64 events, uint64 bytes);
extern double progress_rate(const Progress *progress, double as_counted, TimestampTz now);
extern void progress_report(RunId run, const char *trouble);
extern void progress_drop_note(Progress *locked);
extern void progress_set_error(Progress *progress, const char *message, const char *event);

extern dsa_area *progress_area(void);
extern Progress progress_read(RunId run);
extern bool progress_await(RunId run, bool (*done)(const Progress *progress, void *arg), void *arg,
						   long timeout_ms);
extern bool progress_await_position(RunId run, XLogRecPtr position, long timeout_ms);

extern TableProgress *progress_of_table(RunId run, Oid relid);
extern TableProgress progress_read_table(RunId run, Oid relid);
extern void progress_forget_others(List *kept_runs);

#endif
