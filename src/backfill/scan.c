/*
 * Reads one relation from a cursor on: in the order of its key, or else by address.
 *
 * It runs during a visit, below the executor, so neither privileges nor row security hide a row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/nbtree.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "backfill/scan.h"
#include "capture/current_file.h"
#include "compat.h"
#include "table/change.h"

#define SAMPLED_KEYS 256

typedef struct KeyOrder
{
	Oid index; /* invalid if there is none */
	int ncolumns;
	AttrNumber attnums[INDEX_MAX_KEYS];
} KeyOrder;

struct Scan
{
	Relation stored;
	KeyOrder order;

	/* Either these, */
	Relation index;
	SysScanDesc by_key;
	BufferAccessStrategy strategy;
	Buffer buffer;
	HeapTupleData tuple;

	/* or these. Neither scan is begun if there is nothing to read. */
	TableScanDesc by_address;
	ItemPointerData first;
};

static bool
is_key_column(const Shape *shape, AttrNumber attnum)
{
	for (int k = 0; k < shape->nkeys; k++)
		if (shape->columns[shape->keys[k]].stored_attnum == attnum)
			return shape->columns[shape->keys[k]].not_null;
	return false;
}

/*
 * An ascending, unique B-tree on the columns of the message key. In that order, a row can move only
 * by a change of key, which the stream sends whole.
 */
static KeyOrder
find_key_order(Relation stored, const Shape *shape)
{
	List *indexes = stored->rd_rel->relam == HEAP_TABLE_AM_OID ? RelationGetIndexList(stored) : NIL;
	KeyOrder order = {0};

	for (int i = 0; i < list_length(indexes) && !OidIsValid(order.index); i++)
	{
		Datum oid = ObjectIdGetDatum(list_nth_oid(indexes, i));
		HeapTuple tuple = SearchSysCache1(INDEXRELID, oid);
		Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
		bool isnull;
		int2vector *flags = (int2vector *) DatumGetPointer(
			SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indoption, &isnull));
		bool fits = index->indisunique && index->indisvalid && index->indnkeyatts == shape->nkeys &&
					heap_attisnull(tuple, Anum_pg_index_indpred, NULL) &&
					GetSysCacheOid1(RELOID, Anum_pg_class_relam, oid) == BTREE_AM_OID;

		for (int k = 0; fits && k < shape->nkeys; k++)
		{
			order.attnums[k] = index->indkey.values[k];
			fits = is_key_column(shape, order.attnums[k]) && flags->values[k] == 0;
		}
		ReleaseSysCache(tuple);
		order.index = fits ? DatumGetObjectId(oid) : InvalidOid;
		order.ncolumns = shape->nkeys;
	}
	return order;
}

static TupleDesc
describe_key(Relation stored, const KeyOrder *order)
{
	TupleDesc desc = CreateTemplateTupleDesc(order->ncolumns);

	for (int k = 0; k < order->ncolumns; k++)
		TupleDescCopyEntry(desc, (AttrNumber) (k + 1), RelationGetDescr(stored), order->attnums[k]);
	return desc;
}

static bytea *
as_bytea(const void *bytes, size_t size)
{
	return cstring_to_text_with_len(bytes, (int) size);
}

/* Returns NULL if a value is in the TOAST table and must not be fetched. */
static bytea *
form_key(Relation stored, const KeyOrder *order, HeapTuple tuple, bool may_detoast)
{
	TupleDesc desc = describe_key(stored, order);
	Row *key = row_create(order->ncolumns);
	HeapTuple formed;

	for (int k = 0; k < order->ncolumns; k++)
		key->values[k] =
			heap_getattr(tuple, order->attnums[k], RelationGetDescr(stored), &key->isnull[k]);
	formed = heap_form_tuple(desc, key->values, key->isnull);
	if (HeapTupleHasExternal(formed) && !may_detoast)
		return NULL;
	if (HeapTupleHasExternal(formed))
		formed = toast_flatten_tuple(formed, desc);
	return as_bytea(formed->t_data, formed->t_len);
}

/* For the new tuple of a decoded change. Returns NULL if its row cannot be looked up. */
bytea *
scan_key_of_change(Relation stored, const Shape *shape, HeapTuple tuple, Oid *sorted_by)
{
	KeyOrder order = find_key_order(stored, shape);

	*sorted_by = order.index;
	return OidIsValid(order.index) ? form_key(stored, &order, tuple, false) : NULL;
}

