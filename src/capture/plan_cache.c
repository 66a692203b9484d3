/*
 * The plan of each relation that decoding has met, kept until something that it rests on changes.
 *
 * An invalidation can arrive while a plan is in use, so it only marks the entry. The plan is freed
 * when it is next asked for, or between transactions.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/partition.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "capture/plan_cache.h"
#include "catalog/store.h"

struct PlanCache
{
	Configuration *configuration;
	MemoryContext memory;
	HTAB *entries;
	dlist_head stale;
	CapturedRelation *last_used;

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

void
plan_cache_invalidate_all(PlanCache *cache)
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

static void
relation_changed(Datum arg, Oid relid)
{
	CapturedRelation *entry;

	if (current_cache == NULL)
		return;
	configuration_invalidate(current_cache->configuration, relid);

	/* A partition is not told when its ancestor is renamed, attached or detached. */
	entry = hash_search(current_cache->entries, &relid, HASH_FIND, NULL);
	if (!OidIsValid(relid) || (entry && entry->is_ancestor))
		plan_cache_invalidate_all(current_cache);
	else if (entry)
		mark_stale(current_cache, entry);
}

static void
catalog_changed(Datum arg, int catalog, uint32 hash)
{
	if (current_cache == NULL)
		return;
	if (catalog != TYPEOID || hash == 0 ||
		list_member_int(current_cache->user_type_hashes, (int) hash))
		plan_cache_invalidate_all(current_cache);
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

static void
drop_entry(PlanCache *cache, CapturedRelation *entry)
{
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

/* Of a partition and its ancestors, the topmost one that is captured decides. */
static bool
find_rule(PlanCache *cache, Relation relation, PipelineTable *rule)
{
	const Configuration *configuration = cache->configuration;
	Oid relid = RelationGetRelid(relation);
	List *lineage = relation->rd_rel->relispartition ? get_partition_ancestors(relid) : NIL;
	ListCell *cell;

	foreach (cell, lineage)
		enter(cache, lfirst_oid(cell))->is_ancestor = true;
	lineage = lcons_oid(relid, lineage);

	if (configuration->pipeline == NULL)
	{
		*rule = (PipelineTable){.relid = llast_oid(lineage), .options = configuration->options};
		return relation->rd_rel->relkind != RELKIND_MATVIEW && !store_owns(relid);
	}
	foreach (cell, lineage)
	{
		const PipelineTable *table = pipeline_table(configuration->pipeline, lfirst_oid(cell));

		if (table)
			*rule = *table;
	}
	return OidIsValid(rule->relid);
}

static void
watch_user_types(PlanCache *cache, const Shape *shape)
{
	MemoryContext outer = MemoryContextSwitchTo(cache->memory);

	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].type >= FirstNormalObjectId)
			cache->user_type_hashes = list_append_unique_int(
				cache->user_type_hashes,
				(int) GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(shape->columns[i].type)));
	MemoryContextSwitchTo(outer);
}

static void
build(PlanCache *cache, CapturedRelation *entry, Relation stored)
{
	MemoryContext outer;
	Relation table;
	Shape *shape;

	entry->built = true;
	if (!find_rule(cache, stored, &entry->rule))
		return;

	table = RelationIdGetRelation(entry->rule.relid);
	if (!RelationIsValid(table))
		elog(ERROR, "could not open relation with OID %u", entry->rule.relid);
	entry->memory = AllocSetContextCreate(cache->memory, "cdc_decoder plan", ALLOCSET_SMALL_SIZES);
	outer = MemoryContextSwitchTo(entry->memory);

	shape = shape_build(table, stored);
	entry->plan = plan_create(shape, entry->rule.options);
	entry->rows = wal_rows_create(shape, RelationGetDescr(stored));

	/* On its own, the plugin has no way to be told what to do instead, so it sends what it has. */
	if (cache->configuration->pipeline)
		entry->problem = plan_problem(shape, entry->rule.options);

	MemoryContextSwitchTo(outer);
	RelationClose(table);
	watch_user_types(cache, shape);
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
