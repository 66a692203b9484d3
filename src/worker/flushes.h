/* When a worker lets go of the rows that compaction holds. */
#ifndef CDC_FLUSHES_H
#define CDC_FLUSHES_H

#include "rules/apply.h"

extern Compactor *flushes_init(Sink *sink, const char *database_name);
extern void flushes_configure(const Options *options);

extern bool flushes_is_full(void);
extern void flushes_after_event(void);
extern void flushes_after_commit(void);
extern void flushes_after_turn(bool is_awaited);
extern void flushes_meet_plan(const TablePlan *plan);
extern long flushes_if_due(TimestampTz now);
extern void flushes_now(void);

#endif
