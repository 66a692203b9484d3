/* The condition that a table's rows must meet to be sent. */
#ifndef CDC_ROW_FILTER_H
#define CDC_ROW_FILTER_H

#include "nodes/nodes.h"

#include "table/change.h"
#include "table/shape.h"

typedef struct Condition
{
	const char *text;
	const char *called;	   /* in messages */
	Oid author;			   /* invalid if that role is gone */
	const char *time_zone; /* NULL if it must not depend on one */
} Condition;

typedef struct RowFilter RowFilter;

extern Node *row_filter_parse(const char *condition);
extern void row_filter_set_search_path(const Shape *shape);
extern RowFilter *row_filter_create(const Shape *shape, Condition condition, Problem **problem);
extern const Bitmapset *row_filter_columns(const RowFilter *filter);
extern bool row_filter_passes(RowFilter *filter, const Row *row);

#endif
