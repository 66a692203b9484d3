/* A row whose values are encoded already, and so can be kept beyond their snapshot. */
#ifndef CDC_ENCODED_ROW_H
#define CDC_ENCODED_ROW_H

#include "format/struct.h"

extern Row *encoded_row_create(const Struct *value, const Struct *key, const Row *row,
							   MemoryContext memory);
extern void encoded_row_fill(Row *row, Row *earlier);
extern int64 encoded_row_bytes(const Row *row);
extern void encoded_row_free(Row *row);

#endif
