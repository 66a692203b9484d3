/*
 * Keeps two tables from sharing a topic, when a rename or a new table makes their names collide.
 *
 * The topic goes to a table that was added rather than found in a schema, and then to the older
 * one. That does not depend on which is written first, so a restart does not change it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/coverage.h"
#include "catalog/topic.h"
#include "rules/plan.h"
#include "rules/topic_claims.h"
#include "rules/landing.h"

#define MAX_TOUCHED 256

struct TopicClaims
{
	const Pipeline *pipeline;
	HTAB *topics;
	bool any_displaced;

	/* Relations that may have been made or renamed since they last made their claim. */
	Oid touched[MAX_TOUCHED];
	int ntouched; /* beyond the array, all of them */
};

typedef struct Claim
{
	char topic[MAX_TOPIC_LENGTH + 1]; /* or the name of a copy */
	Oid relid;
	bool found;
	bool of_history;
} Claim;

/* To Kafka, a dot is an underscore. MySQL may not tell letter case. */
static char *
compared_name(const char *schema_name, const char *table_name, const Options *options,
			  bool of_history)
{
	char *name;

	if (options->destination_kind == TO_TABLES_IN_DATABASE)
		return landing_name(schema_name, asc_tolower(table_name, strlen(table_name)), options,
							of_history);
	if (options_land_in_tables(options))
		return landing_name(schema_name, table_name, options, of_history);
	name = plan_topic(schema_name, table_name, options, of_history);
	for (char *dot = name; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	return name;
}

/* Returns false if the relation is gone, is not captured, or has no topic of its own. */
static bool
describe(const Pipeline *pipeline, Oid relid, bool of_history, Claim *result)
{
	char *table_name = get_rel_name(relid);
	char *schema_name = get_namespace_name(get_rel_namespace(relid));
	PipelineTable rule;

	if (!table_name || !schema_name || !coverage_find(pipeline, coverage_lineage(relid), &rule) ||
		plan_table_of(relid, &rule) != relid || rule.options->format == FORMAT_OUTBOX ||
		(of_history && !rule.options->history))
		return false;

	*result = (Claim){.relid = relid, .found = rule.found, .of_history = of_history};
	strlcpy(result->topic, compared_name(schema_name, table_name, rule.options, of_history),
			sizeof(result->topic));
	return true;
}

static Problem *
claim_one(TopicClaims *claims, Oid relid, bool of_history)
{
	bool in_tables = options_land_in_tables(claims->pipeline->options);
	Claim mine;
	Claim theirs;
	Claim *entry;
	bool taken;

	if (!describe(claims->pipeline, relid, of_history, &mine))
		return NULL;

	entry = hash_search(claims->topics, mine.topic, HASH_ENTER, &taken);
	if (taken && entry->relid != relid &&
		describe(claims->pipeline, entry->relid, entry->of_history, &theirs) &&
		strcmp(theirs.topic, mine.topic) == 0)
	{
		if (theirs.found != mine.found ? mine.found : theirs.relid < relid)
			return problem_create(
				true,
				psprintf(
					"Its %s would collide with that of table %s.", in_tables ? "copy" : "topic",
					quote_qualified_identifier(get_namespace_name(get_rel_namespace(theirs.relid)),
											   get_rel_name(theirs.relid))),
				in_tables
					? "Give one of the two an alias, or another destination_schema."
					: "Take one of the two out of the pipeline, or rename it before it is written to.");
		claims->any_displaced = true;
	}
	*entry = mine;
	return NULL;
}

static Problem *
claim(TopicClaims *claims, Oid relid)
{
	Problem *problem = claim_one(claims, relid, false);

	return problem ? problem : claim_one(claims, relid, true);
}

static void
claim_touched(TopicClaims *claims)
{
	MemoryContext outer = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder claims", ALLOCSET_DEFAULT_SIZES));
	bool all = claims->ntouched > MAX_TOUCHED;
	List *relids = NIL;
	ListCell *cell;

	/* Reading the catalog can bring more invalidations. */
	for (int i = 0; !all && i < claims->ntouched; i++)
		relids = lappend_oid(relids, claims->touched[i]);
	claims->ntouched = 0;
	if (all)
		relids = coverage_candidates();
	foreach (cell, relids)
		claim(claims, lfirst_oid(cell));
	MemoryContextDelete(MemoryContextSwitchTo(outer));
}

/*
 * Returns NULL if the relation may use its topic. Sets the flag if any table has lost a topic since
 * the last call. Leaks into the current memory context.
 */
Problem *
topic_claim(TopicClaims *claims, Oid relid, bool *any_displaced)
{
	Problem *problem;

	if (claims->ntouched > 0)
		claim_touched(claims);
	problem = claim(claims, relid);
	*any_displaced = claims->any_displaced;
	claims->any_displaced = false;
	return problem;
}

/* For the relation cache's invalidations. An invalid OID stands for all relations. */
void
topic_claims_touch(TopicClaims *claims, Oid relid)
{
	if (OidIsValid(relid) && claims->ntouched < MAX_TOUCHED)
		claims->touched[claims->ntouched++] = relid;
	else
		claims->ntouched = MAX_TOUCHED + 1;
}

/* Allocates in the current memory context. */
TopicClaims *
topic_claims_create(const Pipeline *pipeline)
{
	TopicClaims *claims = palloc0(sizeof(TopicClaims));
	HASHCTL control = {
		.keysize = MAX_TOPIC_LENGTH + 1, .entrysize = sizeof(Claim), .hcxt = CurrentMemoryContext};

	claims->pipeline = pipeline;
	claims->topics =
		hash_create("cdc_decoder topics", 64, &control, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	topic_claims_touch(claims, InvalidOid);
	return claims;
}
