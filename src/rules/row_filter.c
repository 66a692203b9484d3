/*
 * The condition that a table's rows must meet to be sent.
 *
 * It runs during decoding, where no table can be read and the answer must be the same on replay. So
 * it may call only immutable functions, and of those only the server's own and ones written in C.
 * It has the rights of its author.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "format/settings.h"
#include "rules/row_filter.h"
#include "catalog/identity.h"
#include "table/retry.h"

/* No role has this OID, so it has the rights of PUBLIC. */
#define NOBODY (FirstNormalObjectId - 1)

struct RowFilter
{
	const Shape *shape;
	Oid author;
	pg_tz *time_zone;
	Bitmapset *columns;
	ExprState *expression;
	ExprContext *context; /* its parameters are the columns */
};

static void refuse(const char *why) __attribute__((noreturn));

static void
refuse(const char *why)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", why));
}

/* A column becomes a parameter, so the table itself is never opened. */
static Node *
resolve_column(ParseState *parser, ColumnRef *reference)
{
	RowFilter *filter = parser->p_ref_hook_state;
	Node *name = llast(reference->fields);
	int index = list_length(reference->fields) == 1 && IsA(name, String)
					? shape_find_typed_column(filter->shape, strVal(name))
					: -1;
	Param *parameter = makeNode(Param);

	if (list_length(reference->fields) > 1)
		refuse("its columns must stand without their table's name");
	if (index < 0)
		refuse(psprintf("there is no column \"%s\"", NameListToString(reference->fields)));
	filter->columns = bms_add_member(filter->columns, index);
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = index + 1;
	parameter->paramtype = filter->shape->columns[index].type;
	parameter->paramtypmod = filter->shape->columns[index].typmod;
	parameter->paramcollid = filter->shape->columns[index].collation;
	parameter->location = reference->location;
	return (Node *) parameter;
}

static bool
has_subquery(Node *node, void *context)
{
	return node && (IsA(node, SubLink) || raw_expression_tree_walker(node, has_subquery, context));
}

/* The parser takes an expression as the rest of a SELECT, which must have nothing more. */
Node *
row_filter_parse(const char *condition)
{
	RawStmt *raw = linitial(raw_parser(condition, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, raw->stmt);
	SelectStmt *bare = makeNode(SelectStmt);
	ResTarget *target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;

	bare->targetList = select->targetList;
	bare->limitOption = select->limitOption;
	if (target == NULL || target->name || !equal(select, bare))
		refuse("a condition must be one expression");
	if (has_subquery(target->val, NULL))
		refuse("a condition cannot have a subquery");
	return target->val;
}

static bool
is_users_code(Oid function, void *context)
{
	HeapTuple tuple;
	Oid language;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != ClanguageId && language != INTERNALlanguageId;
}

/* A domain's constraints can call anything. */
static bool
runs_users_code(Node *node, void *context)
{
	return node &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_users_code, NULL) ||
			expression_tree_walker(node, runs_users_code, context));
}

/* Such as a comparison of a timestamp and a timestamptz. */
static bool
depends_on_more_than_time_zone(Oid function, void *context)
{
	Oid *types;
	int count;
	bool of_times = false;

	if (func_volatile(function) != PROVOLATILE_STABLE || function >= FirstNormalObjectId)
		return func_volatile(function) != PROVOLATILE_IMMUTABLE;
	get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
		of_times |= TypeCategory(types[i]) == TYPCATEGORY_DATETIME;
	return !of_times || function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ;
}

static bool
is_mutable_in_one_zone(Node *node, void *context)
{
	return node && (IsA(node, SQLValueFunction) ||
					check_functions_in_node(node, depends_on_more_than_time_zone, NULL) ||
					expression_tree_walker(node, is_mutable_in_one_zone, context));
}

/* The parser has turned a literal such as 'now' into a constant, so only its text can tell. */
static bool
names_a_moving_time(Node *node, void *condition)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	const Const *constant = node && IsA(node, Const) ? (Const *) node : NULL;
	Oid type;
	char *literal;

	if (constant == NULL)
		return node && expression_tree_walker(node, names_a_moving_time, condition);
	type = get_base_element_type(constant->consttype);
	type = OidIsValid(type) ? type : constant->consttype;
	if (constant->location < 0 ||
		(TypeCategory(type) != TYPCATEGORY_DATETIME && TypeCategory(type) != TYPCATEGORY_RANGE))
		return false;

	literal = pstrdup((char *) condition + constant->location);
	literal += strcspn(literal, "'");
	literal += *literal != '\0';
	literal[strcspn(literal, "'")] = '\0';
	for (size_t i = 0; i < lengthof(words); i++)
		if (strcasestr(literal, words[i]))
			return true;
	return false;
}

