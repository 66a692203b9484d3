/*
 * Bulk changes and backfills have keys that lie close together, and reading their range once is
 * faster than a search for each.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/table/table.h"

/* Keys are dense if their range has room for at most this many times their number. */
#define DENSE_FACTOR 2

static int64_t
integer_of(Value value, bool is_binary)
{
	char digits[sizeof("-9223372036854775808")] = "";
	uint64_t bits;

	if (!is_binary)
	{
		memcpy(digits, value.bytes, MIN((size_t) value.length, sizeof(digits) - 1));
		return strtoll(digits, NULL, 10);
	}
	bits = value.bytes[0] & 0x80 ? UINT64_MAX : 0;
	for (int i = 0; i < value.length; i++)
		bits = bits << 8 | (uint8_t) value.bytes[i];
	return (int64_t) bits;
}

/* Of the rows of these kinds, a bit for each. Returns NULL unless they are dense. */
const DenseKeys *
dense_keys(const Part *part, unsigned kinds)
{
	const Description *description = part->description;
	int column = description->njoined == 1 ? description->joined[0] : -1;
	const Field *field = column >= 0 ? field_of(part->target, description, column) : NULL;
	DenseKeys *keys = scratch_alloc(sizeof(DenseKeys));
	Value *values = scratch_alloc(description->ncolumns * sizeof(Value));
	uint64_t most = 0;
	RowKind kind;

	for (int k = 0; k <= ROW_DELETED; k++)
		most += kinds & 1U << k ? part->rows.counts[k] : 0;
	if (dialect.find_plain == NULL || most < MANY_ROWS || field == NULL ||
		!type_is_integer(field->type) || !type_is_integer(description->columns[column].type))
		return NULL;

	*keys = (DenseKeys){.name = NAME(field->name),
						.low = INT64_MAX,
						.high = INT64_MIN,
						.all = scratch_alloc(most * sizeof(int64_t))};
	for (size_t offset = 0; row_list_next(&part->rows, description, &offset, &kind, values);)
	{
		int64_t key;

		if (!(kinds & 1U << kind))
			continue;
		if (values[column].length <= 0)
			return NULL;
		key = keys->all[keys->count++] = integer_of(values[column], description->is_binary);
		keys->low = MIN(keys->low, key);
		keys->high = MAX(keys->high, key);
		if ((uint64_t) keys->high - (uint64_t) keys->low >= DENSE_FACTOR * most)
			return NULL;
	}
	/* What is learned of the table stays true until the commit. */
	sql_run(dialect.lock_to_write, part->target->sql);
	return table_is_plain(part) ? keys : NULL;
}

const char *
dense_range(const DenseKeys *keys)
{
	return scratch_format("t.%s BETWEEN %lld AND %lld", keys->name, (long long) keys->low,
						  (long long) keys->high);
}

/* The rows must bring all that the table has, and nobody may be told how they got there. */
static bool
may_replace(const Part *part)
{
	const Description *description = part->description;
	int filled = 0;

	for (int i = 0; i < description->ncolumns; i++)
		filled += field_of(part->target, description, i) != NULL;
	return part->rows.lacks == NULL && part_suits_target(part) && !sweep_is_open(part->target) &&
		   sql_query(dialect.find_replaceable, LITERAL(description->schema),
					 LITERAL(part->target->name), filled)
				   .count > 0;
}

/*
 * So many neighbours leave no room on their pages, so an update would move and index each row as
 * an insert does. Deleting them and loading them anew spares the staged table, and loads by the
 * page. Returns false if it may not be done.
 */
bool
dense_replace(const Part *part, unsigned kinds, const DenseKeys *keys)
{
	size_t size = (size_t) (keys->high - keys->low) / 8 + 1;
	uint8_t *marks;
	Text hex = {0};

	if (!may_replace(part))
		return false;
	marks = memset(scratch_alloc(size), 0, size);
	for (size_t i = 0; i < keys->count; i++)
		marks[(keys->all[i] - keys->low) / 8] |= 1 << (keys->all[i] - keys->low) % 8;
	text_hex(&hex, marks, size);
	sql_run(dialect.delete_marked, part->target->sql, dense_range(keys), scratch_text(&hex),
			keys->name, (long long) keys->low);
	part_load(part, kinds & ~(1U << ROW_DELETED), NULL, false);
	return true;
}
