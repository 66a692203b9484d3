/* The C behind the configuration calls: reading what users type, and examining their tables. */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/result.h"
#include "catalog/pipeline.h"
#include "catalog/topic.h"
#include "rules/plan.h"
#include "worker/run_actions.h"

SQL_FUNCTION(cdc_configuration_changed);
SQL_FUNCTION(cdc_option_specs);
SQL_FUNCTION(cdc_canonical_option);
SQL_FUNCTION(cdc_canonical_destination);
SQL_FUNCTION(cdc_name_problem);
SQL_FUNCTION(cdc_topic);
SQL_FUNCTION(cdc_inspect_table);

/* A trigger, so that a restore or a direct write takes effect just as a call does. */
Datum
cdc_configuration_changed(PG_FUNCTION_ARGS)
{
	CacheInvalidateRelcacheByRelid(pipeline_signal_relid());
	run_actions_announce_at_commit();

	/* Otherwise a crash could undo a commit on which workers and slots have already acted. */
	ForceSyncCommit();
	return PointerGetDatum(NULL);
}

Datum
cdc_option_specs(PG_FUNCTION_ARGS)
{
	static const char *const type_names[] = {
		[OPTION_BOOL] = "boolean", [OPTION_INTEGER] = "integer", [OPTION_STRING] = "string",
		[OPTION_ENUM] = "enum",	   [OPTION_SET] = "list",
	};

	InitMaterializedSRF(fcinfo, 0);
	for (const OptionSpec *spec = option_specs; spec->name; spec++)
	{
		ResultRow row = {0};

		result_add_text(&row, spec->name);
		result_add_text(&row, type_names[spec->type]);
		result_add_text(&row, spec->default_value);
		result_add(&row, BoolGetDatum((spec->scope & ON_PIPELINE) != 0));
		result_add(&row, BoolGetDatum((spec->scope & ON_TABLE) != 0));
		result_add_text(&row, spec->description);
		result_append(fcinfo, &row);
	}
	return (Datum) 0;
}

/* (name, value or NULL, whether it is for a table) */
Datum
cdc_canonical_option(PG_FUNCTION_ARGS)
{
	const OptionSpec *spec = option_find(PG_ARGISNULL(0) ? "" : GETARG_CSTRING_OF_TEXT(0),
										 PG_GETARG_BOOL(2) ? ON_TABLE : ON_PIPELINE);
	ResultRow row = {0};

	result_add_text(&row, spec->name);
	result_add_text(&row,
					PG_ARGISNULL(1) ? NULL : option_canonical(spec, GETARG_CSTRING_OF_TEXT(1)));
	return result_record(fcinfo, &row);
}

Datum
cdc_canonical_destination(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(destination_parse(GETARG_CSTRING_OF_TEXT(0)).url));
}

Datum
cdc_name_problem(PG_FUNCTION_ARGS)
{
	const char *problem = topic_check_name(GETARG_CSTRING_OF_TEXT(0));

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

/* The next two take (pipeline, table, the pipeline's and the table's options as one object). */
static Options *
options_argument(FunctionCallInfo fcinfo)
{
	return pipeline_options(GETARG_CSTRING_OF_TEXT(0), PG_GETARG_JSONB_P(2), NIL);
}

/* Takes no lock. Returns NULL for a table that no longer exists. */
Datum
cdc_topic(PG_FUNCTION_ARGS)
{
	char *table_name = get_rel_name(PG_GETARG_OID(1));
	char *schema_name = get_namespace_name(get_rel_namespace(PG_GETARG_OID(1)));

	if (table_name == NULL || schema_name == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(
		cstring_to_text(plan_topic(schema_name, table_name, options_argument(fcinfo))));
}

static Problem *
storage_problem(Relation stored, const Shape *shape)
{
	Problem *problem = palloc(sizeof(Problem));

	if (stored->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		*problem = (Problem){psprintf("Partition %s is a foreign table, whose changes are not in "
									  "this server's WAL.",
									  shape->stored_name),
							 "Add the other partitions one by one."};
	else if (!RelationIsPermanent(stored))
		*problem = (Problem){psprintf("Table %s is unlogged, so its changes are not in the WAL.",
									  shape->stored_name),
							 psprintf("Run ALTER TABLE %s SET LOGGED.", shape->stored_name)};
	else
		return NULL;
	return problem;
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
			Shape *shape = shape_build(table, stored);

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
	Relation table = try_relation_open(PG_GETARG_OID(1), AccessShareLock);
	ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Problem *problem;
	Shape *shape;
	ResultRow row = {0};

	if (table == NULL)
		PG_RETURN_NULL();
	shape = shape_build(table, table);
	problem = find_problem(table, options_argument(fcinfo));
	relation_close(table, AccessShareLock);

	for (int i = 0; i < shape->nkeys; i++)
		accumArrayResult(keys, CStringGetTextDatum(shape->columns[shape->keys[i]].name), false,
						 TEXTOID, CurrentMemoryContext);
	result_add(&row, makeArrayResult(keys, CurrentMemoryContext));
	result_add_text(&row, problem ? problem->detail : NULL);
	result_add_text(&row, problem ? problem->hint : NULL);
	return result_record(fcinfo, &row);
}
