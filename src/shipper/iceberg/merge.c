/*
 * Applies rows to a table: those that they replace are deleted by their positions, and the rest
 * become a file. It works on the view "changes", which has the fields, and lN, kind and ordinal as
 * cdc_rows() does.
 */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

typedef struct Merge
{
	Edit *edit;
	const Part *part;
	json_t *fields; /* of each column */
	json_t *key;	/* the fields by which a row is found */
	const char *key_sql;
} Merge;

/* The format is given the name of each field, as often as it takes. */
static const char *
for_each(json_t *fields, const char *separator, const char *format)
{
	Text text = {0};
	json_t *field;
	size_t i;

	json_array_foreach (fields, i, field)
		text_list(&text, separator, format, field_sql(field), field_sql(field));
	return scratch_text(&text);
}

static bool
lacks(const Merge *merge, size_t column)
{
	return merge->part->rows.lacks && merge->part->rows.lacks[column];
}

static const char *
typed_rows(const Merge *merge)
{
	Text columns = {0};
	json_t *field;
	size_t i;

	json_array_foreach (merge->fields, i, field)
	{
		text_add(&columns, ", CAST(c%zu AS %s) AS %s", i, duck_type_sql(field_type(field)),
				 field_sql(field));
		if (lacks(merge, i))
			text_add(&columns, ", l%zu", i);
	}
	return scratch_format("SELECT kind, ordinal%s FROM cdc_rows()", scratch_text(&columns));
}

/* The last change of each key, with the last value of each column that any of them has. */
static const char *
latest_rows(const Merge *merge)
{
	Text columns = {0};
	json_t *field;
	size_t i;

	if (!merge->part->repeats)
		return typed_rows(merge);
	json_array_foreach (merge->fields, i, field)
		if (lacks(merge, i))
			text_add(
				&columns,
				", bool_and(t.l%zu) AS l%zu, arg_max_null(t.%s, ordinal) FILTER (NOT t.l%zu) AS %s",
				i, i, field_sql(field), i, field_sql(field));
		else
			text_add(&columns, ", arg_max_null(t.%s, ordinal) AS %s", field_sql(field),
					 field_sql(field));
	return scratch_format("SELECT arg_max(kind, ordinal) AS kind%s FROM (%s) t GROUP BY %s",
						  scratch_text(&columns), typed_rows(merge),
						  for_each(merge->key, ", ", "t.%s"));
}

/*
 * Leaves in the table "found" the rows that equal one of "wanted" in the key. Returns false if
 * there are none. Only with "=" can DuckDB pass over parts of files.
 */
static bool
find(const Merge *merge, const char *wanted)
{
	json_t *all = edit_list(merge->edit, false);
	json_t *candidates = json_make("[]");
	json_t *first = json_array_get(merge->key, 0);
	const char *as_integer = field_type(first).as_integer ? field_type(first).as_integer : "NULL";
	const char *const *range;
	bool has_nulls;
	json_t *entry;
	size_t i;

	if (json_array_size(all) == 0)
		return false;
	range = duck_run("SELECT %s, %s, bool_or(%s) FROM %s ",
					 scratch_format(as_integer, scratch_format("min(%s)", field_sql(first))),
					 scratch_format(as_integer, scratch_format("max(%s)", field_sql(first))),
					 for_each(merge->key, " OR ", "%s IS NULL"), wanted)
				.cells;
	if (range[2] == NULL)
		return false;
	has_nulls = *range[2] == 't';
	json_array_foreach (all, i, entry)
		if (!range[0] || !range[1] || has_nulls ||
			data_may_hold(entry, first, strtoll(range[0], NULL, 10), strtoll(range[1], NULL, 10)))
			json_array_append(candidates, entry);
	if (json_array_size(candidates) == 0)
		return false;

	duck_run("CREATE OR REPLACE TABLE found AS FROM %s k SEMI JOIN %s c ON %s",
			 data_keys(merge->edit, candidates, merge->key), wanted,
			 for_each(merge->key, " AND ",
					  has_nulls ? "k.%s IS NOT DISTINCT FROM c.%s" : "k.%s = c.%s"));
	if (duck_query("SELECT 1 FROM found LIMIT 1").count == 0)
		return false;
	duck_run(
		"DELETE FROM found USING %s d WHERE found.pos = d.pos AND found.file_path = d.file_path",
		deletes_read(merge->edit));
	return true;
}

static const char *
same_key(const Merge *merge)
{
	return for_each(merge->key, " AND ", "k.%s IS NOT DISTINCT FROM c.%s");
}

/*
 * Returns the changes with what they lack from the rows that they replace, whose files are
 * read for it.
 */
