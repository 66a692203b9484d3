/* A table as the worker describes it, and its rows; see format/table_rows.c. */
#ifndef CDC_DESCRIPTION_H
#define CDC_DESCRIPTION_H

#include "shipper/frame.h"

typedef struct Column
{
	const char *name;
	const char *type; /* PostgreSQL's name for it */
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
	struct Table *copy;
} Description;

typedef struct Value
{
	const char *bytes;
	int32_t length; /* or VALUE_NULL, or VALUE_UNAVAILABLE */
} Value;

/* The same bytes give the same description, which is never freed. */
extern Description *description_find(const char *bytes, size_t length);

/* Returns the end of the row, or NULL if it would lie beyond the given one. */
extern const char *row_read(const char *row, const char *end, int count, Value *values);

/* Does a date or a timestamp lie in the years 1 to 9999? */
extern bool value_is_ordinary_date(Value value);
extern const char *type_without_modifier(const char *type);

#endif
