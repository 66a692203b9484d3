/*
 * The one way into the calls that are written in SQL: it checks the caller, runs the call as the
 * extension's owner, and has it recorded.
 *
 * SECURITY DEFINER would not do, since such a function cannot tell who called it. The session's
 * user may be a superuser who is merely running someone else's function.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "parser/parse_func.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "api/caller.h"
#include "api/result.h"
#include "catalog/destination.h"
#include "catalog/store.h"
#include "worker/run_actions.h"

SQL_FUNCTION(cdc_call);
SQL_FUNCTION(cdc_caller);

typedef struct Call
{
	char *name;
	Oid owner;
	char **argument_names;
	FmgrInfo body;
} Call;

/* Invalid outside a call. */
static Oid caller = InvalidOid;

Oid
caller_role(void)
{
	return OidIsValid(caller) ? caller : GetUserId();
}

Datum
cdc_caller(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(caller_role());
}

Visit
caller_visit(void)
{
	return (Visit){identity_assume(caller_role()), NewGUCNestLevel()};
}

void
caller_leave(Visit visit)
{
	AtEOXact_GUC(false, visit.settings_level);
	identity_restore(visit.outer);
}

static Call *
describe(FmgrInfo *function)
{
	MemoryContext outer = MemoryContextSwitchTo(function->fn_mcxt);
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function->fn_oid));
	Call *call = palloc0(sizeof(Call));
	Oid *types;
	char *modes;

	call->name = pstrdup(NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname));
	call->owner = ((Form_pg_proc) GETSTRUCT(tuple))->proowner;
	get_func_arg_info(tuple, &types, &call->argument_names, &modes);
	ReleaseSysCache(tuple);
	MemoryContextSwitchTo(outer);
	return call;
}

/* The function of the same arguments whose name begins with "_do_". */
static void
find_body(Call *call, FmgrInfo *function)
{
	Oid *types;
	int count;

	get_func_signature(function->fn_oid, &types, &count);
	fmgr_info_cxt(LookupFuncName(list_make2(makeString(EXTENSION_SCHEMA),
											makeString(psprintf("_do_%s", call->name))),
								 count, types, false),
				  &call->body, function->fn_mcxt);
	fmgr_info_set_expr(function->fn_expr, &call->body);
}

/*
 * Calls a function of (call, pipeline, table, arguments), which sees the present at any
 * isolation level.
 */
static void
consult(const char *function, const char *name, NullableDatum pipeline, NullableDatum table,
		List *arguments)
{
	Oid types[] = {TEXTOID, TEXTOID, REGCLASSOID, TEXTARRAYOID};
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Datum values[] = {CStringGetTextDatum(name), pipeline.value, table.value, 0};
	char nulls[] = {' ', pipeline.isnull ? 'n' : ' ', table.isnull ? 'n' : ' ', ' '};
	SPIPlanPtr plan;
	ListCell *cell;

	foreach (cell, arguments)
		accumArrayResult(array, lfirst(cell) ? CStringGetTextDatum(lfirst(cell)) : 0,
						 lfirst(cell) == NULL, TEXTOID, CurrentMemoryContext);
	values[3] = makeArrayResult(array, CurrentMemoryContext);
	SPI_connect();
	plan = SPI_prepare(psprintf("SELECT cdc.%s($1, $2, $3, $4)", function), lengthof(types), types);
	if (SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false, true,
							 0) < 0)
		elog(ERROR, "could not call cdc.%s()", function);
	SPI_finish();
}

static bool
is_secret(const Call *call, const char *argument)
{
	return strcmp(argument, "salt") == 0 || strcmp(argument, "key") == 0 ||
		   (strcmp(argument, "value") == 0 && strcmp(call->name, "set_secret") == 0);
}

/* Names and texts in turn, of those after the pipeline and the table. */
static List *
list_arguments(const Call *call, FunctionCallInfo fcinfo, int first)
{
	List *arguments = NIL;

	for (int i = first; i < PG_NARGS(); i++)
	{
		Oid output;
		bool is_varlena;
		char *shown;

		if (is_secret(call, call->argument_names[i]))
			continue;
		getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, i), &output, &is_varlena);
		shown = PG_ARGISNULL(i) ? NULL : OidOutputFunctionCall(output, PG_GETARG_DATUM(i));
		if (shown && strcmp(call->argument_names[i], "destination") == 0)
			shown = destination_parse(shown).url;
		arguments = lappend(lappend(arguments, call->argument_names[i]), shown);
	}
	return arguments;
}

