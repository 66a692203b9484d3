/*
 * The plan of each relation that decoding has met, kept until something that it rests on changes.
 *
 * An invalidation can arrive while a plan is in use, so it only marks the entry. The plan is freed
 * when it is next asked for, or between transactions.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "capture/plan_cache.h"
#include "catalog/coverage.h"
#include "catalog/store.h"
#include "rules/topic_claims.h"

struct PlanCache
{
	Configuration *configuration;
	MemoryContext memory;
	HTAB *entries;
	dlist_head stale;
	CapturedRelation *last_used;
	Compactor *compactor; /* may hold rows that need a plan */

	TopicClaims *claims; /* made when first needed */
	MemoryContext claims_memory;

	/* Spares the walk over all entries for the types that every CREATE TABLE makes. */
	List *user_type_hashes;
	bool all_stale;

	MemoryContextCallback on_free;
};

/* Invalidation callbacks cannot be unregistered, so they outlive each cache. */
static PlanCache *current_cache = NULL;

static void
mark_stale(PlanCache *cache, CapturedRelation *entry)
{
	if (!entry->stale)
		dlist_push_tail(&cache->stale, &entry->stale_link);
	entry->stale = true;
}

static void
invalidate_all(PlanCache *cache)
{
	HASH_SEQ_STATUS scan;
	CapturedRelation *entry;

	if (cache->all_stale)
		return;
	hash_seq_init(&scan, cache->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
		mark_stale(cache, entry);
	cache->all_stale = true;
}

/* Every plan and claim points into the configuration that was just freed. */
void
plan_cache_forget_configuration(PlanCache *cache)
{
	invalidate_all(cache);
	cache->claims = NULL;
	MemoryContextReset(cache->claims_memory);
}

static void
relation_changed(Datum arg, Oid relid)
{
	CapturedRelation *entry;

	if (current_cache == NULL)
		return;
	configuration_invalidate(current_cache->configuration, relid);
	if (current_cache->claims)
		topic_claims_touch(current_cache->claims, relid);

	/* A partition is not told when its ancestor is renamed, attached or detached. */
	entry = hash_search(current_cache->entries, &relid, HASH_FIND, NULL);
	if (!OidIsValid(relid) || (entry && entry->is_ancestor))
		invalidate_all(current_cache);
	else if (entry)
		mark_stale(current_cache, entry);
}

static void
catalog_changed(Datum arg, int catalog, uint32 hash)
{
	if (current_cache == NULL)
		return;

	/* The configuration knows a schema by its name. */
	if (catalog == NAMESPACEOID)
		configuration_invalidate(current_cache->configuration, InvalidOid);
	if (catalog != TYPEOID || hash == 0 ||
		list_member_int(current_cache->user_type_hashes, (int) hash))
		invalidate_all(current_cache);
}

static void
forget_cache(void *cache)
{
	if (current_cache == cache)
		current_cache = NULL;
}

/* The cache lasts as long as the current memory context. */
PlanCache *
plan_cache_create(Configuration *configuration)
{
	static bool registered = false;
	PlanCache *cache = palloc0(sizeof(PlanCache));
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CapturedRelation)};

	cache->configuration = configuration;
	cache->memory = control.hcxt = CurrentMemoryContext;
	cache->entries =
		hash_create("cdc_decoder plans", 128, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache->claims_memory =
		AllocSetContextCreate(cache->memory, "cdc_decoder topics", ALLOCSET_SMALL_SIZES);
	dlist_init(&cache->stale);
	cache->on_free = (MemoryContextCallback){.func = forget_cache, .arg = cache};
	MemoryContextRegisterResetCallback(cache->memory, &cache->on_free);

	if (!registered)
	{
		CacheRegisterRelcacheCallback(relation_changed, 0);
		CacheRegisterSyscacheCallback(NAMESPACEOID, catalog_changed, 0);
		CacheRegisterSyscacheCallback(TYPEOID, catalog_changed, 0);
		CacheRegisterSyscacheCallback(ENUMOID, catalog_changed, 0);
		registered = true;
	}
	current_cache = cache;
	return cache;
}

void
plan_cache_set_compactor(PlanCache *cache, Compactor *compactor)
{
	cache->compactor = compactor;
}

static void
drop_entry(PlanCache *cache, CapturedRelation *entry)
{
	if (entry->compacts && cache->compactor)
		compactor_flush(cache->compactor);
	if (entry->memory)
		MemoryContextDelete(entry->memory);
	dlist_delete(&entry->stale_link);
	hash_search(cache->entries, &entry->relid, HASH_REMOVE, NULL);
	cache->last_used = NULL;
}

