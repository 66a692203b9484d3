/*
 * Loads rows into tables, and folds the steps of a multi-step merge into one.
 *
 * A staged table is temporary. Its column "kind" has a RowKind. "lacks" is null, or has a 1 for
 * each column that is unavailable and a 0 for each other. The values follow as c0, c1 and so on.
 */
#include <stdlib.h>

#include "shipper/table/table.h"

#define LEADING_COLUMNS 2

typedef struct PartLoad
{
	Load load;
	const Part *part;
	unsigned kinds;
	bool is_staged;
	size_t offset;
	Value *row;
	Value *out;
	int *sources; /* for each value that is loaded after the leading ones, its column */
	char *lacks;
	char kind;
} PartLoad;

static Value
describe_lacks(PartLoad *state)
{
	int count = state->part->description->ncolumns;
	bool any = false;

	for (int i = 0; i < count && state->part->rows.lacks; i++)
	{
		state->lacks[i] = state->row[i].length == VALUE_UNAVAILABLE ? '1' : '0';
		any |= state->lacks[i] == '1';
	}
	return (Value){state->lacks, any ? count : VALUE_NULL};
}

static bool
next_row(Load *load)
{
	PartLoad *state = (PartLoad *) load;
	int leading = state->is_staged ? LEADING_COLUMNS : 0;
	RowKind kind;

	do
		if (!row_list_next(&state->part->rows, state->part->description, &state->offset, &kind,
						   state->row))
			return false;
	while (!(state->kinds & 1U << kind));

	if (state->is_staged)
	{
		state->kind = (char) ('0' + kind);
		state->out[0] = (Value){&state->kind, 1};
		state->out[1] = describe_lacks(state);
	}
	for (int i = leading; i < load->count; i++)
		state->out[i] = state->row[state->sources[i]];
	return true;
}

/* The rows of these kinds, a bit for each, go into a staged table, or with NULL into the target. */
bool
part_load(const Part *part, unsigned kinds, const char *staged, bool may_conflict)
{
	const Description *description = part->description;
	size_t room = description->ncolumns + LEADING_COLUMNS;
	int *forms = scratch_alloc(room * sizeof(int));
	PartLoad state = {.part = part,
					  .kinds = kinds,
					  .is_staged = staged != NULL,
					  .row = scratch_alloc(room * sizeof(Value)),
					  .out = scratch_alloc(room * sizeof(Value)),
					  .sources = scratch_alloc(room * sizeof(int)),
					  .lacks = scratch_alloc(room)};
	int count = staged ? LEADING_COLUMNS : 0;
	Text columns = {0};

	/* A type that was changed in the destination would refuse the bytes, as if they were bad. */
	if (staged == NULL && description->is_binary)
		columns_verify(part->target);
	text_add(&columns, "%s", staged ? "kind, lacks" : "");
	for (int i = 0; i < description->ncolumns; i++)
	{
		const Field *field = field_of(part->target, description, i);

		if (field == NULL)
			continue;
		text_list(&columns, ", ", "%s", staged ? scratch_format("c%d", i) : NAME(field->name));
		forms[count] = description->columns[i].form;
		state.sources[count++] = i;
	}
	state.load = (Load){staged ? staged : part->target->sql,
						scratch_text(&columns),
						description->is_binary,
						count,
						forms,
						state.out,
						next_row};
	return db_load(&state.load, may_conflict);
}

/* An enum's binary form is that of a text. */
static const char *
binary_type(const Column *column)
{
	return strchr(column->type, '.') ? dialect.text_type : column->type;
}

/* Can its rows go straight into the target? */
bool
part_suits_target(const Part *part)
{
	const Description *description = part->description;
	bool suits = true;

	for (int i = 0; i < description->ncolumns && description->is_binary; i++)
	{
		const Field *field = field_of(part->target, description, i);
		const Column *column = &description->columns[i];

		suits &= field == NULL || strcmp(field->type, column->type) == 0 ||
				 strcmp(field->type, binary_type(column)) == 0;
	}
	return suits;
}

/*
 * Returns the new table's name. Its columns have the types of the target's, unless the rows
 * are binary.
 */
const char *
stage_create(const Part *part, bool indexed)
{
	static _Atomic unsigned long long count;
	const Description *description = part->description;
	const char *name = scratch_format("cdc_staged_%llu", ++count);
	Text columns = {0};
	Text key = {0};

	for (int i = 0; i < description->ncolumns; i++)
	{
		const Field *field = field_of(part->target, description, i);

		if (field)
			text_add(&columns, ", c%d %s%s", i,
					 description->is_binary ? binary_type(&description->columns[i]) : field->type,
					 description->is_binary ? "" : field->attributes);
	}
	for (int k = 0; k < description->njoined && indexed; k++)
		text_list(&key, ", ", "c%d", description->joined[k]);
	sql_run(*scratch_text(&key) ? dialect.create_indexed : "CREATE TEMPORARY TABLE %s (%s)%s", name,
			scratch_format("kind char(1), lacks text%s", scratch_text(&columns)),
			dialect.table_options, key.data);
	return name;
}

