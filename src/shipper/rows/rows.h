/* The rows in a worker's messages, and a list that keeps them until their flush ends. */
#ifndef CDC_ROWS_H
#define CDC_ROWS_H

#include "shipper/rows/description.h"
#include "shipper/text.h"

typedef struct Value
{
	const char *bytes;
	int32_t length; /* or VALUE_NULL, or VALUE_UNAVAILABLE */
} Value;

/* It is good until the next one is read. */
typedef struct Row
{
	RowKind kind;
	uint32_t round;
	int64_t backfill; /* of a marker */
	const Value *values;
	const char *bytes; /* of all values */
	size_t size;
} Row;

/* All zero is empty. */
typedef struct RowList
{
	Text bytes; /* each row is its kind in a byte, and its values */
	int64_t counts[ROW_DELETED + 1];
	bool *lacks; /* with a key: for each column, whether any row does; NULL if no row lacks any */
} RowList;

extern Row row_of(const Batch *batch, const Message *message, const Description *description);

/* Returns the end of the values, or NULL if it would lie beyond the given one. */
extern const char *row_read(const char *row, const char *end, int count, Value *values);

extern void row_list_add(RowList *list, const Description *description, const Row *row);
extern int64_t row_list_length(const RowList *list);
extern void row_list_free(RowList *list);
extern bool row_list_next(const RowList *list, const Description *description, size_t *offset,
						  RowKind *kind, Value *values);

/* Does a date or a timestamp lie in the years 1 to 9999? */
extern bool value_is_ordinary_date(Value value);

#endif
