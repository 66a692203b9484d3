/* A worker's messages on their way out, and the position up to which all have arrived. */
#ifndef CDC_OUTBOX_H
#define CDC_OUTBOX_H

#include "format/message.h"
#include "table/change.h"
#include "worker/link.h"
#include "worker/receipts.h"
#include "compaction/compactor.h"

typedef struct OutboxHooks
{
	bool (*admits)(Sink *sink, const Message *message);
	void (*stalled)(void);
	void (*stored)(const Mark *mark);
	void (*copy_lost)(Oid table, bool wants_backfill);
} OutboxHooks;

/* A process has one outbox. It needs the run's slot, and starts the link. */
extern Checkpoint outbox_connect(RunId run, Link *link, const Pipeline *pipeline,
								 OutboxHooks hooks);
extern Sink *outbox_open(Checkpoint start);
extern void outbox_set_limit(int bytes);

/* While this is not zero, the checkpoint stands still. */
extern void outbox_hold_back_while(const int64 *rows);
extern bool outbox_wants_held_rows(bool between_transactions);

extern void outbox_reach_change(const Transaction *transaction, uint64 ordinal);
extern void outbox_reach_position(XLogRecPtr lsn);
extern void outbox_reach_chunks(XLogRecPtr lsn);
extern void outbox_reach_time(TimestampTz time);
extern void outbox_mark(void);

extern int outbox_commits_in_flight(void);
extern void outbox_count_dead_letter(void);
extern void outbox_count_row_event(void);
extern uint64 outbox_row_events(void);

extern void outbox_flush(void);
extern bool outbox_flush_within(long timeout_ms);
extern bool outbox_is_full(void);
extern void outbox_flush_if_full(void);
extern void outbox_flush_all(void);
extern bool outbox_rest(void);
extern Held outbox_unflushed(void);
extern void outbox_end_flush(BatchEnding ending);
extern void outbox_finish(void);
extern bool outbox_is_troubled(void);
extern void outbox_drain(long timeout_ms);

#endif
