/*
 * Removes the rows that a full backfill did not come across.
 *
 * Each row that is written goes into a new file. So what is left at the end in files from before
 * the start is stale. The property SWEEP has the backfill's id and the last sequence number before
 * it, or "-" once there has been one.
 */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

#define SETTLED "-"

bool
sweep_is_before(const Edit *edit, const json_t *entry)
{
	const char *sweep = edit_property(edit, SWEEP);
	const char *sequence = sweep ? strchr(sweep, ' ') : NULL;

	return sequence && json_is_integer(member(entry, "sequence_number")) &&
		   number_of(entry, "sequence_number") <= strtoll(sequence, NULL, 10);
}

/* Its rows cannot be told apart, so the backfill replaces them all. */
static void
begin_without_key(Edit *edit, const Description *description)
{
	bool is_first =
		!edit_property(edit, SWEEP) && description->backfills && !description->takes_over;

	if (description->keeps_deleted && !is_first && json_object_size(edit->files) > 0)
		table_refuse(edit->table, DOUBLING_BACKFILL, DOUBLING_BACKFILL_HINT);
	edit_remove_all(edit);
}

void
sweep_begin(Edit *edit, const Part *marker, json_t *fields)
{
	const Description *description = marker->description;
	long long sequence = number_of(edit->table->metadata, "last-sequence-number");
	json_t *files = edit_list(edit, false);
	json_t *entry;
	size_t i;

	if (description->is_history)
		return;
	if (description->njoined == 0)
		begin_without_key(edit, description);
	set_text(edit->properties, INCOMPLETE, "");
	set_text(edit->properties, SWEEP, SETTLED);
	if (description->njoined == 0 || description->keeps_deleted || json_array_size(files) == 0)
		return;

	set_text(edit->properties, SWEEP,
			 scratch_format("%lld %lld", (long long) marker->backfill, sequence));
	json_array_foreach (files, i, entry)
		if (is_added(entry))
			set_number(entry, "sequence_number", sequence);
}

/* Returns false if the file can stay as it is. */
static bool
flag_rows(Edit *edit, json_t *entry, const json_t *flag)
{
	data_copy(edit, entry, edit->fields, "CREATE OR REPLACE TABLE stale AS FROM",
			  scratch_format("ANTI JOIN %s USING (file_path, pos)", deletes_read(edit)));
	if (duck_query("SELECT 1 FROM stale LIMIT 1").count > 0 &&
		duck_run("SELECT 1 FROM stale WHERE %s IS NOT TRUE LIMIT 1", field_sql(flag)).count == 0)
		return false;
	data_write(edit, scratch_format("SELECT * REPLACE (true AS %s) FROM stale", field_sql(flag)),
			   edit->fields);
	return true;
}

void
sweep_end(Edit *edit, const Part *marker, json_t *fields)
{
	const Description *description = marker->description;
	const char *sweep = edit_property(edit, SWEEP);
	json_t *files = edit_list(edit, false);
	json_t *entry;
	size_t i;

	if (sweep && strtoll(sweep, NULL, 10) == marker->backfill && !description->keeps_deleted)
		json_array_foreach (files, i, entry)
			if (sweep_is_before(edit, entry) &&
				(description->flags_deleted < 0 ||
				 flag_rows(edit, entry, json_array_get(fields, description->flags_deleted))))
				edit_remove(edit, entry);
	set_text(edit->properties, SWEEP, SETTLED);
}