static const char *
completed_rows(const Merge *merge)
{
	json_t *needed = scratch_json(json_copy(merge->key));
	Text any_lacks = {0};
	Text values = {0};
	Rows files;
	json_t *field;
	size_t i;

	json_array_foreach (merge->fields, i, field)
		if (lacks(merge, i))
		{
			json_array_append(needed, field);
			text_list(&any_lacks, " OR ", "l%zu", i);
			text_add(&values, ", CASE WHEN l%zu THEN k.%s ELSE c.%s END AS %s", i, field_sql(field),
					 field_sql(field), field_sql(field));
		}
		else
			text_add(&values, ", c.%s", field_sql(field));
	duck_run(
		"CREATE OR REPLACE TABLE lacking AS FROM found k SEMI JOIN (FROM changes WHERE kind <> %d AND (%s)) c ON %s",
		ROW_DELETED, scratch_text(&any_lacks), same_key(merge));
	duck_run("CREATE OR REPLACE TABLE earlier AS SELECT %s FROM changes LIMIT 0",
			 for_each(needed, ", ", "%s"));
	files = duck_query("SELECT DISTINCT file_path FROM lacking");
	for (int row = 0; row < files.count; row++)
		data_copy(merge->edit, member(merge->edit->files, rows_get(files, row, 0)), needed,
				  "INSERT INTO earlier SELECT * EXCLUDE (file_path, pos) FROM",
				  "SEMI JOIN lacking USING (file_path, pos)");
	return scratch_format(
		"(SELECT kind%s FROM changes c LEFT JOIN (SELECT DISTINCT ON (%s) * FROM earlier) k ON %s)",
		scratch_text(&values), merge->key_sql, same_key(merge));
}

static void
merge_by_key(const Merge *merge)
{
	bool replaces;

	duck_run("CREATE OR REPLACE %s changes AS %s", merge->part->repeats ? "TABLE" : "VIEW",
			 latest_rows(merge));
	replaces = find(merge, "changes");
	data_write(
		merge->edit,
		scratch_format("FROM %s WHERE kind <> %d",
					   replaces && merge->part->rows.lacks ? completed_rows(merge) : "changes",
					   ROW_DELETED),
		merge->fields);
	if (replaces)
		deletes_write(merge->edit, "FROM found");
	duck_run("DROP %s changes", merge->part->repeats ? "TABLE" : "VIEW");
}

/*
 * Without a key, a delete takes one row of the same values. Among equal rows, "balance" counts
 * inserts less deletes. An insert stays if that never falls below what it made it, and its deepest
 * fall below zero is how many rows of the table are deleted.
 */
static void
merge_in_order(const Merge *merge)
{
	const char *key = merge->key_sql;

	duck_run(
		"CREATE OR REPLACE TABLE changes AS SELECT *, sum(CASE kind WHEN %d THEN -1 ELSE 1 END) OVER (PARTITION BY %s ORDER BY ordinal) AS balance FROM (%s)",
		ROW_DELETED, key, typed_rows(merge));
	if (find(merge, "(FROM changes WHERE balance < 0)"))
		deletes_write(
			merge->edit,
			scratch_format(
				"SELECT file_path, pos FROM (SELECT *, row_number() OVER (PARTITION BY %s) AS nth FROM found) k"
				" JOIN (SELECT %s, -min(balance) AS owed FROM changes GROUP BY ALL) c ON %s WHERE nth <= owed",
				key, key, same_key(merge)));
	data_write(
		merge->edit,
		scratch_format(
			"FROM changes QUALIFY kind <> %d AND balance <= min(balance) OVER (PARTITION BY %s ORDER BY ordinal DESC)",
			ROW_DELETED, key),
		merge->fields);
	duck_query("DROP TABLE changes");
}

void
merge_rows(Edit *edit, const Part *part, json_t *fields)
{
	const Description *description = part->description;
	Merge merge = {edit, part, fields, json_make("[]"), NULL};

	for (int k = 0; k < description->njoined; k++)
		json_array_append(merge.key, json_array_get(fields, description->joined[k]));
	for (int i = 0; i < description->ncolumns && description->njoined == 0; i++)
		if (description->columns[i].number > 0)
			json_array_append(merge.key, json_array_get(fields, i));
	merge.key_sql = for_each(merge.key, ", ", "%s");

	duck_offer(&part->rows, description);
	if (description->njoined > 0)
		merge_by_key(&merge);
	else if (part->rows.counts[ROW_DELETED] > 0)
		merge_in_order(&merge);
	else
		data_write(edit, typed_rows(&merge), fields);
}
