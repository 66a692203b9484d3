/* Applies a flush's rows to one table, within its transaction. */
#include <stdlib.h>

#include "shipper/table/table.h"

#define FLUSHES_AFTER_CONFLICT 8

/* A part's keys are dense if their range has room for at most this many times its rows. */
#define DENSE_FACTOR 2

typedef struct Merge
{
	const Part *part;
	const char *target;
	const char *staged;

	/* The condition, and the same with the bounds of merge predicates. */
	const char *matched;
	const char *joined;
	bool is_dense; /* both then have the range of keys */

	/* For each column. Both are NULL for one that has been dropped. */
	const Field **fields;
	const char **values;
} Merge;

/* The operators of an extension's type are not in the search path. */
const char *
merge_compare(const Field *field, const char *left, const char *sign, const char *right)
{
	return scratch_format("%s %s%s%s %s", left, field->operator_prefix, sign,
						  *field->operator_prefix ? ")" : "", right);
}

/*
 * Only a constant lets the planner leave partitions out. The order is that of the target's
 * column.
 */
static const char *
bound(const Merge *merge, int column, const char *sign, const char *order)
{
	const Field *field = merge->fields[column];
	const char *value =
		rows_get(sql_query("SELECT %s%s FROM %s AS s ORDER BY 1%s LIMIT 1", merge->values[column],
						   field->attributes, merge->staged, order),
				 0, 0);

	return merge_compare(field, scratch_format("t.%s", NAME(field->name)), sign,
						 scratch_format(dialect.cast, LITERAL(value), field->type));
}

/*
 * Bulk changes and backfills have keys that lie close together, and reading their range once is
 * faster than a search for each. Returns the condition for that, or NULL.
 */
static const char *
dense_range(const Merge *merge, int64_t count)
{
	const Description *description = merge->part->description;
	int key = description->njoined == 1 ? description->joined[0] : -1;
	Rows range;

	if (key < 0 || count < MANY_ROWS || !type_is_integer(merge->fields[key]->type) ||
		!table_is_plain(merge->part))
		return NULL;
	range = sql_query(
		"SELECT min(%1$s), max(%1$s) FROM %2$s AS s HAVING max(%1$s) - 1.0 * min(%1$s) < %3$lld",
		merge->values[key], merge->staged, (long long) (DENSE_FACTOR * count));
	return range.count == 0
			   ? NULL
			   : scratch_format("t.%s BETWEEN %s AND %s", NAME(merge->fields[key]->name),
								rows_get(range, 0, 0), rows_get(range, 0, 1));
}

static Merge
merge_begin(const Part *part, const char *staged, int64_t count)
{
	const Description *description = part->description;
	Merge merge = {.part = part,
				   .target = part->target->sql,
				   .staged = staged,
				   .fields = scratch_alloc(description->ncolumns * sizeof(Field *)),
				   .values = scratch_alloc(description->ncolumns * sizeof(char *))};
	Text matched = {0};
	Text bounds = {0};
	const char *range;

	/* The target may have wider types, be it only since the rows were staged. */
	for (int i = 0; i < description->ncolumns; i++)
		if ((merge.fields[i] = field_of(part->target, description, i)) != NULL)
			merge.values[i] =
				scratch_format(dialect.cast, scratch_format("s.c%d", i), merge.fields[i]->type);

	for (int k = 0; k < description->njoined; k++)
	{
		int column = description->joined[k];
		const Field *field = merge.fields[column];

		if (field == NULL)
			sql_refuse("a column of its key has been dropped", REBUILD_HINT);
		text_list(&matched, " AND ", "%s",
				  merge_compare(field, scratch_format("t.%s", NAME(field->name)), "=",
								merge.values[column]));
		if (description->columns[column].prunes)
			text_add(&bounds, " AND %s AND %s", bound(&merge, column, ">=", ""),
					 bound(&merge, column, "<=", " DESC"));
	}
	range = dense_range(&merge, count);
	merge.is_dense = range != NULL;
	if (range)
		text_add(&matched, " AND %s", range);
	merge.matched = scratch_text(&matched);
	merge.joined = scratch_format("%s%s", merge.matched, scratch_text(&bounds));
	return merge;
}

/* Returns how many rows it found. What a row lacks stays as it is. */
static int64_t
update(const Merge *merge)
{
	const Description *description = merge->part->description;
	Text assignments = {0};

	for (int i = 0; i < description->ncolumns; i++)
	{
		const char *name = merge->fields[i] ? NAME(merge->fields[i]->name) : NULL;

		if (name == NULL || (!dialect.equal_keys_can_differ &&
							 (description->columns[i].key > 0 || description->columns[i].prunes)))
			continue;
		text_list(&assignments, ", ", "%s = ", scratch_format(dialect.assigned, name));
		if (merge->part->rows.lacks && merge->part->rows.lacks[i])
			text_add(&assignments, "CASE WHEN " LACKS("s") " THEN t.%s ELSE %s END", i + 1, name,
					 merge->values[i]);
		else
			text_add(&assignments, "%s", merge->values[i]);
	}
	if (*scratch_text(&assignments) == '\0')
		return -1;
	return sql_run(dialect.update_joined, merge->target, merge->staged, assignments.data,
				   scratch_format("%s AND s.kind <> '%d'", merge->joined, ROW_DELETED));
}

