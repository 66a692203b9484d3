/* What a worker, which cannot write to tables, has the controller record. */
#ifndef CDC_NOTES_H
#define CDC_NOTES_H

#include "backfill/jobs.h"
#include "catalog/gap.h"
#include "catalog/refusal.h"
#include "shipper/frame.h"

/* The name of the SQL function that records it, and that function's argument in JSON. */
typedef struct Note
{
	char function[NAMEDATALEN];
	char json[FLEXIBLE_ARRAY_MEMBER];
} Note;

extern Note *note_of_gap(const Gap *gap);
extern Note *note_of_chunk(const Job *job, const char *problem, int report_interval);
extern Note *note_of_checkpoint(const Checkpoint *stored, bool resumes);
extern Note *note_of_refusal(const Refusal *refusal);
extern Note *note_of_maintenance(const char *copy, const char *result, const char *error);
extern Note *note_of_row_events(uint64 count);

/* For the worker. */
extern void notes_post(RunId run, Note *note);
extern bool notes_await(RunId run, long timeout_ms);
extern void notes_settle(RunId run);

/* For the controller. */
extern List *notes_peek(RunId run);
extern void notes_remove(RunId run, int count);

#endif
