/* A row whose values are encoded already, and so can be kept beyond their snapshot. */
#ifndef CDC_ENCODED_ROW_H
#define CDC_ENCODED_ROW_H

#include "lib/stringinfo.h"

#include "table/change.h"

/* Its bytes are followed by those of its remark. Only the writer knows what either says. */
typedef struct EncodedValue
{
	int offset;
	int length;
	int remark_length;
	int form;
} EncodedValue;

static inline const char *
encoded_bytes(const Row *row, int slot)
{
	return (const char *) (row->encoded + row->nencoded) + row->encoded[slot].offset;
}

/* Each result is one chunk of the given memory. */
extern Row *encoded_row_create(const Row *row, const EncodedValue *values, int count,
							   const StringInfoData *bytes, MemoryContext memory);
extern Row *encoded_row_fill(const Row *row, const Row *earlier, MemoryContext memory);

#endif
