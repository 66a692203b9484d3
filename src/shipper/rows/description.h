/* A table as the worker describes it; see format/table_rows.c. */
#ifndef CDC_DESCRIPTION_H
#define CDC_DESCRIPTION_H

#include "shipper/shipper.h"

/* What each destination with tables says when it refuses one. */
#define DOUBLING_BACKFILL                                                                          \
	"it has no key and keeps deleted rows, so a backfill would either double rows or lose some"
#define DOUBLING_BACKFILL_HINT                                                                     \
	"Rename or empty the destination's table, or call cdc.cancel_backfill(); then call cdc.resume()."
#define TAKE_OVER_HINT                                                                             \
	"Choose another alias or destination_schema, or let this pipeline have the table with the option take_over_tables; then call cdc.resume()."

typedef struct Column
{
	const char *name;
	const char *type; /* PostgreSQL's name for it; for Parquet, Iceberg's */
	int number;		  /* in the source table; zero for one that the pipeline adds */
	int key;		  /* its place in the key, from one; or zero */
	bool prunes;
	int form; /* for the dialect */
} Column;

typedef struct Description
{
	const char *name; /* for people */
	const char *schema;
	const char *table;
	const char *source;
	const char *source_name;
	const char *captured_as;
	bool captured_here;
	bool backfills;
	bool is_binary; /* its values are, and so suit only columns of their own types */
	bool is_history;
	bool keeps_deleted;
	bool takes_over;
	long drops_after; /* seconds; negative for never */

	int ncolumns;
	Column *columns;

	/* The key's columns in its order, and then those that prune. None without a key. */
	int njoined;
	int *joined;

	int splits; /* a column, or -1 */
	bool daily;
	int flags_deleted; /* a column, or -1 */

	/* What all the above points into. */
	const char *bytes;
	size_t length;
	struct Table *copy; /* the destination's own */
} Description;

/* The same bytes give the same description, which is never freed. */
extern Description *description_find(const char *bytes, size_t length);

/* Call it for each of a batch's messages in turn. Returns NULL for one that is no row. */
extern Description *description_of(const Batch *batch, const Message *message);

extern const char *type_without_modifier(const char *type);

#endif
