/* Turns one table's changes into typed rows, for a destination that has tables. */
#ifndef CDC_TABLE_ROWS_H
#define CDC_TABLE_ROWS_H

#include "format/writer.h"
#include "table/shape.h"

/* Where the rows go. The names are in the server's encoding. */
typedef struct Copy
{
	const char *name;		 /* for people */
	const char *schema_name; /* NULL for the URL's database */
	const char *source_name;
	bool is_captured_here; /* were the destination this very database */
} Copy;

extern Writer *table_rows_create(const Shape *shape, const Options *options, Copy copy);
extern void table_rows_mark(Writer *writer, RowKind kind, int64 backfill, const Source *source,
							uint64 ordinal, Sink *sink);

#endif
