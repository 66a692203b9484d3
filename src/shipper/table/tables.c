/*
 * Sees that a copy's tables exist and are this pipeline's, and keeps the view over soft partitions.
 *
 * With MySQL each change of a table commits by itself, so any step here may be the last before a
 * crash. A table is therefore recorded before it is made.
 */
#include <stdlib.h>

#include "shipper/table/table.h"

static const char *
split_by(const Description *description)
{
	if (description->splits < 0)
		return "";
	return scratch_format("%s %d", description->daily ? "daily" : "monthly",
						  description->columns[description->splits].number);
}

/* Returns "1" for a view, "0" for a table, and NULL for neither. */
static const char *
kind_of(const char *schema, const char *name)
{
	return rows_get(sql_query(dialect.find_table, LITERAL(schema), LITERAL(name)), 0, 0);
}

static void
forget(const Target *target)
{
	sql_run("DELETE FROM %s WHERE %s", sql_own("columns"), state_of(target));
	sql_run("DELETE FROM %s WHERE %s", sql_own("tables"), state_of(target));
}

static void
record(Target *target, const Description *description)
{
	forget(target);
	sql_run(
		"INSERT INTO %s (schema_name, table_name, pipeline, part_of, split_by, incomplete) VALUES (%s, %s, %s, %s, %s, %d)",
		sql_own("tables"), LITERAL(description->schema), LITERAL(target->name),
		LITERAL(shipper_setting("identity")), LITERAL(description->table),
		LITERAL(split_by(description)), target->incomplete);
	free(target->sweep);
	target->sweep = NULL;
}

static void
create(Target *target, const Description *description)
{
	Text columns = {0};

	state_ensure_schema(description->schema);
	record(target, description);
	for (int i = 0; i < description->ncolumns; i++)
		text_list(&columns, ", ", "%s %s", NAME(description->columns[i].name),
				  db_type(description, i));
	if (description->njoined > 0)
		text_add(&columns, ", PRIMARY KEY (%s)", columns_of_key(description));
	sql_run("CREATE TABLE %s (%s)%s", target->sql, scratch_text(&columns), dialect.table_options);
	target->told_incomplete = false;
}

/*
 * Two pipelines would sweep each other's rows, and one would sweep those of a table it was
 * not meant for.
 */
static void
open_target(Target *target, const Description *description)
{
	const char *kind = kind_of(description->schema, target->name);
	Rows known = sql_query("SELECT pipeline, part_of, split_by, sweep, incomplete FROM %s WHERE %s",
						   sql_own("tables"), state_of(target));
	bool is_ours = known.count > 0 &&
				   strcmp(rows_get(known, 0, 0), shipper_setting("identity")) == 0 &&
				   strcmp(rows_get(known, 0, 1), description->table) == 0;

	if (kind && *kind == '1')
		sql_refuse("it is a view", REBUILD_HINT);
	if (kind == NULL)
	{
		/* An old soft partition is dropped on purpose, but hardly all. */
		target->incomplete =
			description->splits < 0 ? is_ours && !description->is_history : target->table->lost_all;
		target->table->lost_all = false;
		create(target, description);
	}
	else if (is_ours)
	{
		target->sweep = text_copy(rows_get(known, 0, 3));
		target->incomplete = *rows_get(known, 0, 4) == '1';
	}
	else
	{
		if (!description->takes_over && known.count > 0)
			sql_refuse(scratch_format("it belongs to %s, as a copy named %s", rows_get(known, 0, 0),
									  rows_get(known, 0, 1)),
					   TAKE_OVER_HINT);
		if (!description->takes_over &&
			sql_query("SELECT 1 FROM %s LIMIT 1", target->sql).count > 0)
			sql_refuse("it has rows that no pipeline wrote", TAKE_OVER_HINT);
		record(target, description);
	}
	columns_read(target);
	target->exists = true;
}

static void
open_partitions(Table *table, const Description *description)
{
	Rows known =
		sql_query("SELECT table_name, split_by FROM %s WHERE schema_name = %s AND part_of = %s",
				  sql_own("tables"), LITERAL(table->schema), LITERAL(table->name));

	table->lost_all = known.count > 0;
	for (int i = 0; i < known.count; i++)
	{
		const char *name = rows_get(known, i, 0);
		const char *kind = kind_of(table->schema, name);
		Target *target = target_find(table, name);

		if (kind && *kind == '0' && strcmp(rows_get(known, i, 1), split_by(description)) != 0)
			sql_refuse(
				scratch_format("its table %s is split in another way, or not at all", name),
				"Set the options under soft_partition back, or give the table a new alias and backfill it; then call cdc.resume().");
		if (kind == NULL || *kind != '0')
			target->exists = false;
		else if (!target->exists)
			open_target(target, description);
		table->lost_all &= !target->exists;
		if (!target->exists && description->splits >= 0)
			forget(target);
	}
}

