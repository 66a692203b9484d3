/* Gives backfills their turns in a worker's stream, and has their progress recorded. */
#ifndef CDC_TURNS_H
#define CDC_TURNS_H

#include "capture/plugin.h"

extern void turns_resume(RunId run, const Checkpoint *start, bool exactly);
extern void turns_init(LogicalDecodingContext *context, const CaptureHost *host,
					   void (*decode_record)(void));
extern long turns_due_in(TimestampTz now);
extern void turns_take(void);
extern uint64 turns_taken(void);
extern void turns_see_stored(const Checkpoint *stored);

#endif
