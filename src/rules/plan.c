/* A table's plan: what becomes of its changes. It is built once, and again when anything changes.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "catalog/topic.h"
#include "rules/plan.h"
#include "table/utf8.h"

/*
 * The relation under whose name and columns the rows of another are sent. Invalid for a
 * partitioned table whose partitions stand for themselves.
 */
Oid
plan_table_of(Oid stored, const PipelineTable *rule)
{
	if (!rule->options->topic_per_partition)
		return rule->relid;
	return get_rel_relkind(stored) == RELKIND_PARTITIONED_TABLE ? InvalidOid : stored;
}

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
	if (options->format == FORMAT_OUTBOX)
		return outbox_route_problem(shape, options);
	if (shape->missing_key_column)
		return shape_missing_column(shape, shape->missing_key_column, "key_columns");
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

/*
 * Allocates in the current memory context. The shape and the options must last as long, and have no
 * problem that stops inserts.
 */
TablePlan *
plan_create(const Shape *shape, const Options *options)
{
	TablePlan *plan = palloc0(sizeof(TablePlan));

	plan->shape = shape;
	plan->options = options;
	if (options->format == FORMAT_OUTBOX)
		plan->outbox = outbox_route_create(shape, options);
	else
	{
		plan->envelope = envelope_create(
			shape, options, plan_topic(shape->schema_name, shape->table_name, options));
		plan->lacks_placeholder = envelope_lacks_placeholders(plan->envelope);
	}
	return plan;
}

bool
plan_skips(const Options *options, ChangeOp op)
{
	/* An outbox row has done its work once it is inserted. */
	if (options->format == FORMAT_OUTBOX && op != OP_INSERT && op != OP_READ)
		return true;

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
key_changed(const Shape *shape, const Change *change)
{
	const Row *before = change->before;
	const Row *after = change->after;

	for (int k = 0; before && after && k < shape->nkeys; k++)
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

/* Of the new row's unavailable columns, those for which a placeholder will not do. */
Bitmapset *
plan_columns_to_fill(const TablePlan *plan, const Change *change)
{
	Bitmapset *unavailable = change->after->unavailable;

	/* Under a new key, a consumer has no earlier value to keep. */
	if (plan->options->toast == TOAST_FILL || key_changed(plan->shape, change))
		return bms_copy(unavailable);
	return bms_intersect(unavailable, plan->lacks_placeholder);
}

/* The caller has asked plan_skips(). Leaks into the current memory context. */
void
plan_apply(const TablePlan *plan, const Change *change, Source *source, Sink *sink)
{
	Change deletion;
	Change insertion;

	if (plan->outbox)
	{
		outbox_route_emit(plan->outbox, change, source, sink);
		return;
	}
	if (!key_changed(plan->shape, change))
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
