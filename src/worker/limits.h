/* Tells a worker when its run is over: a load that is done, or a limit that is reached. */
#ifndef CDC_LIMITS_H
#define CDC_LIMITS_H

#include "catalog/options.h"
#include "worker/progress.h"

extern void limits_init(const Run *run, Checkpoint start);
extern void limits_configure(const Options *options);

extern bool limits_have_all_events(void);
extern bool limits_exclude_commit(XLogRecPtr lsn, TimestampTz time);
extern long limits_due_in(TimestampTz now);
extern Outcome limits_outcome(XLogRecPtr position, TimestampTz now);
extern void limits_record_row_events(uint64 count);

#endif
