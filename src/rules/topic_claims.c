/*
 * Keeps two tables from sharing a topic, when a rename or a new table makes their names collide.
 *
 * The topic goes to a table that was added rather than found in a schema, and then to the older
 * one. That does not depend on which is written first, so a restart does not change it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/coverage.h"
#include "catalog/topic.h"
#include "rules/plan.h"
#include "rules/topic_claims.h"

struct TopicClaims
{
	const Pipeline *pipeline;
	HTAB *topics;
};

typedef struct Claim
{
	char topic[MAX_TOPIC_LENGTH + 1]; /* with underscores for dots, as Kafka compares them */
	Oid relid;
	bool found;
} Claim;

/* Returns false if the relation is gone, is not captured, or has no topic of its own. */
static bool
describe(const Pipeline *pipeline, Oid relid, Claim *claim)
{
	char *table_name = get_rel_name(relid);
	char *schema_name = get_namespace_name(get_rel_namespace(relid));
	PipelineTable rule;

	if (!table_name || !schema_name || !coverage_find(pipeline, coverage_lineage(relid), &rule) ||
		plan_table_of(relid, &rule) != relid)
		return false;

	*claim = (Claim){.relid = relid, .found = rule.found};
	strlcpy(claim->topic, plan_topic(schema_name, table_name, rule.options), sizeof(claim->topic));
	for (char *dot = claim->topic; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	return true;
}

/*
 * Returns NULL if the relation may use its topic. Another that had it so far is then named in
 * "displaced". Leaks into the current memory context.
 */
Problem *
topic_claim(TopicClaims *claims, Oid relid, Oid *displaced)
{
	Claim mine;
	Claim theirs;
	Claim *entry;
	bool taken;

	*displaced = InvalidOid;
	if (!describe(claims->pipeline, relid, &mine))
		return NULL;

	entry = hash_search(claims->topics, mine.topic, HASH_ENTER, &taken);
	if (taken && entry->relid != relid && describe(claims->pipeline, entry->relid, &theirs) &&
		strcmp(theirs.topic, mine.topic) == 0)
	{
		if (theirs.found != mine.found ? mine.found : theirs.relid < relid)
			return problem_create(
				true,
				psprintf(
					"Its topic would collide with that of table %s.",
					quote_qualified_identifier(get_namespace_name(get_rel_namespace(theirs.relid)),
											   get_rel_name(theirs.relid))),
				"Rename one of the tables, or put it in a pipeline with another topic_prefix.");
		*displaced = theirs.relid;
	}
	*entry = mine;
	return NULL;
}

/* Begins with the claims of all tables that exist. Allocates in the current memory context. */
TopicClaims *
topic_claims_create(const Pipeline *pipeline)
{
	TopicClaims *claims = palloc(sizeof(TopicClaims));
	HASHCTL control = {
		.keysize = MAX_TOPIC_LENGTH + 1, .entrysize = sizeof(Claim), .hcxt = CurrentMemoryContext};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder claims", ALLOCSET_DEFAULT_SIZES);
	List *relids;
	ListCell *cell;
	Oid displaced;

	claims->pipeline = pipeline;
	claims->topics =
		hash_create("cdc_decoder topics", 64, &control, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	MemoryContextSwitchTo(scratch);
	relids = coverage_candidates();
	foreach (cell, relids)
		topic_claim(claims, lfirst_oid(cell), &displaced);
	MemoryContextSwitchTo(control.hcxt);
	MemoryContextDelete(scratch);
	return claims;
}
