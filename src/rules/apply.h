/* Puts one change through its table's plan. */
#ifndef CDC_APPLY_H
#define CDC_APPLY_H

#include "compaction/compactor.h"
#include "rules/plan.h"

typedef struct Outlet Outlet;

/* For whoever can do something about a change that cannot be encoded. */
typedef struct ChangeGuard
{
	bool (*admits)(const TablePlan *plan, const Change *change, const Outlet *outlet); /* or NULL */

	/* Called while an error is being raised, so it must raise none. */
	void (*failed)(const Change *change, const Outlet *outlet);
} ChangeGuard;

/* Where a change's messages go. */
struct Outlet
{
	Source *source;
	Sink *sink;
	Compactor *compactor;	  /* NULL where nothing can be held back */
	const ChangeGuard *guard; /* or NULL */
};

extern Bitmapset *plan_columns_to_fill(const TablePlan *plan, const Change *change);
extern char *plan_describe_key(const TablePlan *plan, const Row *row);
extern int64 plan_row_bytes(const TablePlan *plan, const Row *row);
extern void plan_apply(const TablePlan *plan, const Change *change, const Outlet *outlet);

#endif
