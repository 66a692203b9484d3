/* A row, or its key, as a Kafka Connect struct: its values and its schema. */
#include "postgres.h"

#include "format/column_default.h"
#include "format/json.h"
#include "format/struct.h"

static char *
field_schema(const Field *field, bool optional, const char *default_json)
{
	return psprintf("{%s,\"optional\":%s%s%s%s,\"field\":%s}", field->encoder->schema_type,
					optional ? "true" : "false", field->encoder->schema_details,
					default_json ? ",\"default\":" : "", default_json ? default_json : "",
					field->name);
}

static void
add_field(Struct *layout, Field field)
{
	initStringInfo(&field.label);
	appendStringInfo(&field.label, "%c%s:", layout->nfields == 0 ? '{' : ',', field.name);
	layout->fields[layout->nfields++] = field;
}

static Struct *
struct_create(char *name, int room)
{
	Struct *layout = palloc0(sizeof(Struct));

	layout->name = name;
	layout->fields = palloc(room * sizeof(Field));
	return layout;
}

Struct *
struct_for_row(const Shape *shape, const Options *options, char *name)
{
	Struct *layout = struct_create(name, shape->ncolumns);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const Column *column = &shape->columns[i];
		Field field = {.column = i,
					   .encoder = encoder_create(column->type, column->typmod, options),
					   .optional = !column->not_null,
					   .in_identity = column->in_identity};
		StringInfoData json;

		initStringInfo(&json);
		json_put_cstring(&json, column->name);
		field.name = pnstrdup(json.data, json.len);
		pfree(json.data);

		/* JsonConverter would read an optional field's null as its default. */
		if (options->schemas)
			field.schema =
				field_schema(&field, field.optional,
							 field.optional ? NULL : column_default_json(column, field.encoder));
		add_field(layout, field);
	}
	return layout;
}

/* Returns NULL for a table without a key. */
Struct *
struct_for_key(const Shape *shape, const Struct *row, char *name)
{
	Struct *layout = shape->nkeys > 0 ? struct_create(name, shape->nkeys) : NULL;

	for (int i = 0; i < shape->nkeys; i++)
	{
		add_field(layout, row->fields[shape->keys[i]]);

		/* A key is expected to be whole, in whatever row it comes from. */
		layout->fields[i].in_identity = true;
	}
	return layout;
}

static inline FieldForm
expected_form(const Field *field, bool identity_only)
{
	return identity_only && !field->in_identity && !field->optional ? FORM_ABSENT : FORM_DECLARED;
}

/* The forms that are expected of a whole row, or of one that holds only its identity. */
Forms
forms_create(const Struct *layout, bool identity_only)
{
	Forms forms = {.of_field = palloc(layout->nfields * sizeof(FieldForm))};

	for (int i = 0; i < layout->nfields; i++)
		forms.of_field[i] = expected_form(&layout->fields[i], identity_only);
	return forms;
}

static FieldForm
put_missing(StringInfo out, const Field *field, const Row *row)
{
	if (row->unavailable && bms_is_member(field->column, row->unavailable))
	{
		const char *placeholder = field->encoder->placeholder;

		put_text(out, placeholder ? placeholder : "\"" UNAVAILABLE_TEXT "\"");
		return placeholder ? FORM_DECLARED : FORM_TEXT;
	}
	put_text(out, "null");
	return field->optional ? FORM_DECLARED : FORM_ABSENT;
}

void
struct_put_values(StringInfo out, const Struct *layout, const Row *row, Forms *forms)
{
	forms->unusual = false;
	if (layout->nfields == 0)
		put_char(out, '{');
	for (int i = 0; i < layout->nfields; i++)
	{
		const Field *field = &layout->fields[i];
		Datum value = row->values[field->column];
		FieldForm form = FORM_DECLARED;
		int start;

		put_buffer(out, &field->label);
		start = out->len;
		if (row->isnull[field->column])
			form = put_missing(out, field, row);
		else if (unlikely(!field->encoder->encode(out, value, field->encoder)))
		{
			out->len = start;
			encode_as_text(out, value, field->encoder);
			form = FORM_TEXT;
		}
		forms->of_field[i] = form;
		forms->unusual |= form != expected_form(field, row->identity_only);
	}
	put_char(out, '}');
}

static const char *
schema_in_form(const Field *field, FieldForm form)
{
	switch (form)
	{
		case FORM_ABSENT:
			return field_schema(field, true, NULL);
		case FORM_TEXT:
			return psprintf("{\"type\":\"string\",\"optional\":true,"
							"\"name\":\"cdc_decoder.Text\",\"version\":1,\"field\":%s}",
							field->name);
		case FORM_DECLARED:
			break;
	}
	return field->schema;
}

/*
 * With a field name, the struct is an optional member of an envelope. NULL for the forms means
 * that all are as declared.
 */
void
struct_put_schema(StringInfo out, const Struct *layout, const Forms *forms, const char *field_name)
{
	put_text(out, "{\"type\":\"struct\",\"fields\":[");
	for (int i = 0; i < layout->nfields; i++)
	{
		if (i > 0)
			put_char(out, ',');
		put_text(out,
				 schema_in_form(&layout->fields[i], forms ? forms->of_field[i] : FORM_DECLARED));
	}
	appendStringInfo(out, "],\"optional\":%s,\"name\":\"%s\"", field_name ? "true" : "false",
					 layout->name);
	if (field_name)
		appendStringInfo(out, ",\"field\":\"%s\"", field_name);
	put_char(out, '}');
}
