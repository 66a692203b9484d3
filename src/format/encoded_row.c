/* A row whose values are encoded already, and so can be kept beyond their snapshot. */
#include "postgres.h"

#include "format/encoded_row.h"
#include "format/json.h"

static char *
keep(StringInfo text, MemoryContext memory)
{
	char *copy = memcpy(MemoryContextAlloc(memory, text->len + 1), put_end(text), text->len + 1);

	resetStringInfo(text);
	return copy;
}

static void
encode_fields(const Struct *layout, const Row *row, Row *encoded, StringInfo scratch,
			  MemoryContext memory)
{
	for (int i = 0; i < layout->nfields; i++)
	{
		const Field *field = &layout->fields[i];
		EncodedValue *value = &encoded->encoded[field->slot];

		value->form = field_put_value(scratch, field, row);
		value->length = scratch->len;
		value->json = keep(scratch, memory);
		if (value->form == FORM_INEXACT)
		{
			encode_as_text(scratch, row->values[field->column], field->encoder);
			value->exact_json = keep(scratch, memory);
		}
	}
}

/* The result lives in the given memory. This leaks into the current one. */
Row *
encoded_row_create(const Struct *value, const Struct *key, const Row *row, MemoryContext memory)
{
	StringInfo scratch = makeStringInfo();
	MemoryContext outer = MemoryContextSwitchTo(memory);
	Row *encoded = palloc0(sizeof(Row));

	encoded->nencoded = value->nfields + key->nfields;
	encoded->encoded = palloc0(encoded->nencoded * sizeof(EncodedValue));
	encoded->unavailable = bms_copy(row->unavailable);
	encoded->identity_only = row->identity_only;
	MemoryContextSwitchTo(outer);

	encode_fields(value, row, encoded, scratch, memory);
	encode_fields(key, row, encoded, scratch, memory);
	return encoded;
}

/* Takes the values that the row lacks from an earlier one, which is then good only for freeing. */
void
encoded_row_fill(Row *row, Row *earlier)
{
	for (int i = bms_next_member(row->unavailable, -1); i >= 0;
		 i = bms_next_member(row->unavailable, i))
	{
		EncodedValue placeholder = row->encoded[i];

		row->encoded[i] = earlier->encoded[i];
		earlier->encoded[i] = placeholder;
	}
	row->unavailable = bms_int_members(row->unavailable, earlier->unavailable);
	if (bms_is_empty(row->unavailable))
	{
		bms_free(row->unavailable);
		row->unavailable = NULL;
	}
}

/* Roughly the memory that it takes. */
int64
encoded_row_bytes(const Row *row)
{
	int64 bytes = sizeof(Row);

	for (int i = 0; i < row->nencoded; i++)
		bytes += row->encoded[i].length + 2 * (int64) sizeof(EncodedValue);
	return bytes;
}

void
encoded_row_free(Row *row)
{
	for (int i = 0; i < row->nencoded; i++)
	{
		pfree(row->encoded[i].json);
		if (row->encoded[i].exact_json)
			pfree(row->encoded[i].exact_json);
	}
	bms_free(row->unavailable);
	pfree(row->encoded);
	pfree(row);
}
