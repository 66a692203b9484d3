/* A row, or its key, as a Kafka Connect struct: its values and its schema. */
#include "postgres.h"

#include "format/column_default.h"
#include "format/json.h"
#include "format/struct.h"

Field
field_create(const Shape *shape, int index, const Options *options, bool in_key)
{
	const Column *column = &shape->columns[index];
	Field field = {.column = index,
				   .encoder = encoder_create(column->type, column->typmod, options, in_key),
				   .in_identity = column->in_identity || in_key,
				   .name = json_quote(column->name)};

	field.compressed = column->compressed;
	if (field.compressed)
		encoder_compress(field.encoder);
	else if (column->is_armored)
		field.encoder->encode = encode_armored;
	field.optional = !column->not_null || field.encoder->always_optional;
	if (options->schemas)
	{
		/* JsonConverter would read an optional field's null as its default. */
		char *declared_default = field.optional ? NULL : column_default_json(column, field.encoder);

		field.schema = encoder_schema(field.encoder, field.optional);
		if (declared_default)
			field.schema = psprintf("%s,\"default\":%s", field.schema, declared_default);
	}
	return field;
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

static pg_attribute_always_inline FieldForm
put_value(StringInfo out, const Field *field, const Row *row)
{
	Encoder *encoder = field->encoder;
	int start = out->len;
	Fit fit;

	if (unlikely(row->encoded != NULL))
	{
		put_bytes(out, encoded_bytes(row, field->slot), row->encoded[field->slot].length);
		return row->encoded[field->slot].form;
	}
	if (row->isnull[field->column])
		return put_missing(out, field, row);
	fit = encoder->encode(out, row->values[field->column], encoder);
	if (likely(fit == FIT_EXACT))
		return encoder->nesting > 0 ? FORM_NESTED + encoder->nesting - 1 : FORM_DECLARED;

	/* Two rows must never share a key. */
	if (fit == FIT_INEXACT && !encoder->in_key && encoder->nesting == 0)
		return FORM_INEXACT;
	out->len = start;
	encode_as_text(out, row->values[field->column], encoder);
	return FORM_TEXT;
}

FieldForm
field_put_value(StringInfo out, const Field *field, const Row *row)
{
	return put_value(out, field, row);
}

/* The members of the schema, without the braces and the field's name. */
const char *
field_schema(const Field *field, FieldForm form)
{
	switch (form)
	{
		case FORM_DECLARED:
		case FORM_INEXACT:
			return field->schema;
		case FORM_ABSENT:
			return encoder_schema(field->encoder, true);
		case FORM_TEXT:
			return "\"type\":\"string\",\"optional\":true,\"name\":\"cdc_decoder.Text\",\"version\":1";
		default:
			return psprintf("%s,\"optional\":%s",
							encoder_nested_type(field->encoder, (int) (form - FORM_NESTED + 1)),
							field->optional ? "true" : "false");
	}
}

/* With NULL for the columns, it has all of them. */
static Struct *
struct_create(const Shape *shape, const int *key_columns, int count, const Options *options,
			  char *name)
{
	Struct *layout = palloc0(sizeof(Struct));

	*layout = (Struct){count, palloc(count * sizeof(Field)), name};
	for (int i = 0; i < count; i++)
	{
		Field *field = &layout->fields[i];

		*field =
			field_create(shape, key_columns ? key_columns[i] : i, options, key_columns != NULL);
		field->slot = key_columns ? shape->ncolumns + i : i;
		field->label.maxlen = (int) Max(strlen(field->name) + 3, SHORT_TEXT_BYTES);
		field->label.data = palloc0(field->label.maxlen);
		appendStringInfoChar(&field->label, i == 0 ? '{' : ',');
		appendStringInfoString(&field->label, field->name);
		appendStringInfoChar(&field->label, ':');
	}
	return layout;
}

Struct *
struct_for_row(const Shape *shape, const Options *options, char *name)
{
	return struct_create(shape, NULL, shape->ncolumns, options, name);
}

/* Returns NULL for a table without a key. */
Struct *
struct_for_key(const Shape *shape, const Options *options, char *name)
{
	return shape->nkeys > 0 ? struct_create(shape, shape->keys, shape->nkeys, options, name) : NULL;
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

/* Into the fields' slots. The remark of a value that is FORM_INEXACT is its text. */
void
struct_encode(StringInfo out, const Struct *layout, const Row *row, EncodedValue *values)
{
	for (int i = 0; i < layout->nfields; i++)
	{
		const Field *field = &layout->fields[i];
		EncodedValue *value = &values[field->slot];

		value->offset = out->len;
		value->form = put_value(out, field, row);
		value->length = out->len - value->offset;
		if (value->form == FORM_INEXACT)
			encode_as_text(out, row->values[field->column], field->encoder);
		value->remark_length = out->len - value->offset - value->length;
	}
}

void
struct_put_values(StringInfo out, const Struct *layout, const Row *row, Forms *forms)
{
	const Field *field = layout->fields;
	const Field *end = field + layout->nfields;
	FieldForm *noted = forms->of_field;
	bool identity_only = row->identity_only;

	forms->unusual = forms->inexact = false;
	if (field == end)
		put_char(out, '{');
	for (; field < end; field++)
	{
		FieldForm form;

		put_buffer(out, &field->label);
		form = *noted++ = put_value(out, field, row);
		if (unlikely(form == FORM_INEXACT))
			forms->inexact = true;
		else if (unlikely(form != expected_form(field, identity_only)))
			forms->unusual = true;
	}
	put_char(out, '}');
}

/* An object with the text of each value that went out as FORM_INEXACT. There must be one. */
void
struct_put_exact(StringInfo out, const Struct *layout, const Row *row, const Forms *forms)
{
	char separator = '{';

	for (int i = 0; i < layout->nfields; i++)
	{
		const Field *field = &layout->fields[i];

		if (forms->of_field[i] != FORM_INEXACT)
			continue;
		appendStringInfo(out, "%c%s:", separator, field->name);
		if (row->encoded)
			put_bytes(out, encoded_bytes(row, field->slot) + row->encoded[field->slot].length,
					  row->encoded[field->slot].remark_length);
		else
			encode_as_text(out, row->values[field->column], field->encoder);
		separator = ',';
	}
	put_char(out, '}');
}

/* NULL for the forms means that all are as declared. The field name is for a member of a struct. */
void
struct_put_schema(StringInfo out, const Struct *layout, const Forms *forms, bool optional,
				  const char *field_name)
{
	put_text(out, "{\"type\":\"struct\",\"fields\":[");
	for (int i = 0; i < layout->nfields; i++)
	{
		put_text(out, i > 0 ? ",{" : "{");
		put_text(out, field_schema(&layout->fields[i], forms ? forms->of_field[i] : FORM_DECLARED));
		put_text(out, ",\"field\":");
		put_text(out, layout->fields[i].name);
		put_text(out, layout->fields[i].compressed ? ",\"compressed\":true}" : "}");
	}
	appendStringInfo(out, "],\"optional\":%s,\"name\":\"%s\"", optional ? "true" : "false",
					 layout->name);
	if (field_name)
		appendStringInfo(out, ",\"field\":\"%s\"", field_name);
	put_char(out, '}');
}
