/* Sends the next rows of one backfill, as they are at the stream's position. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "backfill/chunk.h"
#include "backfill/markers.h"
#include "backfill/scan.h"
#include "capture/current_file.h"
#include "capture/visit.h"
#include "catalog/coverage.h"
#include "compat.h"
#include "table/retry.h"

typedef struct Chunk
{
	Reader *reader;
	Job *job;
	Backfill *backfill;
	const Options *options; /* the pipeline's */
	PipelineTable rule;
	int64 rows_left;
	MemoryContext row_memory;

	/* The backfill's own, unless that is too old to be compared with a tuple's. */
	TransactionId streamed_from;

	const char *problem;
	bool in_condition;
} Chunk;

/* What is attached later gets a backfill of its own, and what is created later is streamed. */
static void
find_members(Chunk *chunk)
{
	Oid top = OidIsValid(chunk->backfill->part) ? chunk->backfill->part : chunk->backfill->table;
	List *members = get_rel_relkind(top) == RELKIND_PARTITIONED_TABLE
						? find_all_inheritors(top, NoLock, NULL)
						: list_make1_oid(top);
	MemoryContext outer = MemoryContextSwitchTo(jobs_memory);

	list_sort(members, list_oid_cmp);
	chunk->job->members = list_copy(members);
	MemoryContextSwitchTo(outer);
}

static bool
sends_updates(const Options *options)
{
	return !plan_skips(options, OP_UPDATE) && !(options->skip & SKIP_UNCHANGED);
}

static bool
is_streamed(const Chunk *chunk, TransactionId xid)
{
	const bytea *earlier = chunk->backfill->streamed_too;

	for (size_t i = 0; earlier && i < VARSIZE_ANY_EXHDR(earlier) / sizeof(xid); i++)
		if (((TransactionId *) VARDATA(earlier))[i] == xid)
			return true;
	return TransactionIdFollowsOrEquals(xid, chunk->streamed_from);
}

/* Has the stream sent this version of the row, and all of it? Without a key, the WAL has all. */
static bool
was_streamed(const Chunk *chunk, const TablePlan *plan, HeapTuple tuple)
{
	const Options *options = plan->options;

	if (!TransactionIdIsValid(chunk->streamed_from) ||
		!is_streamed(chunk, HeapTupleHeaderGetXmin(tuple->t_data)))
		return false;
	if (!(tuple->t_data->t_infomask & HEAP_UPDATED))
		return !plan_skips(options, OP_INSERT);
	return (!HeapTupleHasExternal(tuple) || plan->shape->nkeys == 0) && sends_updates(options);
}

static int64
bytes_in(const Outlet *outlet)
{
	return outlet->sink->buffer.len +
		   (outlet->compactor ? compactor_held(outlet->compactor)->bytes : 0);
}

/* Returns whether a message came of it. */
static bool
send_row(Chunk *chunk, CapturedRelation *relation, RowFilter *condition, const Row *row,
		 ItemPointer address)
{
	Reader *reader = chunk->reader;
	const Outlet *outlet = &reader->outlet;
	int64 before = bytes_in(outlet);
	Change change = {.op = OP_READ,
					 .after = row,
					 .address = (uint64) relation->relid << 48 ^
								(uint64) ItemPointerGetBlockNumber(address) << 16 ^
								ItemPointerGetOffsetNumber(address),
					 .lsn = reader->context->reader->EndRecPtr};
	bool wanted = true;

	if (condition)
	{
		chunk->in_condition = true;
		wanted = row_filter_passes(condition, row);
		chunk->in_condition = false;
	}
	if (wanted)
	{
		change.ordinal = ++reader->ordinal;
		plan_apply(relation->plan, &change, outlet);
	}
	return bytes_in(outlet) != before;
}

/* Returns the first tuple that is left for later, if any. */
static HeapTuple
send_rows(Chunk *chunk, CapturedRelation *relation, RowFilter *condition, Scan *scan,
		  TupleDesc desc)
{
	HeapTuple tuple;

	while ((tuple = scan_next(scan)) != NULL && chunk->rows_left > 0)
	{
		MemoryContext outer = MemoryContextSwitchTo(chunk->row_memory);
		bool sent = !was_streamed(chunk, relation->plan, tuple) &&
					send_row(chunk, relation, condition,
							 wal_rows_read_visible(relation->rows, desc, tuple), &tuple->t_self);

		chunk->backfill->rows_done++;
		chunk->backfill->rows_sent += sent;
		chunk->reader->rows_left--;
		chunk->rows_left--;
		if (!chunk->reader->go_on(sent))
			chunk->rows_left = chunk->reader->rows_left = 0;
		MemoryContextSwitchTo(outer);
		MemoryContextReset(chunk->row_memory);
		CHECK_FOR_INTERRUPTS();
	}
	return tuple;
}

/*
 * Adds the TOAST table and its indexes, so that reading a value neither waits nor misses its
 * file.
 */
static bool
open_toast(Relation stored, List **opened)
{
	Relation toast;
	List *indexes;
	ListCell *cell;

	if (!OidIsValid(stored->rd_rel->reltoastrelid))
		return true;
	if ((toast = open_if_current(stored->rd_rel->reltoastrelid)) == NULL)
		return false;
	*opened = lappend(*opened, toast);
	indexes = RelationGetIndexList(toast);
	foreach (cell, indexes)
	{
		Relation index = open_if_current(lfirst_oid(cell));

		if (index == NULL)
			return false;
		*opened = lappend(*opened, index);
	}
	return true;
}