static Datum
run_body(Call *call, FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;
	Datum result;

	if (!OidIsValid(call->body.fn_oid))
		find_body(call, function);
	fcinfo->flinfo = &call->body;
	result = FunctionCallInvoke(fcinfo);
	fcinfo->flinfo = function;
	return result;
}

/* The two that only look are needed most when something is wrong. */
static void
require_same_version(const Call *call)
{
	const char *problem = store_version_problem();

	if (problem && strcmp(call->name, "check") != 0 && strcmp(call->name, "metrics") != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot call cdc.%s() during an upgrade", call->name),
				errhint("%s", problem));
}

/* The first argument, if there is one, is the pipeline. A table is the second. */
static Datum
run_checked(Call *call, FunctionCallInfo fcinfo)
{
	NullableDatum none = {.isnull = true};
	bool has_table = PG_NARGS() > 1 && strcmp(call->argument_names[1], "tbl") == 0;
	NullableDatum pipeline = PG_NARGS() > 0 ? fcinfo->args[0] : none;
	NullableDatum table = has_table ? fcinfo->args[1] : none;
	uint64 changes = run_actions_count();
	Datum result;

	require_same_version(call);
	if (!superuser_arg(caller))
	{
		consult("_await_turn", call->name, pipeline, table, NIL);
		consult("_authorize", call->name, pipeline, table, NIL);
	}
	result = run_body(call, fcinfo);
	if (run_actions_count() != changes)
		consult("_audit", call->name, pipeline, table,
				list_arguments(call, fcinfo, has_table ? 2 : 1));
	return result;
}

static void rethrow_plainly(MemoryContext memory) __attribute__((noreturn));

/* Which of our functions called which would bury the message. The caller's own context stays. */
static void
rethrow_plainly(MemoryContext memory)
{
	ErrorData *error;
	char *rest = NULL;

	MemoryContextSwitchTo(memory);
	error = CopyErrorData();
	FlushErrorState();
	for (char *at = error->context; at && (at = strstr(at, "function cdc._do_")) != NULL; at = rest)
		rest = strchrnul(at, '\n');
	if (rest && error->sqlerrcode != ERRCODE_INTERNAL_ERROR)
		error->context = *rest ? rest + 1 : NULL;
	ReThrowError(error);
}

static Datum
as_owner(Datum (*work)(Call *, FunctionCallInfo), Call *call, FunctionCallInfo fcinfo)
{
	MemoryContext memory = CurrentMemoryContext;
	Oid outer_caller = caller;
	Identity outer = identity_assume_with(call->owner, 0);
	Datum result = 0;

	caller = outer.role;
	PG_TRY();
	{
		result = work(call, fcinfo);
	}
	PG_CATCH();
	{
		caller = outer_caller;
		rethrow_plainly(memory);
	}
	PG_END_TRY();
	caller = outer_caller;
	identity_restore(outer);
	return result;
}

Datum
cdc_call(PG_FUNCTION_ARGS)
{
	Call *call = fcinfo->flinfo->fn_extra;

	if (call == NULL)
		call = fcinfo->flinfo->fn_extra = describe(fcinfo->flinfo);

	/* One call can make another. */
	if (OidIsValid(caller) && GetUserId() == call->owner)
		return run_body(call, fcinfo);
	return as_owner(run_checked, call, fcinfo);
}

static Datum
authorize(Call *call, FunctionCallInfo fcinfo)
{
	consult("_authorize", call->name, fcinfo->args[0], (NullableDatum){.isnull = true}, NIL);
	return 0;
}

/* The pipeline is its first argument. */
void
caller_require_pipeline(FunctionCallInfo fcinfo)
{
	if (!superuser())
		as_owner(authorize, describe(fcinfo->flinfo), fcinfo);
}
