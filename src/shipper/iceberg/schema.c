/*
 * Keeps a table's fields in step with its description.
 *
 * The property ORIGINS has, by the id of each field that the pipeline fills, the source's table and
 * column number, by which a rename is told from a drop; and since when it has not been sent.
 */
#include "shipper/iceberg/iceberg.h"

/* As a description has it. That of a map or a struct is none of ours. */
static const char *
type_name(const json_t *type)
{
	const char *element = text_of(type, "element");

	return json_is_string(type) ? json_string_value(type)
		   : element			? scratch_format("%s[]", element)
								: "nested";
}

DuckType
field_type(const json_t *field)
{
	return duck_type(type_name(member(field, "type")));
}

/* Iceberg's own spelling, so that a field that is read back is the same. */
static const char *
scalar_name(DuckType type)
{
	return type.precision > 0 ? scratch_format("decimal(%d, %d)", type.precision, type.scale)
							  : type.name;
}

static json_t *
field_create(const Column *column, long long *last_id)
{
	DuckType type = duck_type(column->type);
	json_t *field = json_make("{s:I, s:s, s:b, s:s}", "id", ++*last_id, "name", column->name,
							  "required", false, "type", scalar_name(type));

	if (type.is_list)
		json_object_set(field, "type",
						json_make("{s:s, s:I, s:s, s:b}", "type", "list", "element-id", ++*last_id,
								  "element", scalar_name(type), "element-required", false));
	return field;
}

json_t *
schema_create(const Description *description)
{
	json_t *fields = json_make("[]");
	long long last_id = 0;

	for (int i = 0; i < description->ncolumns; i++)
		json_array_append(fields, field_create(&description->columns[i], &last_id));
	return fields;
}

static const char *
id_of(const json_t *field)
{
	return shipper_format("%lld", number_of(field, "id"));
}

/* Returns the column's number, or zero if the field is not of one of that table's own. */
static long long
number_in_source(const json_t *origins, const json_t *field, const Description *description)
{
	const json_t *origin = member(origins, id_of(field));

	return same_text(text_of(origin, "table"), description->source) ? number_of(origin, "column")
																	: 0;
}

/* Added columns go by their names. So do all once another table has taken the source's place. */
static json_t *
field_for(const Edit *edit, const json_t *origins, const Description *description,
		  const Column *column)
{
	json_t *namesake = NULL;
	json_t *field;
	size_t i;

	json_array_foreach (edit->fields, i, field)
	{
		long long number = number_in_source(origins, field, description);

		if (number > 0 && number == column->number)
			return field;
		if (number == 0 && strcasecmp(text_of(field, "name"), column->name) == 0)
			namesake = field;
	}
	return namesake;
}

/*
 * Can a field of the first type take the values of the second, and can one of the second
 * become it?
 */
static bool
holds(DuckType a, DuckType b)
{
	return a.is_list == b.is_list && a.scale == b.scale && a.precision >= b.precision &&
		   (a.id == b.id || (a.id == DUCKDB_TYPE_BIGINT && b.id == DUCKDB_TYPE_INTEGER) ||
			(a.id == DUCKDB_TYPE_DOUBLE && b.id == DUCKDB_TYPE_FLOAT));
}

static void
widen(const Edit *edit, json_t *field, const Column *column)
{
	DuckType present = field_type(field);
	DuckType wanted = duck_type(column->type);

	if (!holds(present, wanted) && !holds(wanted, present))
		table_refuse(
			edit->table,
			scratch_format(
				"column \"%s\" has type %s there and now needs %s, which Iceberg cannot make of that",
				column->name, type_name(member(field, "type")), column->type),
			REBUILD_HINT);
	if (!holds(present, wanted))
		set_text(wanted.is_list ? member(field, "type") : field,
				 wanted.is_list ? "element" : "type", scalar_name(wanted));
	if (wanted.is_list)
		json_object_set(member(field, "type"), "element-required", json_false());
}

/* A field that is not sent makes way for a namesake. Returns false if its time has come. */
static bool
retire(json_t *field, json_t *origin, const Description *description)
{
	for (int i = 0; i < description->ncolumns; i++)
		if (strcasecmp(description->columns[i].name, text_of(field, "name")) == 0)
			set_text(field, "name", scratch_format("__cdc_dropped_%s", id_of(field)));
	if (origin && number_of(origin, "missing_since") == 0)
		set_number(origin, "missing_since", time(NULL));
	return origin == NULL || description->drops_after < 0 ||
		   time(NULL) < number_of(origin, "missing_since") + description->drops_after;
}

/* Returns the origins of the fields that are left. */
static json_t *
retire_others(Edit *edit, json_t *origins, json_t *sent, const Description *description)
{
	json_t *left = json_make("{}");
	const char *id;
	json_t *origin;

	for (size_t i = 0; i < json_array_size(edit->fields); i++)
	{
		json_t *field = json_array_get(edit->fields, i);

		id = scratch_format("%s", id_of(field));
		origin = member(sent, id) ? member(sent, id) : member(origins, id);
		json_object_set(field, "required", json_false());
		if (member(sent, id) || retire(field, origin, description))
			json_object_set(left, id, origin);
		else
			json_array_remove(edit->fields, i--);
	}

	/* Someone has dropped it in the destination. */
	json_object_foreach (origins, id, origin)
		if (!member(left, id) && number_of(origin, "missing_since") == 0 &&
			!description->is_history)
			set_text(edit->properties, INCOMPLETE, "true");
	return left;
}

/* Returns the field of each column. */
json_t *
schema_evolve(Edit *edit, const Description *description)
{
	json_t *origins = json_parse(edit_property(edit, ORIGINS));
	json_t *fields = json_make("[]");
	json_t *sent = json_make("{}");
	json_t *field;
	size_t i;

	for (const Column *column = description->columns;
		 column < description->columns + description->ncolumns; column++)
	{
		field = field_for(edit, origins, description, column);
		if (field)
			widen(edit, field, column);
		else
			json_array_append(edit->fields, field = field_create(column, &edit->last_field_id));
		json_array_append(fields, field);
		json_object_set(
			sent, id_of(field),
			json_make("{s:s, s:i}", "table", description->source, "column", column->number));
	}
	json_array_foreach (fields, i, field)
		set_text(field, "name", description->columns[i].name);
	set_text(edit->properties, ORIGINS, json_text(retire_others(edit, origins, sent, description)));
	return fields;
}
