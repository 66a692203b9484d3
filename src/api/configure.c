/* The C behind the configuration calls: reading what users type. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "api/result.h"
#include "catalog/pipeline.h"
#include "catalog/store.h"
#include "catalog/topic.h"
#include "worker/run_actions.h"

SQL_FUNCTION(cdc_configuration_changed);
SQL_FUNCTION(cdc_option_specs);
SQL_FUNCTION(cdc_canonical_option);
SQL_FUNCTION(cdc_canonical_destination);
SQL_FUNCTION(cdc_name_problem);

/* A trigger, so that a restore or a direct write takes effect just as a call does. */
Datum
cdc_configuration_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	CacheInvalidateRelcacheByRelid(pipeline_signal_relid());
	run_actions_announce_at_commit();
	if (RelationGetRelid(((TriggerData *) fcinfo->context)->tg_relation) == store_relid("_run"))
		run_actions_add(WAKE_AT_COMMIT, 0, "");

	/* Otherwise a crash could undo a commit on which workers and slots have already acted. */
	ForceSyncCommit();
	return PointerGetDatum(NULL);
}

Datum
cdc_option_specs(PG_FUNCTION_ARGS)
{
	static const char *const type_names[] = {
		[OPTION_BOOL] = "boolean", [OPTION_INTEGER] = "integer", [OPTION_STRING] = "string",
		[OPTION_ENUM] = "enum",	   [OPTION_SET] = "list",		 [OPTION_NAMES] = "list",
		[OPTION_PAIRS] = "object",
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
