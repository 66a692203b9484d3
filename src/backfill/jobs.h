/* A worker's backfills, and whose turn it is. */
#ifndef CDC_JOBS_H
#define CDC_JOBS_H

#include "utils/relcache.h"

#include "catalog/backfill.h"

typedef enum JobState
{
	JOB_RUNNING,
	JOB_FINISHED,
	JOB_CANCELLED,
	JOB_FAILED,
} JobState;

typedef struct Job
{
	Backfill backfill; /* as far as it has been read, which is ahead of what is stored */
	JobState state;
	List *members;		  /* OIDs in ascending order, once they have been looked up */
	XLogRecPtr chunk_lsn; /* where its last chunk was read */
	TimestampTz read_at;
	TimestampTz not_before;
	uint64 last_turn;
	uint64 last_load;
	bool obstructed;
} Job;

static inline bool
job_is_all_read(const Job *job)
{
	return job->backfill.cursor.member == NO_MORE_MEMBERS;
}

/* The state of things by which a job is ready or not. */
typedef struct Turn
{
	uint64 number;
	TimestampTz now;
	XLogRecPtr position;
	XLogRecPtr stored_chunk_lsn;
	int at_once;
} Turn;

extern MemoryContext jobs_memory;

extern void jobs_take(List *backfills);
extern bool jobs_are_open(void);
extern long jobs_due_in(const Turn *turn);
extern Job *jobs_next(const Turn *turn);
extern void jobs_end(Job *job, JobState state);
extern bool jobs_read_by_address(Relation stored);

#endif
