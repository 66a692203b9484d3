/* The part of a plan that is particular to destinations with tables. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/coverage.h"
#include "catalog/utf8.h"
#include "format/table_rows.h"
#include "rules/landing.h"

#define LONGEST_PARTITION_SUFFIX "_2000_01_01"

/* NULL for the URL's database. */
static const char *
schema_of_copy(const char *schema_name, const Options *options)
{
	return options->destination_schema							? options->destination_schema
		   : options->destination_kind != TO_TABLES_IN_DATABASE ? schema_name
																: NULL;
}

char *
landing_name(const char *schema_name, const char *table_name, const Options *options,
			 bool of_history)
{
	return quote_qualified_identifier(schema_of_copy(schema_name, options),
									  psprintf("%s%s", options->alias ? options->alias : table_name,
											   of_history ? HISTORY_SUFFIX : ""));
}

static bool
can_split(const Column *column)
{
	Oid type = getBaseType(column->type);

	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static bool
can_prune(const Column *column)
{
	TYPCATEGORY category = TypeCategory(column->type);

	return column->not_null &&
		   (category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME ||
			category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ||
			getBaseType(column->type) == UUIDOID);
}

static Problem *
place_by(TablePlan *plan, const char *name, const char *option, bool (*suits)(const Column *),
		 const char *what_suits)
{
	int index = shape_find_typed_column(plan->shape, name);

	if (index < 0)
		return shape_missing_column(plan->shape, name, option);
	if (rule_protects(plan->verdicts[index].rule) || !suits(&plan->shape->columns[index]))
		return problem_create(
			true, psprintf("Column \"%s\" does not suit the option %s.", name, option),
			psprintf("Choose %s that is not excluded, hashed or encrypted.", what_suits));
	plan->placing = bms_add_member(plan->placing, index);
	return NULL;
}

/* The destination would cut a longer one short, and two could then be the same. */
static Problem *
names_problem(const Shape *copy, const char *suffix)
{
	if (strlen(utf8_copy(copy->table_name)) + strlen(suffix) >= NAMEDATALEN)
		return problem_create(
			true, psprintf("The name \"%s%s\" is too long for a table.", copy->table_name, suffix),
			"Give it a shorter alias.");
	for (int i = 0; i < copy->ncolumns; i++)
		if (strlen(utf8_copy(copy->columns[i].name)) >= NAMEDATALEN)
			return problem_create(
				true, psprintf("The name \"%s\" is too long for a column.", copy->columns[i].name),
				"Shorten it, or the option that it comes from.");
	return copy->ncolumns > 0
			   ? NULL
			   : problem_create(true, "None of its columns is sent.", "Send at least one.");
}

/* For a plan that has its projections. Finds the columns that place a row. */
Problem *
landing_examine(TablePlan *plan)
{
	const Options *options = plan->options;
	Problem *problem =
		names_problem(projection_shape(plan->current.projection),
					  options->soft_partition_column ? LONGEST_PARTITION_SUFFIX : "");
	ListCell *cell;

	if (options->format == FORMAT_OUTBOX)
		return problem_create(true, "An outbox makes messages, and the destination has tables.",
							  "Reset the option format.");
	if (!problem && options->history)
		problem = names_problem(projection_shape(plan->history.projection), "");
	if (!problem && options->soft_partition_column)
		problem = place_by(plan, options->soft_partition_column, "soft_partition_column", can_split,
						   "a date or a timestamp");
	foreach (cell, options->merge_predicates)
		if (!problem)
			problem = place_by(plan, lfirst(cell), "merge_predicates", can_prune,
							   "a NOT NULL number, time, string or UUID");
	return problem;
}

/* Catalogs make a table's location of its names. */
static bool
leaves_directory(const char *name)
{
	return strchr(name, '/') || name[strspn(name, ".")] == '\0';
}

/* For a plan that has its projections. */
Problem *
landing_parquet_problem(const TablePlan *plan)
{
	const Shape *shape = projection_shape(plan->current.projection);

	for (int i = 0; i < shape->ncolumns; i++)
		for (int earlier = 0; earlier < i; earlier++)
			if (pg_strcasecmp(shape->columns[i].name, shape->columns[earlier].name) == 0)
				return problem_create(
					true,
					psprintf("Readers of Parquet do not tell column \"%s\" from \"%s\".",
							 shape->columns[i].name, shape->columns[earlier].name),
					"Rename or exclude one of them.");
	if (!options_land_in_tables(plan->options))
		return NULL;
	if (plan->options->soft_partition_column)
		return problem_create(true, "An Iceberg table has no soft partitions.",
							  "Reset the option soft_partition_column.");
	if (leaves_directory(shape->table_name) ||
		leaves_directory(schema_of_copy(shape->schema_name, plan->options)))
		return problem_create(
			true, "The name of an Iceberg table or namespace cannot have a slash, or only dots.",
			"Set the option alias or destination_schema.");
	return NULL;
}

/* Without a key, a row of the copy is found by all its values. */
Problem *
landing_keyless_problem(const TablePlan *plan)
{
	bool encrypts = false;

	for (int i = 0; i < plan->shape->ncolumns; i++)
		encrypts |= plan->verdicts[i].rule == RULE_ENCRYPT;
	if (plan->shape->nkeys > 0 || !(encrypts || plan->options->soft_delete))
		return NULL;
	return problem_create(
		false,
		psprintf("It has no key, and with %s its values do not find a row in the copy.",
				 encrypts ? "an encrypted column" : "soft deletes"),
		"Give it a key, or set its option skip to 'update,delete'.");
}

static bool
is_captured_here(const Pipeline *pipeline, const char *schema_name, const char *table_name)
{
	Oid relid = get_relname_relid(table_name, get_namespace_oid(schema_name, true));
	PipelineTable rule;
	ListCell *cell;

	foreach (cell, pipeline->schemas)
		if (strcmp(((PipelineSchema *) lfirst(cell))->name, schema_name) == 0)
			return true;
	return OidIsValid(relid) && coverage_find(pipeline, coverage_lineage(relid), &rule);
}

Writer *
landing_writer(const TablePlan *plan, bool for_history)
{
	const Shape *shape =
		projection_shape(for_history ? plan->history.projection : plan->current.projection);
	Copy copy = {
		landing_name(shape->schema_name, plan->shape->table_name, plan->options, for_history),
		schema_of_copy(shape->schema_name, plan->options),
		quote_qualified_identifier(shape->schema_name, plan->shape->table_name), false};

	copy.is_captured_here =
		copy.schema_name && is_captured_here(plan->pipeline, copy.schema_name, shape->table_name);
	return table_rows_create(shape, plan->options, copy);
}

static void
hold(const TablePlan *plan, const Change *change, ChangeOp op, const Row *row, const Outlet *outlet)
{
	Change held = {.op = op, .ordinal = change->ordinal, .part = change->part};

	if (op == OP_INSERT && change->op == OP_UPDATE)
		held.part = PART_NEW_KEY;
	*(op == OP_DELETE ? &held.before : &held.after) = projection_apply(
		plan->current.projection, row, change, outlet->source, change->op == OP_DELETE);
	compactor_add(outlet->compactor, plan->current.writer, &held, outlet->source->transaction);
}

/* The copy then keeps what the WAL does not say. */
static const Row *
with_rest_unavailable(const Shape *shape, const Row *old)
{
	Row *row = memcpy(palloc(sizeof(Row)), old, sizeof(Row));

	for (int i = 0; i < shape->ncolumns; i++)
		if (!shape->columns[i].in_identity)
			row->unavailable = bms_add_member(row->unavailable, i);
	return row;
}

/* "moves" is for an update after which its row belongs in another place. */
void
landing_publish(const TablePlan *plan, const Change *change, bool moves, const Outlet *outlet)
{
	if (change->op == OP_TRUNCATE)
	{
		compactor_flush(outlet->compactor);
		plan->current.writer->emit(plan->current.writer, change, outlet->source, outlet->sink);
	}
	else if (change->op == OP_DELETE && plan->options->soft_delete)
		hold(plan, change, OP_UPDATE, with_rest_unavailable(plan->shape, change->before), outlet);
	else if (change->op == OP_DELETE)
		hold(plan, change, OP_DELETE, change->before, outlet);
	else if (change->op == OP_UPDATE && (moves || plan->shape->nkeys == 0))
	{
		hold(plan, change, OP_DELETE, change->before, outlet);
		hold(plan, change, OP_INSERT, change->after, outlet);
	}
	else
		hold(plan, change, change->op, change->after, outlet);
}
