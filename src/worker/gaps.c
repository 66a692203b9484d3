/* Has the controller record what a destination lacks, and ask for the backfill that mends it. */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "backfill/scan.h"
#include "worker/gaps.h"
#include "worker/notes.h"
#include "worker/turns.h"

/* Each costs a commit. Beyond these, the whole relation is read again. */
#define MAX_KEYS 32

static RunId run_id;
static XLogReaderState *wal;

void
gaps_init(RunId run, LogicalDecodingContext *context)
{
	run_id = run;
	wal = context->reader;
}

/* Returns once it is recorded: the slot must not pass a gap that a crash could make us forget. */
void
gaps_record(const Gap *gap)
{
	Gap placed = *gap;

	placed.at = wal->EndRecPtr;
	notes_post(run_id, note_of_gap(&placed));
	notes_settle(run_id);
}

/* One of a kind is enough for a relation until a backfill may have made up for it. */
void
gaps_record_of_change(CapturedRelation *relation, GapKind kind, Relation stored, HeapTuple tuple)
{
	Gap gap = {.kind = kind,
			   .table = relation->rule.relid,
			   .wants_backfill = options_want_backfill(relation->rule.options)};

	if (relation->noted_in != turns_taken())
		relation->gaps_noted = relation->keys_noted = 0;
	relation->noted_in = turns_taken();
	if (relation->gaps_noted & 1 << kind)
		return;

	if (kind == GAP_VALUE_UNREAD)
	{
		gap.part = RelationGetRelid(stored);
		if (relation->keys_noted++ < MAX_KEYS)
			gap.key = scan_key_of_change(stored, relation->plan->shape, tuple, &gap.sorted_by);
	}
	if (gap.key == NULL && kind != GAP_PARTITION_TRUNCATED)
		relation->gaps_noted |= 1 << kind;
	if (!gap_is_mended_by_itself(&gap))
		gap_warn(relation->plan->shape->stored_name, kind);
	gaps_record(&gap);
}

/* Likewise, one is enough for a table. */
void
gaps_record_of_refusal(TableLabel table)
{
	static List *noted = NIL;
	static uint64 noted_in = 0;
	MemoryContext outer;

	if (noted_in != turns_taken())
		noted = list_delete_first_n(noted, list_length(noted));
	noted_in = turns_taken();
	if (list_member_oid(noted, table.relid))
		return;

	outer = MemoryContextSwitchTo(TopMemoryContext);
	noted = lappend_oid(noted, table.relid);
	MemoryContextSwitchTo(outer);
	gap_warn(table.name, GAP_UNDELIVERED);
	gaps_record(&(Gap){.kind = GAP_UNDELIVERED, .table = table.relid});
}

/* Until a backfill begins, each new shipper says it again. */
void
gaps_record_of_copy(Oid table, bool wants_backfill)
{
	if (!proc_exit_inprogress)
		gaps_record(
			&(Gap){.kind = GAP_COPY_LOST, .table = table, .wants_backfill = wants_backfill});
}
