/*
 * Iceberg as a destination: each flush is one commit for each of its tables, and reaches all of
 * them exactly once.
 *
 * A table's commit has the flush's id and its checkpoint. The pipeline's state says where the next
 * shipper finds the last checkpoint, in one of two ways:
 *
 * - While flushes are about one table, that is "open", and the state is not written again. Once the
 *   table's last flush is another than "base", its checkpoint counts instead of the state's.
 * - A flush of several tables is first written to a "journal". The state that names that is the
 *   commit. If any of its "tables" lacks the "flush", the next shipper applies it from there.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/busy.h"
#include "shipper/iceberg/iceberg.h"

#define TRUSTED_MS 60000

typedef struct Flush
{
	const char *id;
	const char *checkpoint;
} Flush;

/* The last one that all tables have, or NULL. */
static char *stored_checkpoint;

/* An open table on which an earlier shipper's commit may yet arrive. */
static Table *in_doubt;

static bool has_written_state;

static void
begin_work(void)
{
	busy_begin(shipper_format("the catalog at %s or its store is slow to answer", catalog_name()));
}

static const char *
new_flush_id(void)
{
	return shipper_format("%016llx", (unsigned long long) random_number());
}

static json_t *
name_of(const Table *table)
{
	return json_make("[s, s]", table->schema, table->name);
}

static Table *
table_named(const json_t *name)
{
	return table_find(json_string_value(json_array_get(name, 0)),
					  json_string_value(json_array_get(name, 1)));
}

static bool
is_ours(const Table *table)
{
	return same_text(table_property(table, OWNER), shipper_setting("identity"));
}

/*
 * Maintenance may have expired the snapshot that we know. And a table that was missing when we took
 * over must not turn up with flushes that we know nothing of. Returns whether it exists.
 */
static bool
refresh(Table *table)
{
	int64_t trusted_ms =
		MIN(1000 * strtoll(shipper_setting("snapshot_retention"), NULL, 10), TRUSTED_MS);
	const char *base = table_property(table, FLUSH_ID);
	bool is_known = table->seen_at != 0;

	if (table->metadata && shipper_milliseconds(CLOCK_BOOTTIME) - table->seen_at < trusted_ms)
		return true;
	if (table_load(table) && is_known && !same_text(table_property(table, FLUSH_ID), base))
		shipper_fail((Failure){0}, TAKEN_OVER);
	return table->metadata != NULL;
}

/*
 * Two pipelines would sweep each other's rows, and one would sweep those of a table it was
 * not meant for.
 */
static void
open_table(Table *table)
{
	const Description *description = table->parts->description;
	const char *owner;

	if (!refresh(table))
		table_take(table,
				   catalog_create(
					   table, schema_create(description),
					   json_make("{s:s, s:s*}", OWNER, shipper_setting("identity"), INCOMPLETE,
								 state_knows(table) && !description->is_history ? "true" : NULL)));
	if (is_ours(table) || description->takes_over)
		return;
	if ((owner = table_property(table, OWNER)) != NULL)
		table_refuse(table, scratch_format("it belongs to %s", owner), TAKE_OVER_HINT);
	if (json_object_size(manifests_files(table)) > 0)
		table_refuse(table, "it has rows that no pipeline wrote", TAKE_OVER_HINT);
}

static void
truncate_table(Edit *edit, const Part *part, json_t *fields)
{
	edit_remove_all(edit);
}

static Edit
begin_edit(Table *table)
{
	Edit edit = edit_begin(table);

	if (!is_ours(table))
		json_object_update(edit.properties,
						   json_make("{s:s, s:s, s:s}", OWNER, shipper_setting("identity"), ORIGINS,
									 "", SWEEP, ""));
	return edit;
}

/* What would refuse a journal's rows for good must do so before it is written. */
static void
rehearse(Table *table)
{
	Edit edit = begin_edit(table);

	for (const Part *part = table->parts; part; part = part->next)
	{
		schema_evolve(&edit, part->description);
		if (part->kind == ROW_BACKFILL_BEGINS)
			sweep_begin(&edit, part, NULL);
	}
}

