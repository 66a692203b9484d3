/* Finds the encoder of a type. A type without one of its own is sent as its text. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/json.h"
#include "format/settings.h"
#include "format/types.h"

static const struct
{
	Oid type;
	EncoderSetup setup;
	const char *default_stand_in;
} builtin_types[] = {
	{BOOLOID, setup_bool, "false"},
	{INT2OID, setup_int2, "0"},
	{INT4OID, setup_int4, "0"},
	{INT8OID, setup_int8, "0"},
	{FLOAT4OID, setup_float4, "0"},
	{FLOAT8OID, setup_float8, "0"},
	{NUMERICOID, setup_numeric, "0"},
	{TEXTOID, setup_text, ""},
	{VARCHAROID, setup_text, ""},
	{BPCHAROID, setup_text, ""},
	{BYTEAOID, setup_bytea, NULL},
	{UUIDOID, setup_uuid, "00000000-0000-0000-0000-000000000000"},
	{JSONOID, setup_json, "{}"},
	{JSONBOID, setup_jsonb, "{}"},
	{DATEOID, setup_date, "epoch"},
	{TIMEOID, setup_time, "00:00"},
	{TIMESTAMPOID, setup_timestamp, "epoch"},
	{TIMESTAMPTZOID, setup_timestamptz, "epoch"},
};

bool
encode_as_text(StringInfo out, Datum value, Encoder *encoder)
{
	settings_pin();
	json_put_cstring(out, OutputFunctionCall(&encoder->output, value));
	return true;
}

/* "name" is that of a logical type, or NULL. */
void
encoder_define(Encoder *encoder, EncodeFunction encode, const char *connect_type, const char *name)
{
	encoder->encode = encode;
	encoder->schema_type = psprintf("\"type\":\"%s\"", connect_type);
	encoder->schema_details = name ? psprintf(",\"name\":\"%s\",\"version\":1", name) : "";
	encoder->placeholder = strcmp(connect_type, "string") == 0 ? "\"" UNAVAILABLE_TEXT "\"" : NULL;
}

/* Allocates in the current memory context. */
Encoder *
encoder_create(Oid type, int32 typmod, const Options *options)
{
	Encoder *encoder = palloc0(sizeof(Encoder));
	Oid output;
	bool is_varlena;

	encoder->typmod = typmod;
	encoder->type = getBaseTypeAndTypmod(type, &encoder->typmod);
	getTypeOutputInfo(encoder->type, &output, &is_varlena);
	fmgr_info(output, &encoder->output);
	encoder_define(encoder, encode_as_text, "string", NULL);

	for (size_t i = 0; i < lengthof(builtin_types); i++)
		if (builtin_types[i].type == encoder->type)
		{
			encoder->default_stand_in = builtin_types[i].default_stand_in;
			builtin_types[i].setup(encoder, options);
		}
	return encoder;
}
