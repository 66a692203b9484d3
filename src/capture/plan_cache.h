/* The plan of each relation that decoding has met, kept until something that it rests on changes.
 */
#ifndef CDC_PLAN_CACHE_H
#define CDC_PLAN_CACHE_H

#include "lib/ilist.h"

#include "capture/configuration.h"
#include "capture/wal_row.h"
#include "rules/plan.h"

typedef struct PlanCache PlanCache;

typedef struct CapturedRelation
{
	Oid relid;

	/* NULL for a relation that is not captured, and then the next four mean nothing. */
	TablePlan *plan;
	PipelineTable rule; /* its own, or an ancestor's */
	Problem *problem;	/* why its updates and deletes cannot be sent */
	WalRows *rows;
	void *host_data; /* NULL in a new plan */

	/* The rest is private. */
	MemoryContext memory;
	bool built;
	bool stale;
	bool is_ancestor;
	dlist_node stale_link;
} CapturedRelation;

extern PlanCache *plan_cache_create(Configuration *configuration);
extern CapturedRelation *plan_cache_get(PlanCache *cache, Relation relation);
extern void plan_cache_invalidate_all(PlanCache *cache);
extern void plan_cache_drop_stale(PlanCache *cache);

#endif
