/* A row whose values are encoded already, and so can be kept beyond their snapshot. */
#include "postgres.h"

#include "format/encoded_row.h"
#include "format/json.h"

Row *
encoded_row_create(const Row *row, const EncodedValue *values, int count,
				   const StringInfoData *bytes, MemoryContext memory)
{
	const Bitmapset *unavailable = row->unavailable;
	size_t of_set = bms_is_empty(unavailable)
						? 0
						: offsetof(Bitmapset, words) + unavailable->nwords * sizeof(bitmapword);
	size_t of_values = count * sizeof(EncodedValue);
	Row *encoded = MemoryContextAlloc(memory, sizeof(Row) + of_set + of_values + bytes->len);
	char *rest = (char *) (encoded + 1);

	*encoded = (Row){.unavailable = of_set > 0 ? memcpy(rest, unavailable, of_set) : NULL,
					 .identity_only = row->identity_only,
					 .encoded = memcpy(rest + of_set, values, of_values),
					 .nencoded = count};
	memcpy(rest + of_set + of_values, bytes->data, bytes->len);
	return encoded;
}

/*
 * The row, with the values that it lacks taken from an earlier one. Leaks into the current
 * memory.
 */
Row *
encoded_row_fill(const Row *row, const Row *earlier, MemoryContext memory)
{
	EncodedValue *values = palloc(row->nencoded * sizeof(EncodedValue));
	StringInfo bytes = makeStringInfo();

	for (int slot = 0; slot < row->nencoded; slot++)
	{
		const Row *from = bms_is_member(slot, row->unavailable) ? earlier : row;

		values[slot] = from->encoded[slot];
		values[slot].offset = bytes->len;
		put_bytes(bytes, encoded_bytes(from, slot),
				  values[slot].length + values[slot].remark_length);
	}
	return encoded_row_create(
		&(Row){.unavailable = bms_intersect(row->unavailable, earlier->unavailable)}, values,
		row->nencoded, bytes, memory);
}
