/*
 * Today's answers to: which tables does a pipeline cover, under which topic and rules, and
 * can it?
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/inspect.h"
#include "api/result.h"
#include "catalog/coverage.h"
#include "format/settings.h"
#include "rules/topic_claims.h"
#include "rules/landing.h"

SQL_FUNCTION(cdc_coverage);
SQL_FUNCTION(cdc_topic);
SQL_FUNCTION(cdc_find_column);
SQL_FUNCTION(cdc_inspect_table);
SQL_FUNCTION(cdc_inspect_columns);

static void
add_problem(ResultRow *row, const Problem *problem)
{
	result_add_text(row, problem ? problem->detail : NULL);
	result_add_text(row, problem ? problem->hint : NULL);
}

/*
 * (pipeline) returns (table, whether it was found in a schema, collision of its topic, fix). A
 * table has one more row for each of its partitions whose own topic collides.
 */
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
		Problem *collision;
		bool displaced;

		if (!coverage_find(pipeline, coverage_lineage(relid), &rule))
			continue;
		collision = topic_claim(claims, relid, &displaced);
		if (rule.relid != relid && collision == NULL)
			continue;
		result_add(&row, ObjectIdGetDatum(rule.relid));
		result_add(&row, BoolGetDatum(rule.found));
		add_problem(&row, collision);
		result_append(fcinfo, &row);
	}
	return (Datum) 0;
}

/*
 * (pipeline, table, the pipeline's and the table's options as one object, destination). Takes no
 * lock. Returns NULL for a table that no longer exists, or has no one topic.
 */
Datum
cdc_topic(PG_FUNCTION_ARGS)
{
	char *table_name = get_rel_name(PG_GETARG_OID(1));
	char *schema_name = get_namespace_name(get_rel_namespace(PG_GETARG_OID(1)));
	Destination destination = destination_parse(GETARG_CSTRING_OF_TEXT(3));
	Options *options = pipeline_options_for(
		&destination, pipeline_options(GETARG_CSTRING_OF_TEXT(0), PG_GETARG_JSONB_P(2), NIL));
	PipelineTable rule = {.relid = PG_GETARG_OID(1), .options = options};

	if (table_name == NULL || schema_name == NULL || options->format == FORMAT_OUTBOX ||
		!OidIsValid(plan_table_of(rule.relid, &rule)))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text((options_land_in_tables(options) ? landing_name : plan_topic)(
		schema_name, table_name, options, false)));
}

/* (table, a name as a user typed it) returns the column's name, or NULL */
Datum
cdc_find_column(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Shape *shape = shape_build(table, table, NIL);
	int index = shape_find_typed_column(shape, GETARG_CSTRING_OF_TEXT(1));

	if (index < 0)
		index = shape_find_typed_column(shape, trim_spaces(GETARG_CSTRING_OF_TEXT(1)));
	relation_close(table, NoLock);
	if (index < 0)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(shape->columns[index].name));
}

/* Returns false if the table is gone, or not covered. Otherwise the caller closes the table. */
bool
inspection_begin(Inspection *inspection, const char *pipeline, Oid relid)
{
	List *lineage;

	inspection->table = try_relation_open(relid, AccessShareLock);
	if (inspection->table == NULL)
		return false;
	lineage = coverage_lineage(relid);
	inspection->members = inspection->table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
							  ? find_all_inheritors(relid, NoLock, NULL)
							  : list_make1_oid(relid);
	inspection->pipeline = pipeline_load_part(
		pipeline, list_concat(coverage_ancestry(relid), list_copy_tail(inspection->members, 1)));
	if (coverage_find(inspection->pipeline, lineage, &inspection->rule))
		return true;
	inspection_end(inspection);
	return false;
}

/* Returns NULL for a member that holds no rows, or none that are sent. The caller closes it. */
Relation
inspection_open_member(const Inspection *inspection, Oid relid, TablePlan **plan)
{
	Relation stored = try_relation_open(relid, AccessShareLock);
	PipelineTable rule;

	if (stored && (stored->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
				   !coverage_find(inspection->pipeline, coverage_lineage(relid), &rule)))
	{
		relation_close(stored, AccessShareLock);
		stored = NULL;
	}
	if (stored)
		*plan =
			plan_examine(inspection->pipeline, &rule,
						 rule.options->topic_per_partition ? stored : inspection->table, stored);
	return stored;
}

/* No lock is kept, so that a view over many tables does not run out of them. */
void
inspection_end(Inspection *inspection)
{
	relation_close(inspection->table, AccessShareLock);
	settings_release();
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

static TablePlan *
examine_itself(const Inspection *inspection)
{
	return plan_examine(inspection->pipeline, &inspection->rule, inspection->table,
						inspection->table);
}

/* (pipeline, table) returns (key columns, problem, fix, whether it only awaits adding), or NULL */
Datum
cdc_inspect_table(PG_FUNCTION_ARGS)
{
	ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Inspection inspection;
	const TablePlan *own;
	Problem *problem;
	ResultRow row = {0};

	if (!inspection_begin(&inspection, GETARG_CSTRING_OF_TEXT(0), PG_GETARG_OID(1)))
		PG_RETURN_NULL();
	own = examine_itself(&inspection);
	problem = own->problem && own->problem->stops_inserts ? own->problem : NULL;
	for (int i = 0; i < list_length(inspection.members) && problem == NULL; i++)
	{
		TablePlan *plan;
		Relation stored =
			inspection_open_member(&inspection, list_nth_oid(inspection.members, i), &plan);

		if (stored == NULL)
			continue;
		problem = storage_problem(stored, plan->shape);
		if (problem == NULL)
			problem = plan->problem;
		relation_close(stored, AccessShareLock);
	}
	inspection_end(&inspection);

	for (int i = 0; i < own->shape->nkeys; i++)
		accumArrayResult(keys, CStringGetTextDatum(own->shape->columns[own->shape->keys[i]].name),
						 false, TEXTOID, CurrentMemoryContext);
	result_add(&row, makeArrayResult(keys, CurrentMemoryContext));
	add_problem(&row, problem);
	result_add(&row, BoolGetDatum(problem && problem->awaits_adding));
	return result_record(fcinfo, &row);
}

/* (pipeline, table) returns (column, the rule in force, why it is not the one that was set) */
Datum
cdc_inspect_columns(PG_FUNCTION_ARGS)
{
	static const char *const reasons[] = {
		[REASON_NOT_INCLUDED] = "not included",
		[REASON_GENERATED] = "generated from a protected column",
		[REASON_NOT_COMPRESSIBLE] = "not compressible",
	};
	Inspection inspection;
	const TablePlan *plan;

	InitMaterializedSRF(fcinfo, 0);
	if (!inspection_begin(&inspection, GETARG_CSTRING_OF_TEXT(0), PG_GETARG_OID(1)))
		return (Datum) 0;
	plan = examine_itself(&inspection);
	inspection_end(&inspection);

	for (int i = 0; i < plan->shape->ncolumns; i++)
	{
		ResultRow row = {0};

		result_add_text(&row, plan->shape->columns[i].name);
		result_add_text(&row, rule_names[plan->verdicts[i].rule]);
		result_add_text(&row, reasons[plan->verdicts[i].reason]);
		result_append(fcinfo, &row);
	}
	return (Datum) 0;
}