bytea *
scan_key_of(const Scan *scan, HeapTuple tuple)
{
	return scan->index ? form_key(scan->stored, &scan->order, tuple, true)
					   : as_bytea(&tuple->t_self, sizeof(ItemPointerData));
}

/* A comparison of all the key's columns, as in (a, b) >= (1, 2). */
static void
set_bound(const Scan *scan, ScanKey bound, StrategyNumber strategy, const bytea *key)
{
	int count = scan->order.ncolumns;
	Relation index = scan->index;
	HeapTupleData tuple = {.t_len = VARSIZE_ANY_EXHDR(key)};
	ScanKey members = count > 1 ? palloc(count * sizeof(ScanKeyData)) : bound;
	Row *row = row_create(count);

	tuple.t_data = memcpy(palloc(tuple.t_len), VARDATA_ANY(key), tuple.t_len);
	heap_deform_tuple(&tuple, describe_key(scan->stored, &scan->order), row->values, row->isnull);
	for (int k = 0; k < count; k++)
	{
		Oid family = index->rd_opfamily[k];
		Oid type = index->rd_opcintype[k];

		ScanKeyEntryInitialize(
			&members[k], count == 1 ? 0 : SK_ROW_MEMBER | (k == count - 1 ? SK_ROW_END : 0),
			(AttrNumber) (k + 1), strategy, type, index->rd_indcollation[k],
			count == 1 ? get_opcode(get_opfamily_member(family, type, type, (int16) strategy))
					   : get_opfamily_proc(family, type, type, BTORDER_PROC),
			row->values[k]);
	}
	if (count > 1)
		*bound = (ScanKeyData){.sk_flags = SK_ROW_HEADER,
							   .sk_strategy = strategy,
							   .sk_argument = PointerGetDatum(members)};

	/* This one number is the table's. */
	bound->sk_attno = scan->order.attnums[0];
}

/* The server's own measure of a table that should not push others out of the shared buffers. */
static bool
is_large(Relation stored)
{
	return RelationGetNumberOfBlocks(stored) > (BlockNumber) NBuffers / 4;
}

/* Would most rows, as with random keys, cost a read of their own? */
static bool
is_scattered(const Scan *scan, Snapshot snapshot)
{
	SysScanDesc sample = systable_beginscan_ordered(scan->stored, scan->index, snapshot, 0, NULL);
	BlockNumber last = InvalidBlockNumber;
	ItemPointer address;
	int jumps = 0;

	for (int i = 0; i < SAMPLED_KEYS &&
					(address = index_getnext_tid(sample->iscan, ForwardScanDirection)) != NULL;
		 i++)
	{
		jumps += ItemPointerGetBlockNumber(address) - last > 1;
		last = ItemPointerGetBlockNumber(address);
	}
	systable_endscan_ordered(sample);
	return jumps > SAMPLED_KEYS / 4;
}

static void
begin_by_key(Scan *scan, Snapshot snapshot, BackfillCursor *cursor)
{
	ScanKey bounds = palloc(2 * sizeof(ScanKeyData));

	if (cursor->last_key == NULL)
	{
		SysScanDesc all = systable_beginscan_ordered(scan->stored, scan->index, snapshot, 0, NULL);
		HeapTuple last = systable_getnext_ordered(all, BackwardScanDirection);

		cursor->last_key = last ? scan_key_of(scan, last) : NULL;
		systable_endscan_ordered(all);
		if (last == NULL)
			return;
	}
	set_bound(scan, &bounds[0], BTLessEqualStrategyNumber, cursor->last_key);
	if (cursor->next_key)
		set_bound(scan, &bounds[1], BTGreaterEqualStrategyNumber, cursor->next_key);
	scan->by_key = systable_beginscan_ordered(scan->stored, scan->index, snapshot,
											  cursor->next_key ? 2 : 1, bounds);
	scan->strategy = is_large(scan->stored) ? GetAccessStrategy(BAS_BULKREAD) : NULL;
}

