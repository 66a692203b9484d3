/* A table's plan: what becomes of its changes. It is built once, and anew when anything changes. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/topic.h"
#include "catalog/utf8.h"
#include "rules/plan.h"
#include "rules/landing.h"
#include "format/table_rows.h"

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
plan_topic(const char *schema_name, const char *table_name, const Options *options, bool of_history)
{
	return topic_sanitize(utf8_copy(psprintf("%s.%s.%s%s", options->topic_prefix, schema_name,
											 options->alias ? options->alias : table_name,
											 of_history ? HISTORY_SUFFIX : "")));
}

/* Is this operation kept from the table's own topic? */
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
			return (~options->skip & (SKIP_INSERT | SKIP_UPDATE | SKIP_DELETE)) == 0;
	}
	return false;
}

/* Is it sent nowhere at all? A history has every change. */
bool
plan_ignores(const Options *options, ChangeOp op)
{
	return plan_skips(options, op) && !options->history;
}

static Problem *
options_problem(const Shape *shape, const Options *options, bool is_partition)
{
	if (shape->missing_key_column)
		return shape_missing_column(shape, shape->missing_key_column, "key_columns");
	if (options->alias && options->topic_per_partition && is_partition)
		return problem_create(true, "Its partitions cannot each have a topic under the one alias.",
							  "Reset the option alias or topic_per_partition.");
	if (options->format == FORMAT_OUTBOX && (options->history || options->soft_delete))
		return problem_create(
			true, "An outbox sends only inserts, so it has neither history nor soft deletes.",
			"Turn the options history and soft_delete off for this table.");
	if (options->format != FORMAT_DEBEZIUM && options->destination_kind == TO_FILES)
		return problem_create(
			true,
			"A file has no keys or headers, so it needs the whole envelope to tell one change from another.",
			"Reset the option format. For plain rows, set file_format to csv or parquet.");
	if (options->compaction && options->transaction_metadata)
		return problem_create(
			true,
			"Compaction merges changes across transactions, so their events cannot be counted.",
			"Turn the option compaction or transaction_metadata off.");
	return NULL;
}

static Problem *
needs_full_identity(const Shape *shape, const char *detail)
{
	return problem_create(
		false, detail, psprintf("Run ALTER TABLE %s REPLICA IDENTITY FULL.", shape->stored_name));
}

/* Whatever needs a row's old values is checked here: the WAL has those of the replica identity. */
static Problem *
old_values_problem(const TablePlan *plan)
{
	const Shape *shape = plan->shape;
	const Options *options = plan->options;
	bool flags_whole_row = options->soft_delete && !options_make_rows(options);
	Problem *problem;

	if (!shape->has_rows || (plan_ignores(options, OP_UPDATE) && plan_ignores(options, OP_DELETE)))
		return NULL;
	problem = shape_identity_problem(shape);
	if (!problem && options_land_in_tables(options))
		problem = landing_keyless_problem(plan);
	else if (!problem && options->format == FORMAT_FLAT && shape->nkeys == 0)
		problem = problem_create(
			false,
			"It has no key, so in the flat format nothing says which row an update or a delete is about.",
			"Give it a key, choose another format, or set its option skip to 'update,delete'.");
	if (problem || shape->full_identity)
		return problem;

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const char *user = plan->filter && bms_is_member(i, row_filter_columns(plan->filter))
							   ? "row_filter"
						   : bms_is_member(i, plan->placing) ? "soft partition or merge predicate"
															 : NULL;

		if (user && !shape->columns[i].in_identity)
			return needs_full_identity(
				shape,
				psprintf(
					"Its %s needs the old value of column \"%s\", which is not in the replica identity.",
					user, shape->columns[i].name));
	}

	if (flags_whole_row)
		problem = needs_full_identity(
			shape,
			"A soft delete sends the row's values, which the WAL has only under REPLICA IDENTITY FULL.");
	else if (options->skip & SKIP_UNCHANGED)
		problem = needs_full_identity(
			shape,
			"Only under REPLICA IDENTITY FULL does the WAL tell that an update changed nothing.");

	/* Changes from before the ALTER TABLE that can be sent all the same. */
	if (problem)
	{
		problem->spares_updates = true;
		problem->spares_deletes = !flags_whole_row;
	}
	return problem;
}

