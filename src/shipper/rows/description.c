/* A table as the worker describes it; see format/table_rows.c. */
#include <search.h>
#include <stdlib.h>

#include "shipper/rows/description.h"
#include "shipper/text.h"

static int
compare(const void *a, const void *b)
{
	const Description *left = a;
	const Description *right = b;

	return compare_bytes(left->bytes, left->length, right->bytes, right->length);
}

static void
read_columns(Description *description, const char *cursor)
{
	Text columns = {0};
	Column *column = NULL;
	const char *name;
	const char *value;

	while (frame_next_pair(&cursor, description->bytes + description->length, &name, &value))
	{
		if (strcmp(name, "column") == 0)
		{
			text_put(&columns, &(Column){.name = value}, sizeof(Column));
			description->columns = (Column *) columns.data;
			column = &description->columns[description->ncolumns++];
		}
		else if (column == NULL)
			continue;
		else if (strcmp(name, "type") == 0)
			column->type = value;
		else if (strcmp(name, "number") == 0)
			column->number = (int) strtol(value, NULL, 10);
		else if (strcmp(name, "key") == 0)
			column->key = (int) strtol(value, NULL, 10);
		else if (strcmp(name, "prunes") == 0)
			column->prunes = true;
		else if (strcmp(name, "flags_deleted") == 0)
			description->flags_deleted = description->ncolumns - 1;
		else if (strcmp(name, "splits") == 0)
		{
			description->splits = description->ncolumns - 1;
			description->daily = strcmp(value, "daily") == 0;
		}
	}
}

static void
find_joined(Description *description)
{
	description->joined = shipper_alloc(description->ncolumns * sizeof(int));
	for (int i = 0; i < description->ncolumns; i++)
		if (description->columns[i].key > 0)
		{
			description->joined[description->columns[i].key - 1] = i;
			description->njoined++;
		}
	for (int i = 0; i < description->ncolumns && description->njoined > 0; i++)
		if (description->columns[i].key == 0 && description->columns[i].prunes)
			description->joined[description->njoined++] = i;
}

static Description *
create(const char *given, size_t length)
{
	const char *bytes = memcpy(shipper_alloc(length), given, length);
	const char *pairs = bytes + strlen(bytes) + 1;
	size_t size = bytes + length - pairs;
	const char *drops_after = frame_find_pair(pairs, size, "drops_after");
	const char *schema = frame_find_pair(pairs, size, "schema");
	Description *description = shipper_alloc(sizeof(Description));

	*description = (Description){.name = bytes,
								 .schema = schema ? schema : shipper_setting("path"),
								 .table = frame_find_pair(pairs, size, "table"),
								 .source = frame_find_pair(pairs, size, "source"),
								 .source_name = frame_find_pair(pairs, size, "source_name"),
								 .captured_as = frame_find_pair(pairs, size, "captured_as"),
								 .captured_here = frame_find_pair(pairs, size, "captured_here"),
								 .backfills = frame_find_pair(pairs, size, "backfills"),
								 .is_binary = frame_find_pair(pairs, size, "is_binary"),
								 .is_history = frame_find_pair(pairs, size, "is_history"),
								 .keeps_deleted = frame_find_pair(pairs, size, "keeps_deleted"),
								 .takes_over = frame_find_pair(pairs, size, "takes_over"),
								 .drops_after = drops_after ? strtol(drops_after, NULL, 10) : -1,
								 .splits = -1,
								 .flags_deleted = -1,
								 .bytes = bytes,
								 .length = length};
	read_columns(description, pairs);
	find_joined(description);
	return description;
}

Description *
description_find(const char *bytes, size_t length)
{
	static void *known;
	Description **found = tfind(&(Description){.bytes = bytes, .length = length}, &known, compare);

	return found ? *found : tree_add(&known, create(bytes, length), compare);
}

Description *
description_of(const Batch *batch, const Message *message)
{
	static Description *last;
	const char *topic = batch->data + message->topic.offset;

	if (message == batch->messages || message->topic.offset != message[-1].topic.offset)
		last = memchr(topic, '\0', message->topic.length)
				   ? description_find(topic, message->topic.length)
				   : NULL;
	return last;
}

/* The modifier can stand in the middle, as in "timestamp(3) with time zone". */
const char *
type_without_modifier(const char *type)
{
	const char *open = strchrnul(type, '(');
	const char *close = strrchr(open, ')');

	return scratch_format("%.*s%s", (int) (open - type), type, close ? close + 1 : "");
}
