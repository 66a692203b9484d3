/* Reads one relation from a cursor on: in the order of its key, or else by address. */
#ifndef CDC_SCAN_H
#define CDC_SCAN_H

#include "access/htup.h"
#include "utils/snapshot.h"

#include "catalog/backfill.h"
#include "table/shape.h"

typedef struct Scan Scan;

extern Scan *scan_open(Relation stored, const Shape *shape, bool sends_updates, Snapshot snapshot,
					   BackfillCursor *cursor);
extern HeapTuple scan_next(Scan *scan);
extern bytea *scan_key_of(const Scan *scan, HeapTuple tuple);
extern void scan_close(Scan *scan);

extern bool scan_is_by_address(const BackfillCursor *cursor, Relation stored);
extern bytea *scan_key_of_change(Relation stored, const Shape *shape, HeapTuple tuple,
								 Oid *sorted_by);

#endif
