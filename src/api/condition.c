/*
 * The condition of cdc.backfill(). The worker evaluates it as it does a row filter, and perhaps
 * days later. So all that depends on the caller's clock or settings is worked out here.
 */
#include "postgres.h"

#include "access/relation.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "pgtime.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "api/result.h"
#include "format/settings.h"
#include "rules/row_filter.h"
#include "catalog/options.h"
#include "api/caller.h"

SQL_FUNCTION(cdc_settle_condition);

static void
name_condition(void *condition)
{
	int position = geterrposition();

	errposition(0);
	internalerrposition(position);
	internalerrquery(condition);
	errcontext("condition of the backfill");
}

static Node *
analyze(Relation table, char *condition)
{
	ErrorContextCallback context = {error_context_stack, name_condition, condition};
	ParseState *parser = make_parsestate(NULL);
	Node *node;

	if (strlen(condition) > MAX_CONDITION_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the condition is longer than 64kB"));
	error_context_stack = &context;
	parser->p_sourcetext = condition;
	addNSItemToQuery(
		parser, addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL, false, false),
		false, true, true);
	node = transformExpr(parser, row_filter_parse(condition), EXPR_KIND_WHERE);
	node = coerce_to_boolean(parser, node, "WHERE");
	assign_expr_collations(parser, node);
	error_context_stack = context.previous;
	return node;
}

/* (table, condition) returns the condition with constants for all that is stable. */
Datum
cdc_settle_condition(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Shape *shape = shape_build(table, table, NIL);
	Condition settled = {.called = "condition",
						 .author = caller_role(),
						 .time_zone = pg_get_timezone_name(session_timezone)};
	PlannerGlobal global = {.type = T_PlannerGlobal};
	PlannerInfo planner = {.type = T_PlannerInfo, .glob = &global};
	Problem *problem = NULL;
	Visit visit = caller_visit();
	Node *node;

	row_filter_set_search_path(shape);
	node = estimate_expression_value(&planner, analyze(table, GETARG_CSTRING_OF_TEXT(1)));
	caller_leave(visit);

	settings_pin();
	settled.text = deparse_expression(
		node, deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table)), false,
		false);
	row_filter_create(shape, settled, &problem);
	settings_release();
	if (problem)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot backfill table %s", RelationGetRelationName(table)),
				errdetail("%s", problem->detail), errhint("%s", problem->hint));
	relation_close(table, NoLock);
	PG_RETURN_TEXT_P(cstring_to_text(settled.text));
}
