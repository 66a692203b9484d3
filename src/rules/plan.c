/* A table's plan: what becomes of its changes. It is built once, and again when anything changes.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "catalog/topic.h"
#include "rules/plan.h"
#include "table/utf8.h"

char *
plan_topic(const char *schema_name, const char *table_name, const Options *options)
{
	return topic_sanitize(
		utf8_copy(psprintf("%s.%s.%s", options->topic_prefix, schema_name, table_name)));
}

/* Returns NULL if a pipeline can deliver all the changes that these options ask for. */
Problem *
plan_problem(const Shape *shape, const Options *options)
{
	if (plan_skips(options, OP_UPDATE) && plan_skips(options, OP_DELETE))
		return NULL;
	return shape_identity_problem(shape);
}

void
plan_refuse(const Shape *shape, const Problem *problem)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot capture table %s", shape_qualified_name(shape)),
			errdetail("%s", problem->detail), errhint("%s", problem->hint));
}

/* Allocates in the current memory context. The shape and the options must last as long. */
TablePlan *
plan_create(const Shape *shape, const Options *options)
{
	TablePlan *plan = palloc0(sizeof(TablePlan));

	plan->shape = shape;
	plan->options = options;
	plan->topic = plan_topic(shape->schema_name, shape->table_name, options);
	plan->envelope = envelope_create(shape, options, plan->topic);
	return plan;
}

bool
plan_skips(const Options *options, ChangeOp op)
{
	switch (op)
	{
		case OP_INSERT:
			return options->skip & SKIP_INSERT;
		case OP_UPDATE:
			return options->skip & SKIP_UPDATE;
		case OP_DELETE:
			return options->skip & SKIP_DELETE;
		case OP_TRUNCATE:
			return options->skip & SKIP_TRUNCATE;
		case OP_READ:
			break;
	}
	return false;
}

static bool
key_changed(const Shape *shape, const Row *before, const Row *after)
{
	for (int k = 0; k < shape->nkeys; k++)
	{
		int i = shape->keys[k];
		const Column *column = &shape->columns[i];

		if (before->identity_only && !column->in_identity)
			continue;
		if (before->isnull[i] != after->isnull[i])
			return true;
		if (!before->isnull[i] &&
			!datum_image_eq(before->values[i], after->values[i], column->by_value, column->length))
			return true;
	}
	return false;
}

/* The caller has asked plan_skips(). Leaks into the current memory context. */
void
plan_apply(const TablePlan *plan, const Change *change, Source *source, Sink *sink)
{
	Change deletion;
	Change insertion;

	if (change->op != OP_UPDATE || change->before == NULL ||
		!key_changed(plan->shape, change->before, change->after))
	{
		envelope_emit(plan->envelope, change, source, sink);
		return;
	}

	/* An update alone would leave the old key's row alive downstream. */
	deletion = *change;
	deletion.op = OP_DELETE;
	deletion.after = NULL;
	deletion.rekeyed = change->after;
	envelope_emit(plan->envelope, &deletion, source, sink);

	insertion = *change;
	insertion.op = OP_INSERT;
	insertion.before = NULL;
	insertion.rekeyed = change->before;
	envelope_emit(plan->envelope, &insertion, source, sink);
}