static const char *
same_key(const Part *part)
{
	const Description *description = part->description;
	Text condition = {0};

	for (int k = 0; k < description->njoined; k++)
	{
		int column = description->joined[k];

		text_list(&condition, " AND ", "%s",
				  merge_compare(field_of(part->target, description, column),
								scratch_format("t.c%d", column), "=",
								scratch_format("s.c%d", column)));
	}
	return scratch_text(&condition);
}

/* Rows take the values that they lack from the earlier ones. */
static void
fill(const Part *part, const char *staged, const char *earlier)
{
	const char *condition = scratch_format("%s AND t.lacks IS NOT NULL AND s.kind <> '%d'",
										   same_key(part), ROW_DELETED);
	Text values = {0};
	Text lacks = {0};

	for (int i = 0; i < part->description->ncolumns; i++)
	{
		const char *name = scratch_format("c%d", i);

		if (part->rows.lacks[i] && field_of(part->target, part->description, i))
			text_list(&values, ", ", "%s = CASE WHEN " LACKS("t") " THEN s.%s ELSE t.%s END",
					  scratch_format(dialect.assigned, name), i + 1, name, name);
		text_list(&lacks, " || ", "%s",
				  !part->rows.lacks[i] ? "'0'"
									   : scratch_format("CASE WHEN " LACKS("t") " AND " LACKS(
															"s") " THEN '1' ELSE '0' END",
														i + 1, i + 1));
	}
	if (*scratch_text(&values))
		sql_run(dialect.update_joined, staged, earlier, values.data, condition);
	sql_run(
		dialect.update_joined, staged, earlier,
		scratch_format("%s = %s", scratch_format(dialect.assigned, "lacks"), scratch_text(&lacks)),
		condition);
}

/*
 * With soft deletes, a key that became an equal one, as 7 did 7.0, has left a flagged row beside
 * the new one. Only the live row stays, or else the last.
 */
void
stage_drop_rekeyed(const Part *part, const char *staged)
{
	const Description *description = part->description;
	int flag = description->flags_deleted;
	bool can_differ = false;

	for (int k = 0; k < description->njoined; k++)
		can_differ |= !type_is_integer(description->columns[description->joined[k]].type);
	if (dialect.equal_keys_can_differ && can_differ && flag >= 0 &&
		field_of(part->target, description, flag))
		sql_run(dialect.delete_joined, staged, staged,
				scratch_format("%1$s AND t.c%2$d AND (NOT s.c%2$d OR t.%3$s < s.%3$s)",
							   same_key(part), flag, dialect.row_order));
}

static bool
can_fold(const Part *part)
{
	const Part *earlier = part->previous;

	return earlier && earlier->staged && earlier->description == part->description &&
		   earlier->staged_version == part->target->version;
}

/* The earlier part is left with nothing. */
static void
fold(Part *part, Part *earlier)
{
	const char *staged =
		part->description->njoined > 0 ? stage_create(part, false) : earlier->staged;

	part_load(part, ALL_KINDS, staged, false);
	if (staged != earlier->staged)
	{
		if (part->rows.lacks)
			fill(part, staged, earlier->staged);
		sql_run(dialect.delete_joined, earlier->staged, staged, same_key(part));
		sql_run("INSERT INTO %s SELECT * FROM %s", earlier->staged, staged);
		sql_run(dialect.drop_staged, staged);
	}

	for (int i = 0; i < part->description->ncolumns && part->rows.lacks && earlier->rows.lacks; i++)
		part->rows.lacks[i] |= earlier->rows.lacks[i];
	if (part->rows.lacks == NULL)
	{
		part->rows.lacks = earlier->rows.lacks;
		earlier->rows.lacks = NULL;
	}
	for (int kind = 0; kind <= ROW_DELETED; kind++)
	{
		part->rows.counts[kind] += earlier->rows.counts[kind];
		earlier->rows.counts[kind] = 0;
	}
	part->staged = earlier->staged;
	earlier->staged = NULL;
}

/* With "is_last", rows that no step has come before are left as they are. */
void
stage_step(Part *part, bool is_last)
{
	/* Rows without a key are deleted one by one, in their order. */
	if (part->rows.bytes.length == 0 ||
		(part->description->njoined == 0 && part->rows.counts[ROW_DELETED] > 0))
		return;
	if (can_fold(part))
		fold(part, part->previous);
	else if (is_last)
		return;
	else
	{
		part->staged = text_copy(stage_create(part, true));
		part_load(part, ALL_KINDS, part->staged, false);
	}
	part->staged_version = part->target->version;
	free(part->rows.bytes.data);
	part->rows.bytes = (Text){0};
}
