/* Today's answers to: which tables does a pipeline cover, under which topic, and can it? */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/result.h"
#include "catalog/coverage.h"
#include "rules/plan.h"
#include "rules/topic_claims.h"

SQL_FUNCTION(cdc_coverage);
SQL_FUNCTION(cdc_topic);
SQL_FUNCTION(cdc_inspect_table);

static void
add_problem(ResultRow *row, const Problem *problem)
{
	result_add_text(row, problem ? problem->detail : NULL);
	result_add_text(row, problem ? problem->hint : NULL);
}

/* (pipeline) returns (table, whether it was found in a schema, collision of its topic, fix) */
Datum
cdc_coverage(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = pipeline_load(GETARG_CSTRING_OF_TEXT(0), NIL);
	TopicClaims *claims = topic_claims_create(pipeline);
	List *relids = coverage_candidates();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		PipelineTable rule;
		ResultRow row = {0};
		bool displaced;

		if (!coverage_find(pipeline, coverage_lineage(relid), &rule) || rule.relid != relid)
			continue;
		result_add(&row, ObjectIdGetDatum(relid));
		result_add(&row, BoolGetDatum(rule.found));
		add_problem(&row, topic_claim(claims, relid, &displaced));
		result_append(fcinfo, &row);
	}
	return (Datum) 0;
}

/* The next two take (pipeline, table, the pipeline's and the table's options as one object). */
static Options *
options_argument(FunctionCallInfo fcinfo)
{
	return pipeline_options(GETARG_CSTRING_OF_TEXT(0), PG_GETARG_JSONB_P(2), NIL);
}

/* Takes no lock. Returns NULL for a table that no longer exists, or has no one topic. */
Datum
cdc_topic(PG_FUNCTION_ARGS)
{
	char *table_name = get_rel_name(PG_GETARG_OID(1));
	char *schema_name = get_namespace_name(get_rel_namespace(PG_GETARG_OID(1)));
	Options *options = options_argument(fcinfo);
	PipelineTable rule = {.relid = PG_GETARG_OID(1), .options = options};

	if (table_name == NULL || schema_name == NULL || options->format == FORMAT_OUTBOX ||
		!OidIsValid(plan_table_of(rule.relid, &rule)))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(plan_topic(schema_name, table_name, options)));
}

static Problem *
storage_problem(Relation stored, const Shape *shape)
{
	if (stored->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		return problem_create(
			true,
			psprintf("Partition %s is a foreign table, whose changes are not in this server's WAL.",
					 shape->stored_name),
			"Add the other partitions one by one.");
	if (!RelationIsPermanent(stored))
		return problem_create(true,
							  psprintf("Table %s is unlogged, so its changes are not in the WAL.",
									   shape->stored_name),
							  psprintf("Run ALTER TABLE %s SET LOGGED.", shape->stored_name));
	return NULL;
}

/* Looks at each relation that holds rows of the table, and keeps no lock on them. */
static Problem *
find_problem(Relation table, const Options *options)
{
	List *members = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(RelationGetRelid(table), NoLock, NULL)
						: list_make1_oid(RelationGetRelid(table));
	Problem *problem = NULL;

	for (int i = 0; i < list_length(members) && problem == NULL; i++)
	{
		Relation stored = try_relation_open(list_nth_oid(members, i), AccessShareLock);

		if (stored == NULL)
			continue;
		if (stored->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		{
			Shape *shape = shape_build(options->topic_per_partition ? stored : table, stored,
									   options->key_columns);

			problem = storage_problem(stored, shape);
			if (problem == NULL)
				problem = plan_problem(shape, options);
		}
		relation_close(stored, AccessShareLock);
	}
	return problem;
}

/* Returns (key columns, problem, fix), or NULL for a table that no longer exists. */
Datum
cdc_inspect_table(PG_FUNCTION_ARGS)
{
	Options *options = options_argument(fcinfo);
	Relation table = try_relation_open(PG_GETARG_OID(1), AccessShareLock);
	ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Problem *problem;
	Shape *shape;
	ResultRow row = {0};

	if (table == NULL)
		PG_RETURN_NULL();
	shape = shape_build(table, table, options->key_columns);
	problem = find_problem(table, options);
	relation_close(table, AccessShareLock);

	for (int i = 0; i < shape->nkeys; i++)
		accumArrayResult(keys, CStringGetTextDatum(shape->columns[shape->keys[i]].name), false,
						 TEXTOID, CurrentMemoryContext);
	result_add(&row, makeArrayResult(keys, CurrentMemoryContext));
	add_problem(&row, problem);
	return result_record(fcinfo, &row);
}
