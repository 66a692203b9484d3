/* Reads a decoded change's tuples into Rows. */
#include "postgres.h"

#include "access/htup_details.h"

#include "capture/toast_read.h"
#include "capture/wal_row.h"
#include "compat.h"

struct WalRows
{
	const Shape *shape;
	Row before;
	Row after;

	/* In the stored order; used only if that is not the shape's own. */
	bool reordered;
	Row stored;
};

WalRows *
wal_rows_create(const Shape *shape, TupleDesc stored)
{
	WalRows *rows = palloc0(sizeof(WalRows));

	rows->shape = shape;
	rows->before = *row_create(stored->natts);
	rows->after = *row_create(stored->natts);
	rows->stored = *row_create(stored->natts);
	for (int i = 0; i < shape->ncolumns; i++)
		rows->reordered |= shape->columns[i].stored_attnum != i + 1;
	return rows;
}

static void
deform(WalRows *rows, TupleDesc stored, HeapTuple tuple, Row *row)
{
	Row *target = rows->reordered ? &rows->stored : row;

	heap_deform_tuple(tuple, stored, target->values, target->isnull);
	for (int i = 0; rows->reordered && i < rows->shape->ncolumns; i++)
	{
		int from = rows->shape->columns[i].stored_attnum - 1;

		row->values[i] = target->values[from];
		row->isnull[i] = target->isnull[from];
	}
	row->unavailable = NULL;
	row->may_be_large = HeapTupleHasExternal(tuple) || tuple->t_len > BLCKSZ;
}

/*
 * A value that an update left alone is still a pointer into the TOAST table. It must never be
 * followed in the ordinary way, since the slot does not keep vacuum from removing what it points
 * to. The old row has the value if the column is in the replica identity.
 */
static void
replace_toast_pointers(const Shape *shape, Row *row, const Row *before)
{
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (shape->columns[i].length != -1 || row->isnull[i] ||
			!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[i])))
			continue;
		if (before && !before->isnull[i])
			row->values[i] = before->values[i];
		else
		{
			row->isnull[i] = true;
			row->unavailable = bms_add_member(row->unavailable, i);
		}
	}
}

/* Sets the change's rows, which are good until the next call. Either tuple may be NULL. */
void
wal_rows_read(WalRows *rows, TupleDesc stored, HeapTuple old_tuple, HeapTuple new_tuple,
			  Change *change)
{
	if (old_tuple)
	{
		deform(rows, stored, old_tuple, &rows->before);
		rows->before.identity_only = !rows->shape->full_identity;
		change->before = &rows->before;
	}
	if (new_tuple)
	{
		deform(rows, stored, new_tuple, &rows->after);
		if (HeapTupleHasExternal(new_tuple))
			replace_toast_pointers(rows->shape, &rows->after, change->before);
		change->after = &rows->after;
	}
}

/* For a tuple that a snapshot sees, whose TOAST values are therefore safe to read. */
const Row *
wal_rows_read_visible(WalRows *rows, TupleDesc stored, HeapTuple tuple)
{
	deform(rows, stored, tuple, &rows->after);
	return &rows->after;
}

/* Reads unavailable columns of the new row back. Returns false if one may be lost for good. */
bool
wal_rows_fill(WalRows *rows, const Bitmapset *columns)
{
	Row *row = &rows->after;
	bool settled = true;

	for (int i = bms_next_member(columns, -1); i >= 0; i = bms_next_member(columns, i))
	{
		ToastRead result = toast_read(&row->values[i]);

		settled &= result != TOAST_REFUSED;
		if (result != TOAST_READ)
			continue;
		row->isnull[i] = false;
		row->unavailable = bms_del_member(row->unavailable, i);
	}
	if (bms_is_empty(row->unavailable))
		row->unavailable = NULL;
	return settled;
}
