/*
 * Reads back a TOAST value that an update left alone, and that the WAL therefore lacks.
 *
 * A value's chunks never change, so whichever are still there are the right ones, visible or not.
 * But nothing keeps them there: pruning takes those of a replaced value page by page, and a
 * rewrite takes the whole file. Ordinary detoasting would then fail, on every retry.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/current_file.h"
#include "capture/toast_read.h"
#include "compat.h"

#define CHUNK_ID 1
#define CHUNK_DATA 3

static Relation
open_index(Relation chunks)
{
	List *indexes = RelationGetIndexList(chunks);
	ListCell *cell;

	foreach (cell, indexes)
		if (get_index_isvalid(lfirst_oid(cell)))
			return open_if_current(lfirst_oid(cell));
	return NULL;
}

/* Returns NULL unless every chunk is there. Each is in the index once, so the size tells. */
static struct varlena *
gather_chunks(Relation chunks, Relation index, struct varatt_external pointer)
{
	Size size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
	struct varlena *value = palloc(VARHDRSZ + size);
	Size gathered = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, CHUNK_ID, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(pointer.va_valueid));
	scan = systable_beginscan_ordered(chunks, index, SnapshotAny, 1, &key);
	while ((tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
	{
		bool isnull;
		Pointer chunk =
			DatumGetPointer(heap_getattr(tuple, CHUNK_DATA, RelationGetDescr(chunks), &isnull));
		Size length = VARSIZE_ANY_EXHDR(chunk);

		if (gathered + length <= size)
			memcpy(VARDATA(value) + gathered, VARDATA_ANY(chunk), length);
		gathered += length;
		CHECK_FOR_INTERRUPTS();
	}
	systable_endscan_ordered(scan);

	if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
		SET_VARSIZE_COMPRESSED(value, VARHDRSZ + size);
	else
		SET_VARSIZE(value, VARHDRSZ + size);
	return gathered == size ? value : NULL;
}

/* Replaces an on-disk pointer by the value, perhaps compressed, in the current memory context. */
ToastRead
toast_read(Datum *value)
{
	struct varatt_external pointer;
	struct varlena *whole;
	Relation chunks;
	Relation index;

	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(*value));
	chunks = open_if_current(pointer.va_toastrelid);
	index = chunks ? open_index(chunks) : NULL;
	if (index == NULL)
	{
		if (chunks)
			close_and_unlock(chunks);
		return TOAST_REFUSED;
	}

	whole = gather_chunks(chunks, index, pointer);
	close_and_unlock(index);
	close_and_unlock(chunks);
	if (whole == NULL)
		return TOAST_REPLACED;
	*value = PointerGetDatum(whole);
	return TOAST_READ;
}
