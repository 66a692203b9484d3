/* A worker's backfills, and whose turn it is. */
#include "postgres.h"

#include <limits.h>

#include "access/xlog.h"
#include "fmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backfill/jobs.h"
#include "backfill/scan.h"

MemoryContext jobs_memory = NULL;

/* By id. One that has ended stays until that is stored, or it would be loaded again. */
static HTAB *known = NULL;

/* In the order in which they were asked for. */
static List *open_jobs = NIL;

static void
adopt(Job *job, const Backfill *stored)
{
	Backfill *backfill = &job->backfill;

	*job = (Job){.backfill = *stored};
	backfill->condition = stored->condition ? pstrdup(stored->condition) : NULL;
	if (stored->streamed_too)
		backfill->streamed_too = DatumGetByteaPCopy(PointerGetDatum(stored->streamed_too));
	backfill->cursor = (BackfillCursor){0};
	cursor_set(&backfill->cursor, stored->cursor, jobs_memory);

	/* In this order, so that no transaction from that id on can commit before the position. */
	if (XLogRecPtrIsInvalid(backfill->begins_at))
	{
		backfill->begins_at = GetXLogInsertRecPtr();
		backfill->streamed_from = ReadNextFullTransactionId();
	}
}

static void
forget(Job *job)
{
	cursor_set(&job->backfill.cursor, (BackfillCursor){0}, jobs_memory);
	if (job->backfill.condition)
		pfree(job->backfill.condition);
	if (job->backfill.streamed_too)
		pfree(job->backfill.streamed_too);
	list_free(job->members);
	hash_search(known, &job->backfill.id, HASH_REMOVE, NULL);
}

/* Takes those that are stored as open. Of one that it knows, the worker knows better. */
void
jobs_take(List *backfills)
{
	static uint64 loads = 0;
	HASHCTL control = {.keysize = sizeof(int64), .entrysize = sizeof(Job)};
	HASH_SEQ_STATUS scan;
	MemoryContext outer;
	ListCell *cell;
	Job *job;

	if (known == NULL)
	{
		jobs_memory = control.hcxt =
			AllocSetContextCreate(TopMemoryContext, "cdc_decoder backfills", ALLOCSET_SMALL_SIZES);
		known = hash_create("cdc_decoder backfills", 16, &control,
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}

	outer = MemoryContextSwitchTo(jobs_memory);
	loads++;
	list_free(open_jobs);
	open_jobs = NIL;
	foreach (cell, backfills)
	{
		bool found;

		job = hash_search(known, &((Backfill *) lfirst(cell))->id, HASH_ENTER, &found);
		if (!found)
			adopt(job, lfirst(cell));
		job->last_load = loads;
		if (job->state == JOB_RUNNING)
			open_jobs = lappend(open_jobs, job);
	}
	MemoryContextSwitchTo(outer);

	hash_seq_init(&scan, known);
	while ((job = hash_seq_search(&scan)) != NULL)
		if (job->last_load != loads)
			forget(job);
}

bool
jobs_are_open(void)
{
	return open_jobs != NIL;
}

/* The end of a backfill is announced only once the destination has all its rows. */
static bool
awaits_destination(const Job *job, const Turn *turn)
{
	return job_is_all_read(job) && job->chunk_lsn > turn->stored_chunk_lsn;
}

/* Milliseconds until a turn would be of use; LONG_MAX if that is not a matter of time. */
long
jobs_due_in(const Turn *turn)
{
	long due = LONG_MAX;

	for (int i = 0; i < list_length(open_jobs) && due > 0; i++)
	{
		const Job *job = list_nth(open_jobs, i);

		if (!awaits_destination(job, turn))
			due = Min(due, TimestampDifferenceMilliseconds(turn->now, job->not_before));
	}
	return due;
}

/*
 * Of the oldest few that can go on, the one that has waited longest; each once in a turn. A single
 * key, and an end that is due, do not have to queue.
 */
Job *
jobs_next(const Turn *turn)
{
	int places = turn->at_once;
	Job *next = NULL;
	ListCell *cell;

	foreach (cell, open_jobs)
	{
		Job *job = lfirst(cell);

		if (awaits_destination(job, turn) || job->not_before > turn->now ||
			job->backfill.begins_at > turn->position)
			continue;
		if (job_is_all_read(job) || (job->backfill.of_one_key && job->last_turn == 0))
		{
			if (job->last_turn < turn->number)
				return job;
		}
		else if (places-- > 0 && job->last_turn < (next ? next->last_turn : turn->number))
			next = job;
	}
	return next;
}

void
jobs_end(Job *job, JobState state)
{
	job->state = state;
	open_jobs = list_delete_ptr(open_jobs, job);
}

/* An update can then move a row behind the cursor, and so has to carry all its values. */
bool
jobs_read_by_address(Relation stored)
{
	ListCell *cell;

	foreach (cell, open_jobs)
		if (scan_is_by_address(&((Job *) lfirst(cell))->backfill.cursor, stored))
			return true;
	return false;
}
