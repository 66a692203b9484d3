/*
 * The encoder for jsonb: the text that jsonb_out gives, inside a JSON string. It is written in one
 * pass over the stored form, several times faster than making that text and escaping it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"

typedef void (*StringWriter)(StringInfo out, const char *text, int length);

static void put_container(StringInfo out, const JsonbContainer *container, StringWriter put_string);

/* Writes the child whose bytes begin at "offset" of "base", and moves that past it. */
static inline void
put_child(StringInfo out, JEntry entry, const char *base, uint32 *offset, StringWriter put_string)
{
	uint32 start = *offset;

	JBE_ADVANCE_OFFSET(*offset, entry);
	if (JBE_ISSTRING(entry))
		put_string(out, base + start, (int) (*offset - start));
	else if (JBE_ISNUMERIC(entry))
		put_numeric_text(out, PointerGetDatum(base + INTALIGN(start)));
	else if (JBE_ISCONTAINER(entry))
		put_container(out, (const JsonbContainer *) (base + INTALIGN(start)), put_string);
	else
		put_text(out, JBE_ISNULL(entry) ? "null" : JBE_ISBOOL_TRUE(entry) ? "true" : "false");
}

/* An object holds all its keys, and then all its values. */
static void
put_container(StringInfo out, const JsonbContainer *container, StringWriter put_string)
{
	bool is_object = JsonContainerIsObject(container);
	uint32 count = JsonContainerSize(container);
	const JEntry *values = container->children + (is_object ? count : 0);
	const char *base = (const char *) (values + count);
	uint32 key_offset = 0;
	uint32 value_offset = is_object ? getJsonbOffset(container, (int) count) : 0;

	check_stack_depth();
	if (!JsonContainerIsScalar(container))
		put_char(out, is_object ? '{' : '[');
	for (uint32 i = 0; i < count; i++)
	{
		if (i > 0)
			put_text(out, ", ");
		if (is_object)
		{
			put_child(out, container->children[i], base, &key_offset, put_string);
			put_text(out, ": ");
		}
		put_child(out, values[i], base, &value_offset, put_string);
	}
	if (!JsonContainerIsScalar(container))
		put_char(out, is_object ? '}' : ']');
}

/* A small document is stored unaligned, and is copied to the stack to spare an allocation. */
static void
put_document(StringInfo out, Datum value, StringWriter put_string)
{
	const struct varlena *stored = packed_value(value);
	uint32 aligned[VARATT_SHORT_MAX / sizeof(uint32) + 1];

	put_container(out,
				  VARATT_IS_SHORT(stored)
					  ? memcpy(aligned, VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored))
					  : (const void *) VARDATA(stored),
				  put_string);
}

static Fit
encode_jsonb(StringInfo out, Datum value, Encoder *encoder)
{
	put_char(out, '"');
	put_document(out, value, json_put_nested_string);
	put_char(out, '"');
	return FIT_EXACT;
}

/* The document alone, from a database in UTF-8. Its escapes need not be the server's. */
void
put_jsonb_text(StringInfo out, Datum value)
{
	put_document(out, value, json_put_inner_utf8);
}

void
setup_jsonb(Encoder *encoder)
{
	encoder_define(encoder, encode_jsonb, "string", "io.debezium.data.Json");
	encoder->is_its_text = true;
}
