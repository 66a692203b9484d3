/*
 * Sorts the rows of a flush by table, and keeps them until it ends: in memory, and earlier
 * steps on disk.
 */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"

Table *changed_tables;

Part *
parts_add(Part part)
{
	Description *description = (Description *) part.description;
	Part *added = memcpy(shipper_alloc(sizeof(Part)), &part, sizeof(Part));
	Table *table = description->copy = table_find(description->schema, description->table);

	if (table->parts == NULL)
	{
		table->next = changed_tables;
		changed_tables = table;
	}
	*(table->parts ? &table->last_part->next : &table->parts) = added;
	return table->last_part = added;
}

static void
take_row(const Description *description, const Row *row)
{
	Part *part = description->copy ? description->copy->last_part : NULL;

	if (row_is_marker(row->kind))
	{
		parts_add((Part){.description = description, .kind = row->kind, .backfill = row->backfill});
		return;
	}
	if (part == NULL || part->description != description || part->kind != ROW_CHANGED)
		part =
			parts_add((Part){.description = description, .kind = ROW_CHANGED, .round = row->round});
	part->repeats |= part->round != row->round;
	row_list_add(&part->rows, description, row);
}

/* They go into a history that is described here. */
static void
take_dead_letter(const Batch *batch, const Message *message)
{
	const char *name = scratch_format("%s_dead_letters", state_name());
	const char *words[] = {name,	 "schema", OWN_NAMESPACE, "table", name,
						   "source", "0",	   "captured_as", "0",	   "is_history",
						   "on",	 "column", "id",		  "type",  "string",
						   "column", "letter", "type",		  "string"};
	const char *event = batch_event(batch, message);
	Value values[] = {
		{event, (int32_t) strlen(event)},
		{batch->data + message->value.body.offset, (int32_t) message->value.body.length}};
	Text description = {0};
	Text row = {0};

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		text_put(&description, words[i], strlen(words[i]) + 1);
	for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
	{
		text_put(&row, &values[i].length, sizeof(values[i].length));
		text_put(&row, values[i].bytes, values[i].length);
	}
	take_row(description_find(scratch_text(&description), description.length),
			 &(Row){ROW_NEW, .values = values, .bytes = scratch_text(&row), .size = row.length});
}

void
parts_take(const Batch *batch)
{
	for (const Message *message = batch->messages; message < batch->messages + batch->nmessages;
		 message++)
	{
		const Description *description = description_of(batch, message);
		Row row;

		if (description == NULL)
			take_dead_letter(batch, message);
		else
		{
			row = row_of(batch, message, description);
			take_row(description, &row);
		}
	}
}

static void
spill(Part *part)
{
	if (part->spilled == NULL)
		part->spilled = text_copy(scratch_file());
	scratch_file_drain(part->spilled, &part->rows.bytes);
	free(part->rows.bytes.data);
	part->rows.bytes = (Text){0};
}

void
parts_spill(void)
{
	for (Table *table = changed_tables; table; table = table->next)
		for (Part *part = table->parts; part; part = part->next)
			if (part->rows.bytes.length > 0)
				spill(part);
}

/* Call it once no more rows are to come. */
void
parts_gather(void)
{
	for (Table *table = changed_tables; table; table = table->next)
		for (Part *part = table->parts; part; part = part->next)
			if (part->spilled)
			{
				Bytes all;

				spill(part);
				all = scratch_file_map(part->spilled);
				part->rows.bytes = (Text){(char *) all.data, all.size, 0};
				part->is_mapped = true;
			}
}

void
parts_clear(void)
{
	for (; changed_tables; changed_tables = changed_tables->next)
		while (changed_tables->parts)
		{
			Part *part = changed_tables->parts;

			changed_tables->last_part = changed_tables->parts = part->next;
			if (part->is_mapped)
				scratch_file_unmap(BYTES_OF(part->rows.bytes));
			else
				free(part->rows.bytes.data);
			free(part->rows.lacks);
			free(part->spilled);
			free(part);
		}
}
