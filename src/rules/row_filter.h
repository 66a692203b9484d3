/* The condition that a table's rows must meet to be sent. */
#ifndef CDC_ROW_FILTER_H
#define CDC_ROW_FILTER_H

#include "table/change.h"
#include "table/shape.h"

typedef struct RowFilter RowFilter;

extern Node *row_filter_parse(const char *condition);
extern RowFilter *row_filter_create(const Shape *shape, const char *condition, const char *role,
									Problem **problem);
extern const Bitmapset *row_filter_columns(const RowFilter *filter);
extern bool row_filter_passes(RowFilter *filter, const Row *row);

#endif
