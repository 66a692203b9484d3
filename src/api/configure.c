/* The C behind the configuration calls: reading what users type, and noticing what they change. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "tcop/deparse_utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "api/result.h"
#include "catalog/pipeline.h"
#include "catalog/store.h"
#include "catalog/topic.h"
#include "worker/run_actions.h"
#include "api/caller.h"

SQL_FUNCTION(cdc_configuration_changed);
SQL_FUNCTION(cdc_option_specs);
SQL_FUNCTION(cdc_canonical_option);
SQL_FUNCTION(cdc_canonical_destination);
SQL_FUNCTION(cdc_destination_password);
SQL_FUNCTION(cdc_has_tables);
SQL_FUNCTION(cdc_backfills_by_itself);
SQL_FUNCTION(cdc_name_problem);
SQL_FUNCTION(cdc_former_column_name);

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

	if (spec->offset == offsetof(Options, row_filter_author))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be set", spec->name),
				errhint("It follows whoever sets row_filter."));
	if (spec->names_a_file && !PG_ARGISNULL(1) &&
		!has_privs_of_role(caller_role(), ROLE_PG_READ_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set option \"%s\"", spec->name),
			errdetail("Only roles with the privileges of pg_read_server_files may name a file."),
			errhint("Give the certificate or key itself, under the name that ends in \"pem\"."));
	result_add_text(&row, spec->name);
	result_add_text(&row,
					PG_ARGISNULL(1) ? NULL : option_canonical(spec, GETARG_CSTRING_OF_TEXT(1)));
	return result_record(fcinfo, &row);
}

Datum
cdc_canonical_destination(PG_FUNCTION_ARGS)
{
	Destination destination = destination_parse(GETARG_CSTRING_OF_TEXT(0));

	if (strcmp(destination.scheme, "file") == 0 &&
		!has_privs_of_role(caller_role(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for a destination on the server's disk"),
			errdetail(
				"Only roles with the privileges of pg_write_server_files may name a directory."));
	PG_RETURN_TEXT_P(cstring_to_text(destination.url));
}

Datum
cdc_destination_password(PG_FUNCTION_ARGS)
{
	const char *password = destination_parse(GETARG_CSTRING_OF_TEXT(0)).password;

	if (password == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(password));
}

Datum
cdc_has_tables(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(kind_has_tables(destination_parse(GETARG_CSTRING_OF_TEXT(0)).kind));
}

Datum
cdc_backfills_by_itself(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(options_want_backfill(pipeline_options("", PG_GETARG_JSONB_P(0), NIL)));
}

Datum
cdc_name_problem(PG_FUNCTION_ARGS)
{
	const char *problem = topic_check_name(GETARG_CSTRING_OF_TEXT(0));

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

/* For an event trigger. Returns NULL unless the command renames a column. */
Datum
cdc_former_column_name(PG_FUNCTION_ARGS)
{
	const Node *statement = ((CollectedCommand *) PG_GETARG_POINTER(0))->parsetree;

	if (statement == NULL || !IsA(statement, RenameStmt) ||
		((RenameStmt *) statement)->subname == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(((RenameStmt *) statement)->subname));
}