static Edit
edit_for(Table *table, Flush flush, const Part *parts)
{
	static void (*const apply[])(Edit *, const Part *,
								 json_t *) = {[ROW_CHANGED] = merge_rows,
											  [ROW_TRUNCATE] = truncate_table,
											  [ROW_BACKFILL_BEGINS] = sweep_begin,
											  [ROW_BACKFILL_ENDS] = sweep_end};
	Edit edit = begin_edit(table);

	data_forget_unused(table, edit.files);
	for (const Part *part = parts; part; part = part->next)
	{
		apply[part->kind](&edit, part, schema_evolve(&edit, part->description));
		set_text(edit.summary, SOURCE_TABLE, part->description->source_name);
	}
	set_text(edit.summary, CHECKPOINT, flush.checkpoint ? flush.checkpoint : "");
	set_text(edit.summary, FLUSH_ID, flush.id);
	json_object_update(edit.properties, edit.summary);
	return edit;
}

/* What another writer has done is taken in by beginning anew, unless that writer is one like us. */
static void
commit(Table *table, Flush flush, const Part *parts)
{
	char *base = text_copy(table_property(table, FLUSH_ID));

	for (int attempt = 1; !same_text(table_property(table, FLUSH_ID), flush.id); attempt++)
	{
		Edit edit;

		if (!same_text(table_property(table, FLUSH_ID), base))
			shipper_fail((Failure){0}, TAKEN_OVER);
		if (attempt > COMMIT_ATTEMPTS)
			shipper_fail((Failure){0}, shipper_format("others keep committing to table %s.%s",
													  table->schema, table->name));
		edit = edit_for(table, flush, parts);
		if (edit_commit(&edit))
			break;
		forget_scratch();
	}
	if (table == in_doubt)
		in_doubt = NULL;
	free(base);
	forget_scratch();
}

static void
commit_all(Flush flush)
{
	for (Table *table = changed_tables; table; table = table->next)
		commit(table, flush, table->parts);
}

/* Once the state no longer names the open table, a late commit there would go unnoticed. */
static void
shut_out_earlier_shipper(void)
{
	char *id = text_copy(new_flush_id());

	if (in_doubt && refresh(in_doubt))
		commit(in_doubt, (Flush){id, stored_checkpoint}, NULL);
	free(id);
}

/*
 * Once it is written, no journal from before can be committed. Those that crashes have left
 * are looked for once.
 */
static void
replace_state(json_t *state)
{
	const char *replaced = text_of(state_read(), "journal");
	const char *directory = table_directory(state_table(), "data");
	const char *kept = text_of(state, "journal");
	Bytes left = has_written_state ? (Bytes){"", 0}
								   : store_list(directory, table_file_prefix(state_table()));

	state_write(state);
	has_written_state = true;
	if (replaced && !same_text(replaced, kept))
		store_remove(replaced);
	for (const char *name = left.data; name < left.data + left.size; name += strlen(name) + 1)
		if (kept == NULL || strcmp(name, basename(kept)) != 0)
			store_remove(scratch_format("%s/%s", directory, name));
}

static void
announce_one(Table *table, bool is_news)
{
	if (!is_news && json_equal(member(state_read(), "open"), name_of(table)))
		return;
	shut_out_earlier_shipper();
	replace_state(json_make("{s:s*, s:O, s:s*}", "checkpoint", stored_checkpoint, "open",
							name_of(table), "base", table_property(table, FLUSH_ID)));
}

static void
announce_several(Flush flush)
{
	const char *journal;
	json_t *names;

	shut_out_earlier_shipper();
	for (Table *table = changed_tables; table; table = table->next)
	{
		rehearse(table);
		forget_scratch();
	}
	/* A catalog that refuses commits would otherwise be left a journal for each attempt. */
	if (!has_written_state)
		replace_state(state_read());
	names = json_make("[]");
	for (const Table *table = changed_tables; table; table = table->next)
		json_array_append(names, name_of(table));
	journal = table_new_file(state_table(), "data", "avro");
	journal_write(journal);
	replace_state(json_make("{s:s, s:s, s:s, s:O}", "checkpoint", flush.checkpoint, "flush",
							flush.id, "journal", journal, "tables", names));
}

