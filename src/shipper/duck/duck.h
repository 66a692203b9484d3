/*
 * DuckDB, which reads and writes Parquet and finds rows in it. Results are scratch memory, and any
 * error ends the shipper.
 */
#ifndef CDC_DUCK_H
#define CDC_DUCK_H

#include <duckdb.h>

#include "shipper/rows/query.h"
#include "shipper/rows/rows.h"
#include "shipper/store/scratch_files.h"

/* duck.c */

#define duck_run(...) duck_query(scratch_format(__VA_ARGS__))

/* An option of COPY. A row group is made in memory. */
#define ROW_GROUPS ", ROW_GROUP_SIZE_BYTES '32MB'"

/* For the message of an error. */
extern void duck_work_on(const char *name);
extern Rows duck_query(const char *query);

/*
 * "options" are those of COPY, each after a comma. Returns a scratch file, or NULL if there
 * are no rows.
 */
extern const char *duck_write(const char *query, const char *options);

/* types.c */

typedef struct DuckType
{
	const char *name; /* Iceberg's */
	const char *sql;
	duckdb_type id;
	int size; /* of a value that is copied as it is; or zero */

	/*
	 * A format that makes an integer of a value, in the order and unit of Iceberg's bounds;
	 * or NULL.
	 */
	const char *as_integer;

	int precision;
	int scale;
	bool is_list; /* of the above */
} DuckType;

/* The name is NULL for a type that is not among ours. */
extern DuckType duck_type(const char *name);
extern const char *duck_type_sql(DuckType type);

/* scan.c */

/*
 * Until the next call, the table function cdc_rows() gives these. For column N it has cN, and lN
 * for whether that is unavailable. "kind" has a RowKind, and "ordinal" counts the rows.
 */
extern void duck_offer(const RowList *rows, const Description *description);
extern void duck_register_scan(duckdb_connection connection);

#endif
