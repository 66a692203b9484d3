/* The start and the end of a full backfill, by which a destination sweeps stale rows. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "backfill/markers.h"
#include "format/side_topics.h"
#include "format/table_rows.h"

#define MAX_STREAMED_TOO 1000

static char *
schema_name_of(Oid relid)
{
	return get_namespace_name(get_rel_namespace(relid));
}

static void
mark_topics(Reader *reader, const Backfill *backfill, List *named, const Options *options,
			bool is_end)
{
	BackfillMarker marker = {.is_end = is_end,
							 .id = backfill->id,
							 .schema_name = schema_name_of(backfill->table),
							 .table_name = get_rel_name(backfill->table),
							 .stale_before = backfill->begins_at - 1,
							 .rows = backfill->rows_sent};
	ListCell *cell;

	foreach (cell, named)
		marker.topics =
			lappend(marker.topics, plan_topic(schema_name_of(lfirst_oid(cell)),
											  get_rel_name(lfirst_oid(cell)), options, false));
	emit_backfill_marker(plugin_configuration(reader->context)->options, reader->outlet.source,
						 ++reader->ordinal, &marker, reader->outlet.sink);
}

/*
 * A copy takes all that it has at the marker for stale, so only what commits later can be left to
 * the stream. Without a key it would also keep a row twice that was both streamed and read.
 */
static void
stream_from_here(Backfill *backfill, Snapshot snapshot, bool exactly)
{
	FullTransactionId next = ReadNextFullTransactionId();
	TransactionId running[MAX_STREAMED_TOO];
	int count = 0;
	MemoryContext outer;

	backfill->streamed_from = FullTransactionIdFromU64(
		U64FromFullTransactionId(next) - (XidFromFullTransactionId(next) - snapshot->xmax));
	for (TransactionId xid = snapshot->xmin;
		 exactly && xid != snapshot->xmax && count < MAX_STREAMED_TOO;)
	{
		if (XidInMVCCSnapshot(xid, snapshot))
			running[count++] = xid;
		TransactionIdAdvance(xid);
	}
	outer = MemoryContextSwitchTo(jobs_memory);
	if (count > 0)
		backfill->streamed_too =
			cstring_to_text_with_len((char *) running, count * (int) sizeof(TransactionId));
	MemoryContextSwitchTo(outer);
}

static void
mark_copies(Reader *reader, Backfill *backfill, List *named, bool is_end)
{
	bool any_keyless = false;
	ListCell *cell;

	foreach (cell, named)
	{
		Relation table = RelationIdGetRelation(lfirst_oid(cell));
		const TablePlan *plan = plan_cache_get(plugin_plans(reader->context), table)->plan;

		RelationClose(table);
		if (plan == NULL || plan->current.writer == NULL)
			continue;
		any_keyless |= plan->shape->nkeys == 0;
		table_rows_mark(plan->current.writer, is_end ? ROW_BACKFILL_ENDS : ROW_BACKFILL_BEGINS,
						backfill->id, reader->outlet.source, ++reader->ordinal,
						reader->outlet.sink);
		if (plan->history.writer && !is_end)
			table_rows_mark(plan->history.writer, ROW_BACKFILL_BEGINS, backfill->id,
							reader->outlet.source, ++reader->ordinal, reader->outlet.sink);
	}
	if (!is_end)
		stream_from_here(backfill, reader->snapshot, any_keyless);
}

void
markers_send(Reader *reader, Job *job, const PipelineTable *rule, bool is_end)
{
	const Options *options = rule->options;
	List *candidates =
		options->topic_per_partition ? job->members : list_make1_oid(job->backfill.table);
	List *named = NIL;
	ListCell *cell;

	if (!backfill_is_full(&job->backfill))
		return;
	foreach (cell, candidates)
		if (get_rel_name(lfirst_oid(cell)) && OidIsValid(plan_table_of(lfirst_oid(cell), rule)))
			named = lappend_oid(named, lfirst_oid(cell));
	if (options_land_in_tables(options))
		mark_copies(reader, &job->backfill, named, is_end);
	else if (options->backfill_markers && options->format != FORMAT_OUTBOX)
		mark_topics(reader, &job->backfill, named, options, is_end);
}