/* Returns whether the state has to learn of any. */
static bool
open_all(void)
{
	bool is_news = false;

	for (Table *table = changed_tables; table; table = table->next)
	{
		open_table(table);
		is_news |= state_register(table, table->last_part->description->captured_as);
		forget_scratch();
	}
	return is_news;
}

static void
tell_what_is_incomplete(void)
{
	for (Table *table = changed_tables; table; table = table->next)
	{
		const Description *description = table->last_part->description;
		bool is_incomplete = table_property(table, INCOMPLETE) != NULL;

		if (is_incomplete && !table->told_incomplete)
			shipper_lacks(description->captured_as, description->backfills);
		table->told_incomplete = is_incomplete;
	}
}

static void
finish_journal(const json_t *state)
{
	char *id = text_copy(text_of(state, "flush"));
	bool is_finished = true;
	json_t *name;
	size_t i;

	json_array_foreach (member(state, "tables"), i, name)
		is_finished &= !table_load(table_named(name)) ||
					   same_text(table_property(table_named(name), FLUSH_ID), id);
	if (!is_finished)
	{
		journal_read(text_of(state, "journal"));
		open_all();
		commit_all((Flush){id, stored_checkpoint});
		tell_what_is_incomplete();
		parts_clear();
	}
	free(id);
}

int
destination_open(Settings settings, Abilities *abilities)
{
	*abilities = (Abilities){.max_message_bytes = FRAME_MAX_LENGTH, .has_transactions = true};
	return -1;
}

const char *
destination_take_over(void)
{
	const char *checkpoint;
	json_t *state;

	begin_work();
	state = state_read();
	checkpoint = text_of(state, "checkpoint");
	if (member(state, "open") && table_load(table_named(member(state, "open"))) &&
		is_ours(table_named(member(state, "open"))))
	{
		in_doubt = table_named(member(state, "open"));
		if (table_property(in_doubt, CHECKPOINT) &&
			!same_text(table_property(in_doubt, FLUSH_ID), text_of(state, "base")))
			checkpoint = table_property(in_doubt, CHECKPOINT);
	}
	stored_checkpoint = text_copy(checkpoint);
	finish_journal(state);
	busy_end();
	return stored_checkpoint;
}

void
destination_send(Batch *batch)
{
	parts_take(batch);
	forget_scratch();
}

void
destination_step(void)
{
	parts_spill();
}

void
destination_commit(const char *given)
{
	char *checkpoint = text_copy(given);
	char *id = text_copy(new_flush_id());
	bool is_news;

	begin_work();
	parts_gather();
	is_news = open_all();
	if (changed_tables && changed_tables->next)
		announce_several((Flush){id, checkpoint});
	else if (changed_tables)
		announce_one(changed_tables, is_news);
	commit_all((Flush){id, checkpoint});
	tell_what_is_incomplete();
	parts_clear();
	free(stored_checkpoint);
	stored_checkpoint = checkpoint;
	free(id);
	busy_end();
}

void
destination_abort(void)
{
	parts_clear();
}

int
destination_serve(void)
{
	return -1;
}

/* It leaves the pipeline's own table, since only a table's location says where files go. */
void
destination_check(Settings tables)
{
	const char *probe;

	catalog_connect();
	shipper_report("destination", scratch_format("the catalog at %s answers", catalog_name()),
				   NULL);
	state_read();
	probe = table_new_file(state_table(), "metadata", "avro");
	store_put(probe, (Bytes){"probe", strlen("probe")});
	store_get(probe);
	store_remove(probe);
	shipper_report("store", scratch_format("%s takes files", table_directory(state_table(), "")),
				   NULL);
}