/* PostgreSQL cannot change a column under a view. */
static void
drop_view(Target *target)
{
	if (strcmp(target->name, target->table->name) != 0)
		sql_run("DROP VIEW IF EXISTS %s", sql_table(target->table->schema, target->table->name));
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *) a, *(char *const *) b);
}

static void
create_view(const Table *table, const Description *description)
{
	Text columns = {0};
	Text names = {0};
	Text query = {0};
	const char *const *sorted;
	size_t count = 0;

	for (int i = 0; i < description->ncolumns; i++)
		text_list(&columns, ", ", "%s", NAME(description->columns[i].name));
	for (const Target *target = table->targets; target; target = target->next)
		if (target->exists)
		{
			text_put(&names, &target->sql, sizeof(char *));
			count++;
		}
	sorted = (const char *const *) scratch_text(&names);
	qsort(names.data, count, sizeof(char *), compare_names);
	scratch_text(&columns);
	for (size_t i = 0; i < count; i++)
		text_list(&query, " UNION ALL ", "SELECT %s FROM %s", columns.data, sorted[i]);
	sql_run("CREATE OR REPLACE VIEW %s AS %s", sql_table(table->schema, table->name),
			scratch_text(&query));
}

/* Someone may have dropped an old partition, and with it the view. */
static bool
view_is_broken(const Table *table)
{
	return sql_query(dialect.list_columns, LITERAL(table->schema), LITERAL(table->name)).count == 0;
}

static void
evolve_all(Table *table, const Description *description)
{
	table->next_drop = 0;
	open_partitions(table, description);
	for (Target *target = table->targets; target; target = target->next)
		if (target->exists)
			columns_evolve(target, description, drop_view);
}

static bool
is_shaped_for(const Table *table, const Description *description)
{
	return table->shaped_for == description &&
		   (table->next_drop == 0 || time(NULL) < table->next_drop);
}

/* Is it known, without a query, that table_prepare() has nothing to do? */
bool
table_is_ready(const Part *part)
{
	return is_shaped_for(part->description->copy, part->description) &&
		   part->description->splits < 0 && part->target->exists;
}

/* Is a row's key all that decides what writing it does, and does that touch nothing else? */
bool
table_is_plain(const Part *part)
{
	const Description *description = part->description;
	Text key = {0};

	if (dialect.find_plain == NULL)
		return false;
	text_add(&key, "NULL");
	for (int k = 0; k < description->njoined; k++)
		text_add(&key, ", %s", LITERAL(description->columns[description->joined[k]].name));
	return sql_query(dialect.find_plain, LITERAL(description->schema), LITERAL(part->target->name),
					 scratch_text(&key))
			   .count > 0;
}

/* Leaves the part's table fit for its rows, and for those of all parts before it. */
void
table_prepare(const Part *part)
{
	const Description *description = part->description;
	Table *table = description->copy;
	bool is_current;

	sql_doing(scratch_format("prepare table %s", description->name), REBUILD_HINT);
	is_current = is_shaped_for(table, description) &&
				 (description->splits < 0 || table->view_was_seen || !view_is_broken(table));
	table->view_was_seen = true;
	if (is_current && part->target->exists)
		return;

	if (description->captured_here && db_is_the_source())
		sql_refuse(
			"the destination is the pipeline's own database, where it would capture that table",
			"Set the option destination_schema to a schema that is not captured, and call cdc.resume().");
	db_execute("BEGIN");
	state_fence(NULL);
	if (!is_current)
		evolve_all(table, description);
	if (!part->target->exists)
	{
		open_target(part->target, description);
		columns_evolve(part->target, description, drop_view);
	}
	table->shaped_for = description;
	table->view_is_stale = true;

	/* It may have been dropped. A flush's new partitions, which can be many, join it together. */
	if (!is_current)
		table_settle(table);
	db_execute("COMMIT");
}

/* Call once a flush's parts are prepared. */
void
table_settle(Table *table)
{
	if (table->view_is_stale && table->shaped_for->splits >= 0)
		create_view(table, table->shaped_for);
	table->view_is_stale = table->view_was_seen = false;
}
