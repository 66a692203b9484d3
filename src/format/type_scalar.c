/* Encoders for booleans, integers, floats, strings and bytes. */
#include "postgres.h"

#include "utils/uuid.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"

static bool
encode_bool(StringInfo out, Datum value, Encoder *encoder)
{
	if (DatumGetBool(value))
		put_text(out, "true");
	else
		put_text(out, "false");
	return true;
}

void
setup_bool(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_bool, "boolean", NULL);
}

static bool
encode_int2(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt16(value));
	return true;
}

void
setup_int2(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_int2, "int16", NULL);
}

static bool
encode_int4(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt32(value));
	return true;
}

void
setup_int4(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_int4, "int32", NULL);
}

static bool
encode_int8(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetInt64(value));
	return true;
}

void
setup_int8(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_int8, "int64", NULL);
}

static bool
encode_float4(StringInfo out, Datum value, Encoder *encoder)
{
	json_put_float4(out, DatumGetFloat4(value));
	return true;
}

void
setup_float4(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_float4, "float", NULL);
}

static bool
encode_float8(StringInfo out, Datum value, Encoder *encoder)
{
	json_put_float8(out, DatumGetFloat8(value));
	return true;
}

void
setup_float8(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_float8, "double", NULL);
}

static bool
encode_text(StringInfo out, Datum value, Encoder *encoder)
{
	const text *string = packed_value(value);

	json_put_string(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
	return true;
}

void
setup_text(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_text, "string", NULL);
}

void
setup_json(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_text, "string", "io.debezium.data.Json");
}

static bool
encode_bytea(StringInfo out, Datum value, Encoder *encoder)
{
	bytea *bytes = DatumGetByteaPP(value);

	json_put_base64(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
	return true;
}

void
setup_bytea(Encoder *encoder, const Options *options)
{
	StringInfo placeholder = makeStringInfo();

	encoder_define(encoder, encode_bytea, "bytes", NULL);
	encode_bytea(placeholder, CStringGetTextDatum(UNAVAILABLE_TEXT), encoder);
	encoder->placeholder = put_end(placeholder);
}

static bool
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
	return true;
}

void
setup_uuid(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_uuid, "string", "io.debezium.data.Uuid");
}
