/* A table's names, columns and key, as of the catalog snapshot in force. */
#ifndef CDC_SHAPE_H
#define CDC_SHAPE_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "table/problem.h"

typedef struct Column
{
	char *name; /* in the server's encoding, like all names here */
	Oid type;
	int32 typmod;
	Oid collation;
	int16 length;
	bool by_value;
	bool not_null;
	bool is_nested;			  /* declared as an array of several dimensions */
	char *default_expression; /* a node tree, or NULL */

	Bitmapset *computed_from; /* for a generated column, the attnums that it uses */
	bool compressed;		  /* on its way to a stream */
	bool is_armored;		  /* text in hex or base64 */

	AttrNumber attnum;
	AttrNumber stored_attnum; /* in the relation that holds the rows */
	bool in_identity;		  /* the WAL holds its old value */
} Column;

typedef struct Shape
{
	Oid relid;
	Oid captured_as; /* the table whose rule covers it: itself, or an ancestor */
	char *schema_name;
	char *table_name;
	bool append_only; /* a later row does not replace an earlier one of the same key */

	int ncolumns;
	Column *columns;
	int nkeys;
	int *keys; /* indexes into columns, in key order */

	/* Of the relation that holds the rows: the table itself, or a partition of it. */
	char *stored_name; /* qualified and quoted */
	bool has_rows;	   /* it is not itself partitioned */
	bool has_identity;
	bool full_identity;

	/* The index that the key comes from, quoted; NULL for a partition's. */
	char *key_index;
	bool key_is_primary;
	bool key_is_deferrable;
	const char *missing_key_column; /* one that was asked for */
} Shape;

extern Shape *shape_build(Relation table, Relation stored, List *key_columns);
extern char *shape_qualified_name(const Shape *shape);
extern int shape_find_typed_column(const Shape *shape, const char *name);

extern Problem *shape_missing_column(const Shape *shape, const char *name, const char *option);
extern Problem *shape_identity_problem(const Shape *shape);

#endif
