/* Reads a decoded change's tuples into Rows. */
#ifndef CDC_WAL_ROW_H
#define CDC_WAL_ROW_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "table/change.h"
#include "table/shape.h"

typedef struct WalRows WalRows;

extern WalRows *wal_rows_create(const Shape *shape, TupleDesc stored);
extern void wal_rows_read(WalRows *rows, TupleDesc stored, HeapTuple old_tuple, HeapTuple new_tuple,
						  Change *change);
extern const Row *wal_rows_read_visible(WalRows *rows, TupleDesc stored, HeapTuple tuple);
extern bool wal_rows_fill(WalRows *rows, const Bitmapset *columns);

#endif
