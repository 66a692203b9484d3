/* Finds rows that have the same key, in two flushes or within one part. */
#include <search.h>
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

/*
 * Its rows with these keys, if any, become a part of their own that follows it. A key is known by a
 * hash of its bytes, so a few more may go with them.
 */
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

/* The last row that writes a key. */
typedef struct Latest
{
	const char *key;
	size_t offset;
} Latest;

static int
compare_latest(const void *a, const void *b)
{
	return strcmp(((const Latest *) a)->key, ((const Latest *) b)->key);
}

static Latest *
latest_of(void **tree, const Cursor *cursor)
{
	const Description *description = cursor->part->description;
	Latest *latest = scratch_alloc(sizeof(Latest));
	Text key = {0};

	for (int k = 0; k < description->njoined; k++)
	{
		Value value = cursor->values[description->joined[k]];

		text_add(&key, "%d:", value.length);
		text_hex(&key, value.bytes, value.length > 0 ? value.length : 0);
	}
	*latest = (Latest){.key = scratch_text(&key)};
	return tree_add(tree, latest, compare_latest);
}

static void
leave_alone(void *scratch_memory)
{
}

/*
 * To the worker, the column of soft partitions is part of the key, so that a row can move. Within
 * one partition it is not. So a row that was flagged as deleted can come with one that took its key
 * at another time, and only the later is kept. Deletes all stay, since they are applied first.
 */
void
keys_drop_repeats(Part *part)
{
	void *tree = NULL;
	RowList kept = {0};
	bool any = false;

	if (part->description->splits < 0 || part->description->njoined == 0)
		return;
	for (Cursor cursor = cursor_open(part); cursor_next(&cursor) != 0;)
		if (cursor.row.kind != ROW_DELETED)
		{
			Latest *latest = latest_of(&tree, &cursor);

			any |= latest->offset > 0;
			latest->offset = cursor.offset;
		}
	for (Cursor cursor = cursor_open(part); any && cursor_next(&cursor) != 0;)
		if (cursor.row.kind == ROW_DELETED || latest_of(&tree, &cursor)->offset == cursor.offset)
			row_list_add(&kept, part->description, &cursor.row);
	tdestroy(tree, leave_alone);
	if (any)
	{
		row_list_free(&part->rows);
		part->rows = kept;
	}
}