/* Without this, each table that was ever dropped would keep its entry. */
void
plan_cache_drop_stale(PlanCache *cache)
{
	while (!dlist_is_empty(&cache->stale))
		drop_entry(cache, dlist_head_element(CapturedRelation, stale_link, &cache->stale));
}

static CapturedRelation *
enter(PlanCache *cache, Oid relid)
{
	CapturedRelation *entry = hash_search(cache->entries, &relid, HASH_FIND, NULL);

	if (entry && !entry->stale)
		return entry;
	if (entry)
		drop_entry(cache, entry);
	entry = hash_search(cache->entries, &relid, HASH_ENTER, NULL);
	*entry = (CapturedRelation){.relid = relid};
	cache->all_stale = false;
	return entry;
}

static bool
find_rule(PlanCache *cache, Relation relation, PipelineTable *rule)
{
	const Configuration *configuration = cache->configuration;
	List *lineage = coverage_lineage(RelationGetRelid(relation));

	for (int i = 1; i < list_length(lineage); i++)
		enter(cache, list_nth_oid(lineage, i))->is_ancestor = true;
	if (configuration->pipeline)
		return coverage_find(configuration->pipeline, lineage, rule);

	*rule = (PipelineTable){.relid = llast_oid(lineage), .options = configuration->options};
	return relation->rd_rel->relkind != RELKIND_MATVIEW && !store_owns(RelationGetRelid(relation));
}

/* A type's encoder rests on those within it too: a domain's base, an array's element. */
static void
watch_type(PlanCache *cache, Oid type)
{
	Oid base;

	if (type < FirstNormalObjectId)
		return;
	cache->user_type_hashes = list_append_unique_int(
		cache->user_type_hashes, (int) GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type)));
	base = getBaseType(type);
	watch_type(cache, base != type ? base : get_element_type(type));
}

static Problem *
find_problem(PlanCache *cache, const CapturedRelation *entry)
{
	const Pipeline *pipeline = cache->configuration->pipeline;
	Problem *problem = entry->plan->problem;
	Problem *collision;
	bool displaced;

	/* On its own, the plugin has no way to be told what to do instead, so it sends what it has. */
	if (pipeline == NULL)
		return problem && problem->stops_inserts ? problem : NULL;

	if (cache->claims == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(cache->claims_memory);

		cache->claims = topic_claims_create(pipeline);
		MemoryContextSwitchTo(outer);
	}
	collision = topic_claim(cache->claims, entry->plan->shape->relid, &displaced);
	if (displaced)
		invalidate_all(cache);
	return collision ? collision : problem;
}

static void
build(PlanCache *cache, CapturedRelation *entry, Relation stored)
{
	MemoryContext outer;
	Relation table;
	TablePlan *plan;
	Oid relid;

	entry->built = true;
	if (!find_rule(cache, stored, &entry->rule) ||
		!OidIsValid(relid = plan_table_of(entry->relid, &entry->rule)))
		return;

	table = RelationIdGetRelation(relid);
	if (!RelationIsValid(table))
		elog(ERROR, "could not open relation with OID %u", relid);
	entry->memory = AllocSetContextCreate(cache->memory, "cdc_decoder plan", ALLOCSET_SMALL_SIZES);
	outer = MemoryContextSwitchTo(entry->memory);

	entry->plan = plan = plan_examine(cache->configuration->pipeline, &entry->rule, table, stored);
	entry->rows = wal_rows_create(plan->shape, RelationGetDescr(stored));
	entry->compacts = plan->options->compaction || options_make_rows(plan->options);
	plan->problem = find_problem(cache, entry);
	if (plan->problem == NULL || !plan->problem->stops_inserts)
		plan_complete(plan, cache->compactor != NULL);
	RelationClose(table);

	MemoryContextSwitchTo(cache->memory);
	for (int i = 0; i < plan->shape->ncolumns; i++)
		watch_type(cache, plan->shape->columns[i].type);
	MemoryContextSwitchTo(outer);
}

/* The result is good until the next call. */
CapturedRelation *
plan_cache_get(PlanCache *cache, Relation relation)
{
	CapturedRelation *entry = cache->last_used;

	if (likely(entry && entry->relid == RelationGetRelid(relation) && !entry->stale))
		return entry;

	entry = enter(cache, RelationGetRelid(relation));
	if (!entry->built)
		build(cache, entry, relation);
	cache->last_used = entry;
	return entry;
}