/* The last key is the address after the relation's end. */
static void
begin_by_address(Scan *scan, Snapshot snapshot, BackfillCursor *cursor)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(scan->stored);
	BlockNumber first;
	ItemPointerData end;

	ItemPointerSet(&end, blocks, FirstOffsetNumber);
	if (cursor->last_key)
		memcpy(&end, VARDATA_ANY(cursor->last_key), sizeof(end));
	cursor->last_key = as_bytea(&end, sizeof(end));
	ItemPointerSet(&scan->first, 0, FirstOffsetNumber);
	if (cursor->next_key)
		memcpy(&scan->first, VARDATA_ANY(cursor->next_key), sizeof(scan->first));

	first = ItemPointerGetBlockNumber(&scan->first);
	blocks = Min(blocks, ItemPointerGetBlockNumber(&end));
	if (first >= blocks)
		return;
	scan->by_address = table_beginscan_strat(scan->stored, snapshot, 0, NULL, true, false);
	heap_setscanlimits(scan->by_address, first, blocks - first);
}

bool
scan_is_by_address(const BackfillCursor *cursor, Relation stored)
{
	return cursor->member == RelationGetRelid(stored) &&
		   cursor->sorted_by == stored->rd_rel->relfilenode;
}

/*
 * Returns NULL if the index is locked or has been rebuilt. A cursor that was made for another
 * order is set back to the start. Its last key is filled in, so that the end does not recede.
 *
 * An update can move a row by address, so where updates are skipped that way costs extra reads.
 */
Scan *
scan_open(Relation stored, const Shape *shape, bool sends_updates, Snapshot snapshot,
		  BackfillCursor *cursor)
{
	Scan *scan = palloc0(sizeof(Scan));
	Oid sorted_by;

	scan->stored = stored;
	if (!scan_is_by_address(cursor, stored))
		scan->order = find_key_order(stored, shape);
	if (OidIsValid(scan->order.index) && (scan->index = open_if_current(scan->order.index)) == NULL)
		return NULL;

	if (scan->index && cursor->sorted_by != scan->order.index && sends_updates &&
		is_large(stored) && is_scattered(scan, snapshot))
	{
		close_and_unlock(scan->index);
		scan->index = NULL;
	}

	sorted_by = scan->index ? scan->order.index : stored->rd_rel->relfilenode;
	if (cursor->sorted_by != sorted_by)
		*cursor = (BackfillCursor){cursor->member, sorted_by, NULL, NULL};
	if (scan->index)
		begin_by_key(scan, snapshot, cursor);
	else
		begin_by_address(scan, snapshot, cursor);
	return scan;
}

/* An ordinary index scan would fetch the rows without a strategy. */
static HeapTuple
next_by_key(Scan *scan)
{
	IndexScanDesc keys = scan->by_key->iscan;
	ItemPointer address;
	bool found = false;

	while (!found && (address = index_getnext_tid(keys, ForwardScanDirection)) != NULL)
	{
		BlockNumber block = ItemPointerGetBlockNumber(address);

		if (!BufferIsValid(scan->buffer) || BufferGetBlockNumber(scan->buffer) != block)
		{
			if (BufferIsValid(scan->buffer))
				ReleaseBuffer(scan->buffer);
			scan->buffer =
				ReadBufferExtended(scan->stored, MAIN_FORKNUM, block, RBM_NORMAL, scan->strategy);
		}
		LockBuffer(scan->buffer, BUFFER_LOCK_SHARE);
		found = heap_hot_search_buffer(address, scan->stored, scan->buffer, keys->xs_snapshot,
									   &scan->tuple, NULL, true);
		LockBuffer(scan->buffer, BUFFER_LOCK_UNLOCK);
	}
	return found ? &scan->tuple : NULL;
}

/* The tuple is good until the next call. */
HeapTuple
scan_next(Scan *scan)
{
	HeapTuple tuple;

	if (scan->by_address == NULL)
		return scan->by_key ? next_by_key(scan) : NULL;
	do
		tuple = heap_getnext(scan->by_address, ForwardScanDirection);
	while (tuple && ItemPointerCompare(&tuple->t_self, &scan->first) < 0);
	return tuple;
}

void
scan_close(Scan *scan)
{
	if (BufferIsValid(scan->buffer))
		ReleaseBuffer(scan->buffer);
	if (scan->by_key)
		systable_endscan_ordered(scan->by_key);
	if (scan->by_address)
		table_endscan(scan->by_address);
	if (scan->index)
		close_and_unlock(scan->index);
}
