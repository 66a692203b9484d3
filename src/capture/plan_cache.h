/*
 * The plan of each relation that decoding has met, kept until something that it rests on
 * changes.
 */
#ifndef CDC_PLAN_CACHE_H
#define CDC_PLAN_CACHE_H

#include "lib/ilist.h"

#include "capture/configuration.h"
#include "capture/wal_row.h"
#include "rules/apply.h"

typedef struct PlanCache PlanCache;

typedef struct CapturedRelation
{
	Oid relid;

	/* NULL for a relation that is not captured, and then the others mean nothing. */
	TablePlan *plan;
	PipelineTable rule; /* its own, or an ancestor's */
	WalRows *rows;

	/* For the user of the cache; zero in a new plan. */
	void *host_data;
	bool was_met;
	int gaps_noted; /* a bit for each kind */
	int keys_noted;
	uint64 noted_in;

	/* The rest is private. */
	MemoryContext memory;
	bool built;
	bool compacts;
	bool stale;
	bool is_ancestor;
	dlist_node stale_link;
} CapturedRelation;

/* A table that nobody chose by name is held, so that it does not stop the others. */
static inline bool
relation_is_held(const CapturedRelation *relation)
{
	return relation->rule.found && relation->plan->problem &&
		   !relation->plan->problem->spares_updates;
}

extern PlanCache *plan_cache_create(Configuration *configuration);
extern void plan_cache_set_compactor(PlanCache *cache, Compactor *compactor);
extern CapturedRelation *plan_cache_get(PlanCache *cache, Relation relation);
extern void plan_cache_forget_configuration(PlanCache *cache);
extern void plan_cache_drop_stale(PlanCache *cache);

#endif
