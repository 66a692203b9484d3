/* What a destination has stored: from where a worker goes on, and who is told of more. */
#ifndef CDC_RECEIPTS_H
#define CDC_RECEIPTS_H

#include "worker/progress.h"

/* How far decoding had come. */
typedef struct Mark
{
	Checkpoint checkpoint;
	TimestampTz complete_as_of;
	uint64 row_events;
	uint64 complete_row_events; /* up to the checkpoint's position */
} Mark;

typedef struct Tally
{
	uint64 events;
	uint64 bytes;
	uint64 dead_letters;
} Tally;

/* Both need the run's slot. */
extern bool receipts_resume(RunId run, Checkpoint in_destination, Checkpoint *start);
extern void receipts_take(RunId run, const Mark *mark, Tally tally, bool all_is_well);

#endif