/* Leaves the cursor without a next key if the relation is all read. */
static ChunkEnd
read_relation(Chunk *chunk, Relation stored)
{
	Backfill *backfill = chunk->backfill;
	CapturedRelation *relation = plan_cache_get(plugin_plans(chunk->reader->context), stored);
	BackfillCursor cursor = backfill->cursor;
	RowFilter *condition = NULL;
	Problem *problem = NULL;
	HeapTuple next = NULL;
	Scan *scan = NULL;

	if (relation->plan && relation->rule.relid == backfill->table)
	{
		const TablePlan *plan = relation->plan;

		if (relation_is_held(relation))
		{
			chunk->problem = plan->problem->detail;
			return CHUNK_TABLE_HELD;
		}
		if (plan->problem && plan->problem->stops_inserts)
			plan_refuse(plan->shape, plan->problem);
		if (backfill->condition)
			condition = row_filter_create(plan->shape,
										  (Condition){backfill->condition, "condition",
													  backfill->author, backfill->time_zone},
										  &problem);
		if (problem)
		{
			chunk->problem = problem->detail;
			return CHUNK_BAD_CONDITION;
		}
		scan = scan_open(stored, plan->shape, sends_updates(plan->options), chunk->reader->snapshot,
						 &cursor);
		if (scan == NULL)
			return CHUNK_OBSTRUCTED;
		next = send_rows(chunk, relation, condition, scan, RelationGetDescr(stored));
	}

	cursor.next_key = next ? scan_key_of(scan, next) : NULL;
	cursor_set(&backfill->cursor, cursor, jobs_memory);
	if (scan)
		scan_close(scan);
	return CHUNK_READ;
}

static ChunkEnd
read_member(Chunk *chunk, Oid relid)
{
	Relation stored = open_if_current(relid);
	List *opened = stored ? list_make1(stored) : NIL;
	ChunkEnd end =
		stored && open_toast(stored, &opened) ? read_relation(chunk, stored) : CHUNK_OBSTRUCTED;
	ListCell *cell;

	foreach (cell, opened)
		close_and_unlock(lfirst(cell));
	if (end == CHUNK_OBSTRUCTED)
		chunk->problem = psprintf("It waits for a lock on table %s.", get_rel_name(relid));
	return end;
}

static ChunkEnd
read_members(Chunk *chunk)
{
	BackfillCursor *cursor = &chunk->backfill->cursor;
	ListCell *cell;

	foreach (cell, chunk->job->members)
	{
		Oid member = lfirst_oid(cell);
		ChunkEnd end;

		if (member < cursor->member || get_rel_relkind(member) != RELKIND_RELATION)
			continue;
		if (member > cursor->member)
			cursor_set(cursor, (BackfillCursor){.member = member}, jobs_memory);
		if (chunk->rows_left == 0)
			return CHUNK_READ;
		end = read_member(chunk, member);
		if (end != CHUNK_READ || cursor->next_key)
			return end;
	}
	cursor_set(cursor, (BackfillCursor){.member = NO_MORE_MEMBERS}, jobs_memory);
	return CHUNK_READ;
}

static ChunkEnd
send_chunk(Chunk *chunk)
{
	const Configuration *configuration = plugin_configuration(chunk->reader->context);
	Backfill *backfill = chunk->backfill;

	if (!coverage_find(configuration->pipeline, coverage_lineage(backfill->table), &chunk->rule) ||
		chunk->rule.relid != backfill->table || get_rel_name(backfill->table) == NULL)
	{
		chunk->problem = "The table is no longer captured.";
		return CHUNK_TABLE_GONE;
	}
	chunk->options = configuration->options;
	chunk->rows_left = Min(chunk->options->backfill_chunk_rows, chunk->reader->rows_left);
	chunk->row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder row", ALLOCSET_DEFAULT_SIZES);

	if (chunk->job->members == NIL)
		find_members(chunk);
	if (job_is_all_read(chunk->job))
	{
		markers_send(chunk->reader, chunk->job, &chunk->rule, true);
		return CHUNK_LAST;
	}
	if (!OidIsValid(backfill->cursor.member))
		markers_send(chunk->reader, chunk->job, &chunk->rule, false);
	if (U64FromFullTransactionId(ReadNextFullTransactionId()) -
			U64FromFullTransactionId(backfill->streamed_from) <
		PG_INT32_MAX / 2)
		chunk->streamed_from = XidFromFullTransactionId(backfill->streamed_from);
	return read_members(chunk);
}

/* A condition that fails on a row ends its own backfill, and not the pipeline. */
ChunkEnd
chunk_send(Reader *reader, Job *job, char **problem)
{
	MemoryContext outer = CurrentMemoryContext;
	Chunk *chunk = palloc(sizeof(Chunk));
	volatile ChunkEnd end = CHUNK_BAD_CONDITION;

	*chunk = (Chunk){.reader = reader, .job = job, .backfill = &job->backfill};
	visit_begin(reader->context);
	PushActiveSnapshot(reader->snapshot);
	PG_TRY();
	{
		end = send_chunk(chunk);
	}
	PG_CATCH();
	{
		if (!chunk->in_condition || !error_would_recur(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(outer);
		chunk->problem = psprintf("Its condition fails on a row, with SQLSTATE %s.",
								  unpack_sql_state(geterrcode()));
		FlushErrorState();
	}
	PG_END_TRY();
	*problem = chunk->problem ? MemoryContextStrdup(outer, chunk->problem) : NULL;
	PopActiveSnapshot();
	visit_end();
	return end;
}
