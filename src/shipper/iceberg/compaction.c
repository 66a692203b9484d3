/*
 * Packs small files, and folds deletes into the files that they are about.
 *
 * It runs beside the flushes. The table "moved" says where each row has gone, so that rows which
 * are deleted meanwhile can be deleted in their new places, and nothing has to be packed twice.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/iceberg/iceberg.h"

#define SMALL_PERCENT 75

/* A scheduled run leaves a large file alone until so many of its rows are deleted. */
#define WASTED_PERCENT 10

#define BINS_PER_COMMIT 16

typedef struct Round
{
	Edit edit;	   /* has the packed files, and is never committed */
	json_t *taken; /* the entries that they replace */
	json_t *packed;
	int bins;
} Round;

static long long
target_bytes(void)
{
	return strtoll(shipper_setting("target_file_size"), NULL, 10);
}

bool
is_small(const json_t *entry)
{
	return bytes_of(entry) < target_bytes() * SMALL_PERCENT / 100;
}

/* Returns the count of deleted rows by location, and leaves them in the table "gone". */
static json_t *
count_deleted(Edit *edit)
{
	json_t *counts = json_make("{}");
	Rows rows;

	duck_run("CREATE OR REPLACE TABLE gone AS SELECT DISTINCT * FROM %s ORDER BY ALL",
			 deletes_read(edit));
	rows = duck_query("SELECT file_path, count(*) FROM gone GROUP BY ALL");
	for (int i = 0; i < rows.count; i++)
		set_number(counts, rows_get(rows, i, 0), strtoll(rows_get(rows, i, 1), NULL, 10));
	return counts;
}

/* It keeps the latest sequence number of its sources, and so its side of a sweep. */
static void
pack(Round *round, json_t *bin, const json_t *deleted)
{
	Edit *edit = &round->edit;
	long long sequence = 0;
	long long expected = 0;
	json_t *entry;
	size_t i;

	if (json_array_size(bin) == 0 ||
		(json_array_size(bin) == 1 && !member(deleted, location_of(json_array_get(bin, 0)))))
		return;
	json_array_foreach (bin, i, entry)
	{
		data_copy(edit, entry, edit->fields,
				  i == 0 ? "CREATE OR REPLACE TABLE bin AS FROM" : "INSERT INTO bin FROM",
				  scratch_format("WHERE pos NOT IN (SELECT pos FROM gone WHERE file_path = %s)",
								 LITERAL(location_of(entry))));
		sequence = MAX(sequence, number_of(entry, "sequence_number"));
		expected += rows_of(entry) - number_of(deleted, location_of(entry));
	}
	entry = data_write(edit, "FROM bin", edit->fields);
	if (rows_of(entry) != expected)
		table_refuse(edit->table, "a file has other rows than its manifest says", NULL);
	if (entry)
	{
		set_number(entry, "sequence_number", sequence);
		json_array_append(round->packed, entry);
		duck_run("INSERT INTO moved SELECT file_path, pos, %s, row_number() OVER () - 1 FROM bin",
				 LITERAL(location_of(entry)));
	}
	json_array_extend(round->taken, bin);
	round->bins++;
}

static int
compare_ages(const void *a, const void *b)
{
	long long left = number_of(*(json_t *const *) a, "sequence_number");
	long long right = number_of(*(json_t *const *) b, "sequence_number");

	return (left > right) - (left < right);
}

