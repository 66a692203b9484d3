/* The rows in a worker's messages, and a list that keeps them until their flush ends. */
#include <stdlib.h>

#include "shipper/rows/rows.h"

const char *
row_read(const char *row, const char *end, int count, Value *values)
{
	for (int i = 0; i < count; i++)
	{
		int32_t length;

		if (end - row < (ptrdiff_t) sizeof(length))
			return NULL;
		memcpy(&length, row, sizeof(length));
		row += sizeof(length);
		if (length > end - row)
			return NULL;
		values[i] = (Value){row, length};
		row += length > 0 ? length : 0;
	}
	return row;
}

Row
row_of(const Batch *batch, const Message *message, const Description *description)
{
	static Buffer buffer;
	Value *values = (Value *) buffer_reserve(&buffer, description->ncolumns * sizeof(Value));
	const char *start = batch->data + message->value.body.offset + sizeof(RowHeader);
	const char *end = batch->data + message->value.body.offset + message->value.body.length;
	RowHeader header = {ROW_BACKFILL_ENDS + 1, 0};
	Row row;

	if (start <= end)
		memcpy(&header, start - sizeof(header), sizeof(header));
	if (header.kind > ROW_BACKFILL_ENDS ||
		(!row_is_marker(header.kind) && row_read(start, end, description->ncolumns, values) != end))
		shipper_fail((Failure){0}, "the shipper received a malformed row");

	row = (Row){header.kind, header.round, 0, values, start, end - start};
	if (row_is_marker(header.kind) && row.size == sizeof(row.backfill))
		memcpy(&row.backfill, start, row.size);
	return row;
}

void
row_list_add(RowList *list, const Description *description, const Row *row)
{
	text_put(&list->bytes, &(char){(char) row->kind}, 1);
	text_put(&list->bytes, row->bytes, row->size);
	list->counts[row->kind]++;
	for (int i = 0; i < description->ncolumns && description->njoined > 0; i++)
		if (row->values[i].length == VALUE_UNAVAILABLE)
		{
			if (list->lacks == NULL)
				list->lacks =
					memset(shipper_alloc(description->ncolumns), 0, description->ncolumns);
			list->lacks[i] = true;
		}
}

int64_t
row_list_length(const RowList *list)
{
	return list->counts[ROW_NEW] + list->counts[ROW_CHANGED] + list->counts[ROW_DELETED];
}

/* It is then empty. */
void
row_list_free(RowList *list)
{
	free(list->bytes.data);
	free(list->lacks);
	*list = (RowList){0};
}

bool
row_list_next(const RowList *list, const Description *description, size_t *offset, RowKind *kind,
			  Value *values)
{
	const char *rows = list->bytes.data;

	if (*offset == list->bytes.length)
		return false;
	*kind = (RowKind) rows[*offset];
	*offset =
		row_read(rows + *offset + 1, rows + list->bytes.length, description->ncolumns, values) -
		rows;
	return true;
}

bool
value_is_ordinary_date(Value value)
{
	return value.length >= (int) strlen("0000-00-00") && value.bytes[4] == '-' &&
		   value.bytes[value.length - 1] != 'C';
}
