/* Puts one change through its table's plan. */
#ifndef CDC_APPLY_H
#define CDC_APPLY_H

#include "compaction/compactor.h"
#include "rules/plan.h"

/* Where a change's messages go. */
typedef struct Outlet
{
	Source *source;
	Sink *sink;
	Compactor *compactor; /* NULL where nothing can be held back */
} Outlet;

extern Bitmapset *plan_columns_to_fill(const TablePlan *plan, const Change *change, bool all);
extern void plan_apply(const TablePlan *plan, const Change *change, const Outlet *outlet);

#endif
