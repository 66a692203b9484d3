/* Encoders for booleans, integers, floats, strings and enums. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/syscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"

static Fit
encode_bool(StringInfo out, Datum value, Encoder *encoder)
{
	if (DatumGetBool(value))
		put_text(out, "true");
	else
		put_text(out, "false");
	return FIT_EXACT;
}

void
setup_bool(Encoder *encoder)
{
	encoder_define(encoder, encode_bool, "boolean", NULL);
}

static Fit
encode_int2(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt16(value));
	return FIT_EXACT;
}

void
setup_int2(Encoder *encoder)
{
	encoder_define(encoder, encode_int2, "int16", NULL);
}

static Fit
encode_int4(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt32(value));
	return FIT_EXACT;
}

void
setup_int4(Encoder *encoder)
{
	encoder_define(encoder, encode_int4, "int32", NULL);
}

static Fit
encode_int8(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt64(value));
	return FIT_EXACT;
}

void
setup_int8(Encoder *encoder)
{
	encoder_define(encoder, encode_int8, "int64", NULL);
}

static Fit
encode_oid(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetObjectId(value));
	return FIT_EXACT;
}

void
setup_oid(Encoder *encoder)
{
	encoder_define(encoder, encode_oid, "int64", NULL);
}

/* NaN and the infinities go as strings, which JsonConverter reads as zero if told they are not. */
static inline Fit
float_fit(float8 number, const Encoder *encoder)
{
	return isfinite(number) || !encoder->options->schemas ? FIT_EXACT : FIT_NONE;
}

Fit
put_double(StringInfo out, float8 number, const Encoder *encoder)
{
	json_put_float8(out, number);
	return float_fit(number, encoder);
}

static Fit
encode_float4(StringInfo out, Datum value, Encoder *encoder)
{
	json_put_float4(out, DatumGetFloat4(value));
	return float_fit(DatumGetFloat4(value), encoder);
}

void
setup_float4(Encoder *encoder)
{
	encoder_define(encoder, encode_float4, "float", NULL);
}

static Fit
encode_float8(StringInfo out, Datum value, Encoder *encoder)
{
	return put_double(out, DatumGetFloat8(value), encoder);
}

void
setup_float8(Encoder *encoder)
{
	encoder_define(encoder, encode_float8, "double", NULL);
}

static Fit
encode_text(StringInfo out, Datum value, Encoder *encoder)
{
	const text *string = packed_value(value);

	json_put_string(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
	return FIT_EXACT;
}

/* Such a text has nothing to escape or to convert. */
Fit
encode_armored(StringInfo out, Datum value, Encoder *encoder)
{
	const text *string = packed_value(value);

	put_char(out, '"');
	put_bytes(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
	put_char(out, '"');
	return FIT_EXACT;
}

void
setup_text(Encoder *encoder)
{
	encoder_define(encoder, encode_text, "string", NULL);
	encoder->is_its_text = true;
}

void
setup_json(Encoder *encoder)
{
	encoder_define(encoder, encode_text, "string", "io.debezium.data.Json");
	encoder->is_its_text = true;
}

static Fit
encode_uuid(StringInfo out, Datum value, Encoder *encoder)
{
	static const uint8 places[UUID_LEN] = {1,  3,  5,  7,  10, 12, 15, 17,
										   20, 22, 25, 27, 29, 31, 33, 35};
	const uint8 *bytes = DatumGetUUIDP(value)->data;
	int start = out->len;
	char *text;

	put_text(out, "\"00000000-0000-0000-0000-000000000000\"");
	text = out->data + start;
	for (int i = 0; i < UUID_LEN; i++)
	{
		text[places[i]] = "0123456789abcdef"[bytes[i] >> 4];
		text[places[i] + 1] = "0123456789abcdef"[bytes[i] & 0xF];
	}
	return FIT_EXACT;
}

void
setup_uuid(Encoder *encoder)
{
	encoder_define(encoder, encode_uuid, "string", "io.debezium.data.Uuid");
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	float4 left = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 right = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (left > right) - (left < right);
}

/* The schema lists the labels in their order. A comma within one gets a backslash. */
void
setup_enum(Encoder *encoder)
{
	CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(encoder->type));
	StringInfo allowed = makeStringInfo();
	List *labels = NIL;
	ListCell *cell;

	for (int i = 0; i < rows->n_members; i++)
		labels = lappend(labels, GETSTRUCT(&rows->members[i]->tuple));
	list_sort(labels, compare_labels);
	foreach (cell, labels)
	{
		if (foreach_current_index(cell) > 0)
			put_char(allowed, ',');
		for (const char *c = NameStr(((Form_pg_enum) lfirst(cell))->enumlabel); *c; c++)
		{
			if (*c == ',')
				put_char(allowed, '\\');
			put_char(allowed, *c);
		}
	}
	ReleaseSysCacheList(rows);

	encoder_define(encoder, encode_as_text, "string", "io.debezium.data.Enum");
	encoder_add_details(encoder,
						psprintf("\"parameters\":{\"allowed\":%s}", json_quote(put_end(allowed))));
}
