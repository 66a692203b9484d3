/*
 * Keeps the columns and the key of one table in step with its description.
 *
 * A column's origin is the source's table and column number, by which a rename is told from a drop.
 * Changes that come again after a crash merely rename it back and forth.
 */
#include <stdlib.h>

#include "shipper/table/table.h"

/* With the origin after it. A column passes through this name, and so is never unaccounted for. */
#define INTERIM "__cdc_renamed_"

typedef struct Evolution
{
	Target *target;
	const Description *description;
	void (*before_change)(Target *target);
} Evolution;

static const char *
origin_of(const Description *description, int column)
{
	return scratch_format("%s_%d", description->source, description->columns[column].number);
}

static bool
same_name(const char *a, const char *b)
{
	return a && b && (dialect.columns_ignore_case ? strcasecmp(a, b) : strcmp(a, b)) == 0;
}

static Field *
field_named(const Target *target, const char *name)
{
	for (int i = 0; i < target->nfields; i++)
		if (same_name(target->fields[i].name, name))
			return &target->fields[i];
	return NULL;
}

/* Returns the column's number, or zero if it is not one of that table's own. */
static long
number_in_source(const Field *field, const Description *description)
{
	size_t length = strlen(description->source);

	return field->origin && strncmp(field->origin, description->source, length) == 0 &&
				   field->origin[length] == '_'
			   ? strtol(field->origin + length + 1, NULL, 10)
			   : 0;
}

/* Added columns go by their names. So do all once another table has taken the source's place. */
Field *
field_of(const Target *target, const Description *description, int column)
{
	const Column *wanted = &description->columns[column];
	Field *namesake;

	for (int i = 0; i < target->nfields && wanted->number > 0; i++)
	{
		Field *field = &target->fields[(column + i) % target->nfields];

		if (number_in_source(field, description) == wanted->number)
			return field;
	}
	namesake = field_named(target, wanted->name);
	return namesake && number_in_source(namesake, description) == 0 ? namesake : NULL;
}

static void
set_origin(Field *field, const char *origin)
{
	free(field->origin);
	field->origin = text_copy(origin);
}

static void
note_incomplete(Target *target)
{
	state_update(target, "incomplete = 1");
	target->incomplete = true;
	target->told_incomplete = false;
}

static Rows
list_columns(const Target *target)
{
	return sql_query(dialect.list_columns, LITERAL(target->table->schema), LITERAL(target->name));
}

void
columns_read(Target *target)
{
	Rows present = list_columns(target);
	Rows known = sql_query("SELECT column_name, origin, missing_since FROM %s WHERE %s",
						   sql_own("columns"), state_of(target));

	for (Field *field = target->fields; field < target->fields + target->nfields; field++)
	{
		char *texts[] = {field->name,	  field->type,	field->attributes, field->operator_prefix,
						 field->key_name, field->origin};

		for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
			free(texts[i]);
	}
	free(target->fields);
	target->nfields = present.count;
	target->fields = shipper_alloc(present.count * sizeof(Field));
	target->version++;
	for (int i = 0; i < present.count; i++)
		target->fields[i] = (Field){text_copy(rows_get(present, i, 0)),
									text_copy(rows_get(present, i, 1)),
									text_copy(rows_get(present, i, 2)),
									text_copy(rows_get(present, i, 3)),
									text_copy(rows_get(present, i, 4)),
									NULL,
									0};

	for (int i = 0; i < known.count; i++)
	{
		Field *field = field_named(target, scratch_format(INTERIM "%s", rows_get(known, i, 1)));
		int64_t missing_since = strtoll(rows_get(known, i, 2), NULL, 10);

		if (field || (field = field_named(target, rows_get(known, i, 0))) != NULL)
		{
			set_origin(field, rows_get(known, i, 1));
			field->missing_since = missing_since;
		}
		else if (missing_since == 0 && !target->table->is_history)
			note_incomplete(target);
	}
}

/*
 * Binary values or bounds may mean something else to a changed column. Only after writing, with the
 * table locked, is the answer final.
 */