/* Files of about the same age go together, which keeps the bounds of ids and times narrow. */
static void
pack_some(Round *round, const json_t *deleted, json_t *untouched, bool is_thorough)
{
	json_t *files = edit_list(&round->edit, false);
	size_t count = json_array_size(files);
	json_t **sorted = scratch_alloc(count * sizeof(json_t *));
	json_t *bin = json_make("[]");
	double filled = 0;

	for (size_t i = 0; i < count; i++)
		sorted[i] = json_array_get(files, i);
	qsort((void *) sorted, count, sizeof(json_t *), compare_ages);
	for (size_t i = 0; i < count; i++)
	{
		json_t *entry = sorted[i];
		double waste = (double) number_of(deleted, location_of(entry)) / MAX(rows_of(entry), 1);
		double size = bytes_of(entry) * (1 - waste);

		if (!member(untouched, location_of(entry)) ||
			!(is_small(entry) || waste * 100 > (is_thorough ? 0 : WASTED_PERCENT)))
			continue;
		if (filled + size > target_bytes() ||
			sweep_is_before(&round->edit, entry) !=
				sweep_is_before(&round->edit, json_array_get(bin, 0)))
		{
			pack(round, bin, deleted);
			bin = json_make("[]");
			filled = 0;
		}
		if (round->bins == BINS_PER_COMMIT)
			return;
		json_array_append(bin, entry);
		filled += size;
	}
	pack(round, bin, deleted);
}

/* All delete files become one, without what is about files that are gone. */
static void
merge_deletes(Edit *edit)
{
	const char *deletes = deletes_read(edit);
	json_t *delete_files = edit_list(edit, true);
	json_t *data_files = edit_list(edit, false);
	Text locations = {0};
	json_t *entry;
	size_t i;

	json_array_foreach (data_files, i, entry)
		text_list(&locations, ", ", "%s", LITERAL(location_of(entry)));
	deletes_write(
		edit,
		scratch_format(
			"FROM %s WHERE file_path IN (SELECT unnest([%s]::VARCHAR[])) UNION SELECT new_path, new_pos FROM moved SEMI JOIN %s USING (file_path, pos)",
			deletes, scratch_text(&locations), deletes));
	json_array_foreach (delete_files, i, entry)
		edit_remove(edit, entry);
}

/* Returns false if someone else has removed one of the files that were packed. */
static bool
commit_round(const Round *round)
{
	Table *table = round->edit.table;

	for (int attempt = 0; attempt < COMMIT_ATTEMPTS; attempt++)
	{
		Edit edit;
		json_t *entry;
		size_t i;

		if (!table_load(table))
			return false;
		edit = edit_begin(table);
		edit.operation = "replace";
		json_array_foreach (round->taken, i, entry)
			if (member(edit.files, location_of(entry)))
				edit_remove(&edit, entry);
			else
				return false;
		json_array_foreach (round->packed, i, entry)
			json_object_set(edit.files, location_of(entry), entry);
		merge_deletes(&edit);
		if (edit_commit(&edit))
			return true;
	}
	edit_discard(round->edit.written);
	shipper_fail(
		(Failure){.hint = "Try again once the pipeline has caught up."},
		shipper_format("others keep committing to table %s.%s", table->schema, table->name));
}

static bool
has_needless_deletes(const Edit *edit, json_t *deleted)
{
	bool any = totals_of(edit->files).delete_files > 1;
	const char *location;
	json_t *count;

	json_object_foreach (deleted, location, count)
		any |= !member(edit->files, location);
	return any;
}

/* Returns whether it has committed anything. What flushes add meanwhile is left to the next run. */
bool
compact(Table *table, bool is_thorough)
{
	json_t *untouched = NULL;
	bool committed = false;
	bool goes_on = true;

	json_keep(&untouched, manifests_files(table));
	while (goes_on)
	{
		Round round = {edit_begin(table), json_make("[]"), json_make("[]"), 0};
		json_t *deleted = count_deleted(&round.edit);

		duck_query(
			"CREATE OR REPLACE TABLE moved (file_path VARCHAR, pos BIGINT, new_path VARCHAR, new_pos BIGINT)");
		pack_some(&round, deleted, untouched, is_thorough);
		goes_on =
			(round.bins > 0 || has_needless_deletes(&round.edit, deleted)) && commit_round(&round);
		if (!goes_on)
			edit_discard(round.edit.written);
		committed |= goes_on;
		goes_on &= round.bins == BINS_PER_COMMIT;
		data_forget_unused(table, NULL);
		forget_scratch();
	}
	json_decref(untouched);
	return committed;
}
