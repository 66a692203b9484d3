/*
 * The pipeline's own table. It has no rows: its properties say how far delivery has come (see
 * flush.c), and which tables are the pipeline's. Every later release must go on reading them.
 *
 * Each change of them is a snapshot, so it fails if another worker has made one since we looked.
 */
#include <ctype.h>

#include "shipper/iceberg/iceberg.h"

#define STATE "cdc.state"
#define STATE_VERSION 1
#define TABLE_PREFIX "cdc.table."
#define NAME_BYTES 40

/* The properties for tables that the next write adds. */
static json_t *unwritten;

static unsigned long long
print_of(const char *text)
{
	return print_add(PRINT_START, text, strlen(text));
}

/* Some catalogs allow only small letters, digits and underscores. */
const char *
state_name(void)
{
	char *name =
		(char *) scratch_format("pipeline_%.*s_%016llx", NAME_BYTES, shipper_setting("pipeline"),
								print_of(shipper_setting("identity")));

	for (char *at = name; *at; at++)
		*at = (char) (isalnum((unsigned char) *at) ? tolower(*at) : '_');
	return name;
}

Table *
state_table(void)
{
	return table_find(OWN_NAMESPACE, state_name());
}

/* Creates the table if need be. Returns an empty object if nothing has been written. */
json_t *
state_read(void)
{
	Table *table = state_table();
	json_t *state;

	if (table->metadata == NULL && !table_load(table))
		table_take(table, catalog_create(table,
										 json_make("[{s:i, s:s, s:b, s:s}]", "id", 1, "name",
												   "unused", "required", false, "type", "int"),
										 json_make("{s:s}", OWNER, shipper_setting("identity"))));
	if (table_property(table, STATE) == NULL)
		return json_make("{}");
	state = json_parse(table_property(table, STATE));
	if (number_of(state, "version") != STATE_VERSION)
		shipper_fail(
			(Failure){.lasting = true, .hint = LATER_VERSION_HINT},
			shipper_format("the state in %s.%s cannot be read", table->schema, table->name));
	return state;
}

void
state_write(json_t *state)
{
	Edit edit = edit_begin(state_table());

	set_number(state, "version", STATE_VERSION);
	set_text(edit.properties, STATE, json_text(state));
	json_object_update(edit.properties, unwritten);
	if (!edit_commit(&edit))
		shipper_fail((Failure){0}, TAKEN_OVER);
	json_object_clear(unwritten);
}

static const char *
property_for(const Table *table)
{
	return scratch_format(TABLE_PREFIX "%016llx",
						  print_of(json_text(json_make("[s, s]", table->schema, table->name))));
}

/* Has the pipeline ever written to a table of that name? */
bool
state_knows(const Table *table)
{
	return table_property(state_table(), property_for(table)) != NULL;
}

/* Returns true if that takes a write. */
bool
state_register(const Table *table, const char *captured_as)
{
	const char *value = json_text(json_make("{s:s, s:s, s:s}", "namespace", table->schema, "name",
											table->name, "captured_as", captured_as));

	if (same_text(table_property(state_table(), property_for(table)), value))
		return false;
	if (unwritten == NULL)
		unwritten = json_object();
	set_text(unwritten, property_for(table), value);
	return true;
}

/* Returns an array of what was registered. It does not create the table. */
json_t *
state_tables(void)
{
	json_t *tables = json_make("[]");
	json_t *properties =
		table_load(state_table()) ? member(state_table()->metadata, "properties") : NULL;
	const char *name;
	json_t *value;

	json_object_foreach (properties, name, value)
		if (strncmp(name, TABLE_PREFIX, strlen(TABLE_PREFIX)) == 0)
			json_array_append(tables, json_parse(json_string_value(value)));
	return tables;
}