void
columns_verify(const Target *target)
{
	Rows present = list_columns(target);
	bool same = present.count >= target->nfields;

	for (int i = 0; same && i < target->nfields; i++)
		same = strcmp(rows_get(present, i, 1), target->fields[i].type) == 0 &&
			   strcmp(rows_get(present, i, 2), target->fields[i].attributes) == 0;
	if (!same)
		db_fail("", "its columns have just been changed in the destination");
}

/* "names" has what each field is about to be called, or is NULL. */
static void
record(const Target *target, const char *const *names)
{
	Text rows = {0};

	for (int i = 0; i < target->nfields; i++)
		if (target->fields[i].origin)
			text_list(&rows, ", ", "(%s, %s, %s, %s, %lld)", LITERAL(target->table->schema),
					  LITERAL(target->name), LITERAL(names ? names[i] : target->fields[i].name),
					  LITERAL(target->fields[i].origin),
					  (long long) target->fields[i].missing_since);

	/* With MySQL, a change of the table has ended the caller's transaction. */
	db_execute(dialect.resume_transaction);
	sql_run("DELETE FROM %s WHERE %s", sql_own("columns"), state_of(target));
	if (*scratch_text(&rows))
		sql_run(
			"INSERT INTO %s (schema_name, table_name, column_name, origin, missing_since) VALUES %s",
			sql_own("columns"), rows.data);
}

static void
alter(const Evolution *evolution, const char *change)
{
	sql_run("ALTER TABLE %s %s", evolution->target->sql, change);
}

static void
rename_field(const Evolution *evolution, Field *field, const char *name)
{
	if (strcmp(field->name, name) == 0)
		return;
	evolution->before_change(evolution->target);
	alter(evolution, scratch_format("RENAME COLUMN %s TO %s", NAME(field->name), NAME(name)));
	free(field->name);
	field->name = text_copy(name);
}

/* Returns what each field is to be called. One that is no longer sent makes way for a namesake. */
static const char **
match_fields(const Evolution *evolution)
{
	const Description *description = evolution->description;
	Target *target = evolution->target;
	const char **names = scratch_alloc(target->nfields * sizeof(char *));

	for (int i = 0; i < description->ncolumns; i++)
	{
		Field *field = field_of(target, description, i);

		if (field == NULL)
			continue;
		if (field->missing_since != 0)
			evolution->before_change(target);
		set_origin(field, origin_of(description, i));
		field->missing_since = 0;
		names[field - target->fields] = description->columns[i].name;
	}
	for (int i = 0; i < target->nfields; i++)
	{
		Field *field = &target->fields[i];

		if (names[i] || field->origin == NULL)
			continue;
		if (field->missing_since == 0)
		{
			field->missing_since = time(NULL);
			evolution->before_change(target);
		}
		names[i] = strncmp(field->name, INTERIM, strlen(INTERIM)) == 0
					   ? NULL
					   : scratch_format("%s", field->name);
		for (int c = 0; c < description->ncolumns && names[i]; c++)
			if (same_name(description->columns[c].name, names[i]))
				names[i] = NULL;
		if (names[i] == NULL)
			names[i] = scratch_format("__cdc_dropped_%s", field->origin);
	}
	return names;
}

static void
follow_names(const Evolution *evolution)
{
	Target *target = evolution->target;
	const char **names = match_fields(evolution);

	for (int i = 0; i < target->nfields; i++)
		if (names[i] && strcmp(names[i], target->fields[i].name) != 0)
			rename_field(evolution, &target->fields[i],
						 scratch_format(INTERIM "%s", target->fields[i].origin));
	record(target, names);
	for (int i = 0; i < target->nfields; i++)
		if (names[i])
			rename_field(evolution, &target->fields[i], names[i]);
}

/* This and the other changes return whether there was any. */
static bool
alter_if_any(const Evolution *evolution, Text *changes)
{
	if (*scratch_text(changes))
		alter(evolution, changes->data);
	return changes->length > 0;
}

static bool
add_columns(const Evolution *evolution)
{
	const Description *description = evolution->description;
	Text changes = {0};

	for (int i = 0; i < description->ncolumns; i++)
		if (field_of(evolution->target, description, i) == NULL)
		{
			text_list(&changes, ", ", "ADD COLUMN %s %s", NAME(description->columns[i].name),
					  db_type(description, i));
			if (i < description->ncolumns - 1)
				evolution->before_change(evolution->target);
		}
	return alter_if_any(evolution, &changes);
}

