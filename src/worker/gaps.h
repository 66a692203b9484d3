/* Has the controller record what a destination lacks, and ask for the backfill that mends it. */
#ifndef CDC_GAPS_H
#define CDC_GAPS_H

#include "capture/plugin.h"

extern void gaps_init(RunId run, LogicalDecodingContext *context);
extern void gaps_record_of_copy(Oid table, bool wants_backfill);
extern void gaps_record_of_refusal(TableLabel table);
extern void gaps_record(const Gap *gap);
extern void gaps_record_of_change(CapturedRelation *relation, GapKind kind, Relation stored,
								  HeapTuple tuple);

#endif
