/* A worker's messages on their way out, and the position up to which all have arrived. */
#ifndef CDC_OUTBOX_H
#define CDC_OUTBOX_H

#include "catalog/run.h"
#include "format/message.h"
#include "table/change.h"
#include "worker/link.h"

typedef struct OutboxHooks
{
	void (*stalled)(void);
	void (*stored)(uint64 row_events); /* of complete transactions, since the run began */
} OutboxHooks;

/* A process has one outbox. It needs the run's slot, and starts the link. */
extern void outbox_connect(RunId run, Link *link, const Pipeline *pipeline);
extern Sink *outbox_open(Checkpoint start, OutboxHooks hooks);
extern void outbox_set_limit(int bytes);

/* While this is not zero, the checkpoint stands still. */
extern void outbox_hold_back_while(const int64 *rows);

extern void outbox_reach_change(const Transaction *transaction, uint64 ordinal);
extern void outbox_reach_position(XLogRecPtr lsn);
extern void outbox_reach_time(TimestampTz time);

extern void outbox_count_row_event(void);
extern uint64 outbox_row_events(void);

/* All that is in the sink now is stored once the second has reached the first. */
extern uint64 outbox_receipt(void);
extern uint64 outbox_receipt_stored(void);

extern void outbox_flush(void);
extern bool outbox_flush_within(long timeout_ms);
extern bool outbox_is_full(void);
extern void outbox_flush_if_full(void);
extern void outbox_finish(void);
extern bool outbox_is_troubled(void);
extern void outbox_drain(long timeout_ms);

#endif