static bool
widen(const Evolution *evolution)
{
	const Description *description = evolution->description;
	Text changes = {0};

	for (int i = 0; i < description->ncolumns; i++)
	{
		const Field *field = field_of(evolution->target, description, i);
		const char *wanted = db_type(description, i);
		const char *type = field ? type_that_holds(field->type, wanted) : NULL;

		if (field && type == NULL)
			sql_refuse(
				scratch_format(
					"column \"%s\" has type %s there and now needs %s, and neither holds all values of the other",
					field->name, field->type, wanted),
				REBUILD_HINT);
		if (field == NULL || strcmp(type, field->type) == 0)
			continue;
		text_list(&changes, ", ", "%s", scratch_format(dialect.retype, NAME(field->name), type));
		evolution->before_change(evolution->target);
	}
	return alter_if_any(evolution, &changes);
}

const char *
columns_of_key(const Description *description)
{
	Text names = {0};

	for (int k = 0; k < description->njoined; k++)
		text_list(&names, ", ", "%s", NAME(description->columns[description->joined[k]].name));
	return scratch_text(&names);
}

/* All in one statement, so that the table is never without a key. */
static bool
follow_key(const Evolution *evolution)
{
	const Description *description = evolution->description;
	const Target *target = evolution->target;
	bool *joined = scratch_alloc(target->nfields);
	const char *key_name = NULL;
	Text changes = {0};
	bool fits = true;

	for (int k = 0; k < description->njoined; k++)
		joined[field_of(target, description, description->joined[k]) - target->fields] = true;
	for (int i = 0; i < target->nfields; i++)
	{
		const Field *field = &target->fields[i];

		key_name = field->key_name ? field->key_name : key_name;
		fits &= joined[i] == (field->key_name != NULL) ||
				(field->origin == NULL && description->njoined == 0);
	}
	if (fits || description->is_history)
		return false;

	if (key_name)
		text_add(&changes, "%s", scratch_format(dialect.drop_key, NAME(key_name)));
	for (int i = 0; i < target->nfields; i++)
		if (target->fields[i].key_name && !joined[i])
			text_list(&changes, ", ", "%s",
					  scratch_format(dialect.allow_null, NAME(target->fields[i].name),
									 target->fields[i].type));
	for (int k = 0; k < description->njoined && dialect.keys_have_sizes; k++)
	{
		const char *type = db_type(description, description->joined[k]);

		if (strncmp(type, "var", 3) == 0 ||
			strncmp(field_of(target, description, description->joined[k])->type, "long", 4) == 0)
			text_list(&changes, ", ", "%s",
					  scratch_format(dialect.retype,
									 NAME(description->columns[description->joined[k]].name),
									 type));
	}
	if (description->njoined > 0)
		text_list(&changes, ", ", "ADD PRIMARY KEY (%s)", columns_of_key(description));
	return alter_if_any(evolution, &changes);
}

static bool
drop_what_is_due(const Evolution *evolution)
{
	Target *target = evolution->target;
	bool dropped = false;

	for (int i = 0; i < target->nfields && evolution->description->drops_after >= 0; i++)
	{
		int64_t due = target->fields[i].missing_since + evolution->description->drops_after;

		if (target->fields[i].missing_since == 0)
			continue;
		if (due <= time(NULL))
		{
			evolution->before_change(target);
			alter(evolution, scratch_format("DROP COLUMN %s", NAME(target->fields[i].name)));
			dropped = true;
		}
		else if (target->table->next_drop == 0 || due < target->table->next_drop)
			target->table->next_drop = due;
	}
	return dropped;
}

/* "before_change" is called ahead of what a view over the table would not survive. */
void
columns_evolve(Target *target, const Description *description, void (*before_change)(Target *))
{
	bool (*const changes[])(const Evolution *) = {add_columns, follow_key, widen, drop_what_is_due};
	Evolution evolution = {target, description, before_change};

	follow_names(&evolution);
	for (size_t i = 0; i < sizeof(changes) / sizeof(changes[0]); i++)
		if (changes[i](&evolution))
		{
			columns_read(target);
			follow_names(&evolution);
		}
}