static Problem *
add_projection(TablePlan *plan, const Pipeline *pipeline, bool for_history)
{
	Rendition *rendition = for_history ? &plan->history : &plan->current;

	rendition->projection =
		projection_create(pipeline, plan->options, plan->shape, plan->verdicts, for_history);
	return projection_problem(rendition->projection);
}

/*
 * All of a plan but its encoders, which is enough to know its problem. The rows of "stored" are
 * sent as those of "table". The pipeline may be NULL; it must last as long as the plan, which is in
 * the current memory context.
 */
TablePlan *
plan_examine(const Pipeline *pipeline, const PipelineTable *rule, Relation table, Relation stored)
{
	const Options *options = rule->options;
	TablePlan *plan = palloc0(sizeof(TablePlan));
	Problem *problem;
	Shape *shape;

	plan->pipeline = pipeline;
	plan->options = options;
	plan->shape = shape = shape_build(table, stored, options->key_columns);
	shape->captured_as = rule->relid;
	plan->verdicts = column_rules_resolve(pipeline, RelationGetRelid(stored), plan->shape, options);

	problem = column_rules_problem(pipeline, rule, plan->shape, plan->verdicts);
	if (!problem)
		problem = options_problem(plan->shape, options, RelationGetRelid(stored) != rule->relid);
	if (!problem && options->row_filter)
		plan->filter = row_filter_create(
			plan->shape,
			(Condition){options->row_filter, "row_filter", options->row_filter_role, NULL},
			&problem);
	if (!problem)
		problem = add_projection(plan, pipeline, false);
	if (!problem && options->history)
		problem = add_projection(plan, pipeline, true);
	if (!problem && options_land_in_tables(options))
		problem = landing_examine(plan);
	if (!problem && options_make_parquet(options))
		problem = landing_parquet_problem(plan);
	if (!problem && options->format == FORMAT_OUTBOX)
		problem = outbox_route_problem(projection_shape(plan->current.projection), options);
	plan->problem = problem ? problem : old_values_problem(plan);
	return plan;
}

static void
add_writer(const TablePlan *plan, Rendition *rendition, bool for_history)
{
	const Shape *shape = projection_shape(rendition->projection);
	char *topic =
		plan_topic(plan->shape->schema_name, plan->shape->table_name, plan->options, for_history);

	if (!plan->makes_rows)
		rendition->writer = envelope_create(shape, plan->options, topic);
	else if (options_log_rows(plan->options))
		rendition->writer = table_rows_create(shape, plan->options, (Copy){.name = topic});
	else
		rendition->writer = landing_writer(plan, for_history);
}

/*
 * Makes a plan ready for use. It must have no problem that stops inserts. Where rows cannot
 * be held, as in a preview, they are shown as messages.
 */
void
plan_complete(TablePlan *plan, bool can_hold_rows)
{
	const Projection *projection = plan->current.projection;
	Bitmapset *lacking;

	plan->makes_rows = can_hold_rows && options_make_rows(plan->options);
	plan->needs_whole_rows = plan->makes_rows && (options_make_files(plan->options) ||
												  !options_want_backfill(plan->options) ||
												  plan_skips(plan->options, OP_INSERT));
	plan->published = projection_sources(projection, NULL);
	if (plan->options->format == FORMAT_OUTBOX)
	{
		plan->current.outbox = outbox_route_create(projection_shape(projection), plan->options);
		return;
	}

	add_writer(plan, &plan->current, false);
	if (plan->options->history)
		add_writer(plan, &plan->history, true);
	lacking = plan->makes_rows ? NULL : envelope_lacks_placeholders(plan->current.writer);
	plan->lacks_placeholder = lacking ? projection_sources(projection, lacking) : NULL;
}

void
plan_refuse(const Shape *shape, const Problem *problem)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot capture table %s", shape_qualified_name(shape)),
			errdetail("%s", problem->detail), errhint("%s", problem->hint));
}
