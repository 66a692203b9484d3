/*
 * Finds the rows of one flush whose keys another has too. A key is known by a hash of its bytes, so
 * a few more may be found.
 */
#include <stdlib.h>

#include "shipper/table/table.h"

typedef struct Cursor
{
	const Part *part;
	size_t offset;
	Value *values;
	Row row;
} Cursor;

static Cursor
cursor_open(const Part *part)
{
	return (Cursor){.part = part,
					.values = scratch_alloc(part->description->ncolumns * sizeof(Value))};
}

/* Returns the hash of the next row's key, or zero after the last. */
static uint64_t
cursor_next(Cursor *cursor)
{
	const Part *part = cursor->part;
	const Description *description = part->description;
	size_t start = cursor->offset + 1;
	uint64_t print = PRINT_START ^ (uintptr_t) part->target;
	RowKind kind;

	if (!row_list_next(&part->rows, description, &cursor->offset, &kind, cursor->values))
		return 0;
	cursor->row = (Row){.kind = kind,
						.values = cursor->values,
						.bytes = part->rows.bytes.data + start,
						.size = cursor->offset - start};
	for (int k = 0; k < description->njoined; k++)
	{
		Value value = cursor->values[description->joined[k]];

		print = print_add(print, value.bytes, value.length > 0 ? value.length : 0);
	}
	return print | 1;
}

static uint64_t *
place_of(KeySet keys, uint64_t print)
{
	size_t at = print % keys.size;

	while (keys.prints[at] != 0 && keys.prints[at] != print)
		at = (at + 1) % keys.size;
	return &keys.prints[at];
}

KeySet
keys_of(const Flush *flush)
{
	KeySet keys = {.size = 1};
	uint64_t print;

	for (const Part *part = flush->parts; part; part = part->next)
		keys.size += 2 * row_list_length(&part->rows);
	keys.prints =
		memset(shipper_alloc(keys.size * sizeof(uint64_t)), 0, keys.size * sizeof(uint64_t));
	for (const Part *part = flush->parts; part; part = part->next)
		for (Cursor cursor = cursor_open(part);
			 part->description->njoined > 0 && (print = cursor_next(&cursor)) != 0;)
			*place_of(keys, print) = print;
	return keys;
}

/* Its rows with these keys, if any, become a part of their own that follows it. */
void
keys_split_off(Part *part, KeySet keys)
{
	RowList lists[2] = {0};
	uint64_t print;

	for (Cursor cursor = cursor_open(part); (print = cursor_next(&cursor)) != 0;)
		row_list_add(&lists[*place_of(keys, print) != 0], part->description, &cursor.row);
	row_list_free(&part->rows);
	if (row_list_length(&lists[1]) > 0)
	{
		part->rows = lists[1];
		part->next = memcpy(shipper_alloc(sizeof(Part)), part, sizeof(Part));
	}
	part->rows = lists[0];
}