/* The operators of a type such as citext are in its schema. Without it, text's would apply. */
void
row_filter_set_search_path(const Shape *shape)
{
	StringInfo path = makeStringInfo();

	appendStringInfoString(path, "pg_catalog");
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].type >= FirstNormalObjectId)
			appendStringInfo(path, ",%s",
							 quote_identifier(get_namespace_name(GetSysCacheOid1(
								 TYPEOID, Anum_pg_type_typnamespace,
								 ObjectIdGetDatum(getBaseType(shape->columns[i].type))))));
	appendStringInfoString(path, ",pg_temp");
	set_config_option("search_path", path->data, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
					  false);
}

static void
compile(RowFilter *filter, const char *condition)
{
	ParseState *parser = make_parsestate(NULL);
	int level = NewGUCNestLevel();
	Node *node;

	row_filter_set_search_path(filter->shape);
	parser->p_sourcetext = condition;
	parser->p_pre_columnref_hook = resolve_column;
	parser->p_ref_hook_state = filter;
	node = transformExpr(parser, row_filter_parse(condition), EXPR_KIND_WHERE);
	node = coerce_to_boolean(parser, node, "row_filter");
	assign_expr_collations(parser, node);
	AtEOXact_GUC(true, level);

	if (runs_users_code(node, NULL))
		refuse(
			"it calls a function that is neither built in nor written in C, or casts to a domain");
	if (names_a_moving_time(node, unconstify(char *, condition)))
		refuse("it names a time that moves, such as 'now'");
	node = (Node *) expression_planner((Expr *) node);
	if (filter->time_zone ? is_mutable_in_one_zone(node, NULL) : contain_mutable_functions(node))
		refuse("it is not immutable, as when it depends on the clock or the time zone");

	filter->expression = ExecInitExpr((Expr *) node, NULL);
	filter->context = CreateStandaloneExprContext();
	filter->context->ecxt_param_list_info = makeParamList(filter->shape->ncolumns);
	for (int i = 0; i < filter->shape->ncolumns; i++)
		filter->context->ecxt_param_list_info->params[i] =
			(ParamExternData){.isnull = true, .ptype = filter->shape->columns[i].type};
}

/* Returns NULL, and sets the problem, if the condition does not suit the table. */
RowFilter *
row_filter_create(const Shape *shape, Condition condition, Problem **problem)
{
	RowFilter *filter = palloc0(sizeof(RowFilter));
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	filter->shape = shape;
	filter->author = OidIsValid(condition.author) ? condition.author : NOBODY;
	filter->time_zone = condition.time_zone ? pg_tzset(condition.time_zone) : NULL;
	settings_pin();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		Identity outer = identity_assume(filter->author);

		compile(filter, condition.text);
		identity_restore(outer);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return filter;
	if (!error_would_recur(error->sqlerrcode))
		ReThrowError(error);
	*problem = problem_create(
		true, psprintf("Its %s cannot be used: %s.", condition.called, error->message),
		"Give one immutable condition on the table's columns.");
	return NULL;
}

const Bitmapset *
row_filter_columns(const RowFilter *filter)
{
	return filter->columns;
}

/* As in WHERE, a null result is false. */
bool
row_filter_passes(RowFilter *filter, const Row *row)
{
	ParamExternData *parameters = filter->context->ecxt_param_list_info->params;
	MemoryContext memory = CurrentMemoryContext;
	volatile bool passes = false;
	pg_tz *outer_zone = session_timezone;
	Identity outer = identity_assume(filter->author);

	for (int i = bms_next_member(filter->columns, -1); i >= 0;
		 i = bms_next_member(filter->columns, i))
	{
		parameters[i].value = row->values[i];
		parameters[i].isnull = row->isnull[i];
	}

	PG_TRY();
	{
		bool isnull;

		session_timezone = filter->time_zone ? filter->time_zone : outer_zone;
		passes =
			DatumGetBool(ExecEvalExpr(filter->expression, filter->context, &isnull)) && !isnull;
	}
	PG_CATCH();
	{
		int code = geterrcode();

		session_timezone = outer_zone;

		/* The server's own message could quote a protected value. */
		if (!error_would_recur(code))
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		FlushErrorState();
		ereport(ERROR, errcode(code),
				errmsg("the row_filter of table %s fails on a row, with SQLSTATE %s",
					   shape_qualified_name(filter->shape), unpack_sql_state(code)),
				errhint("Give a condition that works for every row."));
	}
	PG_END_TRY();
	session_timezone = outer_zone;
	identity_restore(outer);
	return passes;
}
