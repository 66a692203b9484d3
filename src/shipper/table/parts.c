/*
 * Sorts the rows of a flush by table, and keeps them until it ends. Nothing is written before that,
 * because MySQL cannot change a table within a transaction. The worker bounds how much it is.
 */
#include <search.h>
#include <stdlib.h>

#include "shipper/table/table.h"

Flush arriving;

static Part **last_link = &arriving.parts;

static int
compare_tables(const void *a, const void *b)
{
	const Table *left = a;
	const Table *right = b;
	int order = strcmp(left->name, right->name);

	return order != 0 ? order : strcmp(left->schema, right->schema);
}

static Table *
table_find(const Description *description)
{
	static void *known;
	Table wanted = {.schema = description->schema,
					.name = description->table,
					.is_history = description->is_history};
	Table **found = tfind(&wanted, &known, compare_tables);

	return found ? *found
				 : tree_add(&known, memcpy(shipper_alloc(sizeof(Table)), &wanted, sizeof(Table)),
							compare_tables);
}

/* Adds it if need be. The next row most likely has the same, so it goes to the front. */
Target *
target_find(Table *table, const char *name)
{
	Target **link = &table->targets;
	Target *target;

	while (*link && strcmp((*link)->name, name) != 0)
		link = &(*link)->next;
	if ((target = *link) != NULL)
		*link = target->next;
	else
	{
		target = shipper_alloc(sizeof(Target));
		*target = (Target){.table = table,
						   .name = text_copy(name),
						   .sql = text_copy(sql_table(table->schema, name))};
	}
	target->next = table->targets;
	return table->targets = target;
}

/* Times are written in UTC. The values are NULL for what is no row. */
static Target *
target_of(const Description *description, const Value *values)
{
	const char *date =
		values && description->splits >= 0 && value_is_ordinary_date(values[description->splits])
			? values[description->splits].bytes
			: NULL;

	if (description->splits < 0)
		return target_find(description->copy, description->table);
	if (date == NULL)
		return target_find(description->copy, shipper_format("%s_default", description->table));
	return target_find(description->copy,
					   shipper_format("%s_%.4s_%.2s%s%.*s", description->table, date, date + 5,
									  description->daily ? "_" : "", description->daily ? 2 : 0,
									  date + 8));
}

static Part *
add_part(Part part)
{
	Part *added = memcpy(shipper_alloc(sizeof(Part)), &part, sizeof(Part));

	*last_link = added;
	last_link = &added->next;
	return added;
}

static void
take_row(const Description *description, const Row *row)
{
	Target *target = target_of(description, row->values);
	Part *part = target->last_part;

	if (part == NULL || part->description != description || part->staged ||
		(part->round != row->round && description->njoined > 0))
		part = target->last_part = add_part((Part){.description = description,
												   .kind = ROW_CHANGED,
												   .target = target,
												   .previous = part,
												   .round = row->round});
	row_list_add(&part->rows, description, row);
}

/* It is about all the table's soft partitions, and no row passes it. */
static void
take_marker(const Description *description, const Row *marker)
{
	add_part((Part){.description = description,
					.kind = marker->kind,
					.backfill = marker->backfill,
					.target = target_of(description, NULL)});
	for (Target *target = description->copy->targets; target; target = target->next)
		target->last_part = NULL;
}

static void
take_message(const Batch *batch, const Message *message, Description *description)
{
	Row row = row_of(batch, message, description);
	const char *refusal;

	if (description->copy == NULL)
	{
		description->copy = table_find(description);
		for (int i = 0; i < description->ncolumns; i++)
			description->columns[i].form = db_form(description->columns[i].type);
	}
	if (row_is_marker(row.kind))
	{
		take_marker(description, &row);
		return;
	}

	refusal = db_refusal(description, row.values, row.size);
	if (refusal)
		shipper_fail(shipper_blame(batch, message, "The column can be excluded."), refusal);
	take_row(description, &row);
}

void
parts_take(const Batch *batch)
{
	for (const Message *message = batch->messages; message < batch->messages + batch->nmessages;
		 message++)
	{
		Description *description = description_of(batch, message);

		if (description)
			take_message(batch, message, description);
		else
			state_add_dead_letter(&arriving, batch_event(batch, message),
								  scratch_format("%.*s", (int) message->value.body.length,
												 batch->data + message->value.body.offset));
	}
}

Flush
parts_detach(void)
{
	Flush flush = arriving;

	for (Part *part = flush.parts; part; part = part->next)
		part->target->last_part = NULL;
	arriving = (Flush){0};
	last_link = &arriving.parts;
	return flush;
}

void
parts_free(Flush *flush)
{
	while (flush->parts)
	{
		Part *part = flush->parts;

		flush->parts = part->next;
		row_list_free(&part->rows);
		free(part->staged);
		free(part);
	}
	free(flush->dead_letters.data);
	free(flush->checkpoint);
	*flush = (Flush){0};
}
