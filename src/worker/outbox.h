/* A worker's messages on their way out, and the position up to which all have arrived. */
#ifndef CDC_OUTBOX_H
#define CDC_OUTBOX_H

#include "catalog/run.h"
#include "format/message.h"
#include "table/change.h"
#include "worker/link.h"

/* A process has one outbox. It needs the run's slot, and a link that has started. */
extern Sink *outbox_open(RunId run, Link *link, Checkpoint start, void (*on_stall)(void));
extern void outbox_set_limit(int bytes);

/* While this is not zero, the checkpoint stands still. */
extern void outbox_hold_back_while(const int64 *rows);

extern void outbox_reach_change(const Transaction *transaction, uint64 ordinal);
extern void outbox_reach_position(XLogRecPtr lsn);
extern void outbox_reach_time(TimestampTz time);

extern void outbox_flush(void);
extern void outbox_flush_if_full(void);
extern bool outbox_is_troubled(void);
extern void outbox_drain(long timeout_ms);

#endif