/* With bounds the planner may expect one row, and compare each staged one to all there are. */
static void
insert(const Merge *merge, bool some_are_there)
{
	const Description *description = merge->part->description;
	Text names = {0};
	Text values = {0};

	for (int i = 0; i < description->ncolumns; i++)
		if (merge->fields[i])
		{
			text_list(&names, ", ", "%s", NAME(merge->fields[i]->name));
			text_list(&values, ", ", "%s", merge->values[i]);
		}
	sql_run("INSERT INTO %s (%s) SELECT %s FROM %s AS s %s s.kind <> '%d'", merge->target,
			scratch_text(&names), scratch_text(&values), merge->staged,
			!some_are_there
				? "WHERE"
				: scratch_format("LEFT JOIN %s AS t ON %s WHERE t.%s IS NULL AND", merge->target,
								 merge->matched, NAME(merge->fields[description->joined[0]]->name)),
			ROW_DELETED);
}

/* Deletes come first, since keys that compare equal may have different texts. */
static void
merge_staged(const Part *part, const char *staged, int64_t most_written)
{
	Merge merge = merge_begin(part, staged, most_written + part->rows.counts[ROW_DELETED]);
	int64_t found;

	stage_drop_rekeyed(part, staged);
	sweep_spare(part, staged);

	/* The planner may take the range for empty, and scan the staged table for each row in it. */
	if (merge.is_dense)
		sql_run(dialect.nested_loops, "off");
	if (part->rows.counts[ROW_DELETED] > 0)
		sql_run(dialect.delete_joined, merge.target, staged,
				scratch_format("%s AND s.kind = '%d'", merge.joined, ROW_DELETED));
	found = most_written > 0 && part->description->njoined > 0 ? update(&merge) : 0;
	if (found < most_written)
		insert(&merge, found != 0);
	if (merge.is_dense)
		sql_run(dialect.nested_loops, "DEFAULT");
	sql_run(dialect.drop_staged, staged);
}

/* Rows that are most likely new need no staging. Returns false if one was not. */
static bool
insert_new(const Part *part)
{
	Target *target = part->target;
	bool loaded;

	if (part->rows.counts[ROW_NEW] == 0)
		return true;
	if (!part_suits_target(part))
		return false;
	if (target->conflicts > 0)
	{
		target->conflicts--;
		return false;
	}
	db_execute("SAVEPOINT new_rows");
	loaded = part_load(part, 1U << ROW_NEW, NULL, true);
	if (!loaded)
	{
		db_execute("ROLLBACK TO SAVEPOINT new_rows");
		target->conflicts = FLUSHES_AFTER_CONFLICT;
	}
	db_execute("RELEASE SAVEPOINT new_rows");
	return loaded;
}

/* With bounds the planner may expect one row, and search the staged table for each there is. */
static void
stage_and_merge(const Part *part, unsigned kinds, int64_t written)
{
	const Description *description = part->description;
	bool has_bounds = false;
	const char *staged;

	for (int k = 0; k < description->njoined; k++)
		has_bounds |= description->columns[description->joined[k]].prunes;
	staged = stage_create(part, has_bounds);

	part_load(part, kinds, staged, false);
	merge_staged(part, staged, written);
}

static void
delete_one(const Part *part, const Value *values)
{
	const Description *description = part->description;
	Text condition = {0};

	for (int i = 0; i < description->ncolumns; i++)
	{
		const Field *field = field_of(part->target, description, i);
		Text literal = {0};

		if (field == NULL || description->columns[i].number == 0)
			continue;
		db_put_literal(&literal, description->columns[i].form, values[i]);
		text_list(&condition, " AND ", "%s",
				  scratch_format(dialect.same_value, NAME(field->name), scratch_text(&literal),
								 field->type));
	}
	sql_run(dialect.delete_one, part->target->sql,
			*scratch_text(&condition) ? condition.data : "TRUE");
}

/* Without a key, the inserts between two deletes are loaded together. */
static void
apply_in_order(const Part *part)
{
	Value *values = shipper_alloc(part->description->ncolumns * sizeof(Value));
	size_t start = 0;
	size_t offset = 0;
	bool more = true;

	while (more)
	{
		size_t before = offset;
		Part run = *part;
		RowKind kind;

		more = row_list_next(&part->rows, part->description, &offset, &kind, values);
		if (more && kind != ROW_DELETED)
			continue;
		run.rows.bytes = (Text){part->rows.bytes.data + start, before - start, 0};
		if (run.rows.bytes.length > 0)
			part_load(&run, ALL_KINDS, NULL, false);
		if (more)
			delete_one(part, values);
		start = offset;
		scratch_reset();
	}
	free(values);
}

void
merge_part(const Part *part)
{
	const int64_t *counts = part->rows.counts;

	if (part->staged)
		merge_staged(part, part->staged, counts[ROW_NEW] + counts[ROW_CHANGED]);
	else if (part->description->njoined == 0 && part->rows.bytes.length > 0 &&
			 part_suits_target(part))
		apply_in_order(part);
	else
	{
		if (counts[ROW_CHANGED] + counts[ROW_DELETED] > 0)
			stage_and_merge(part, ~(1U << ROW_NEW), counts[ROW_CHANGED]);
		if (!insert_new(part))
			stage_and_merge(part, 1U << ROW_NEW, counts[ROW_NEW]);
	}
}

void
merge_truncate(const Part *part)
{
	for (Target *target = part->description->copy->targets; target; target = target->next)
		if (target->exists)
		{
			sql_run(dialect.empty, target->sql);
			sweep_forget(target);
		}
}
