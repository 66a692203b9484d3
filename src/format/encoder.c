/* Finds the encoder of a type. A type without one of its own is sent as its text. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/utf8.h"
#include "format/json.h"
#include "format/settings.h"
#include "format/types.h"

typedef struct KnownType
{
	Oid type;
	const char *type_name; /* for an extension's type, which has no fixed OID */
	void (*setup)(Encoder *encoder);
	const char *default_stand_in;
	const char *text_name; /* the logical name of a type that is sent as its text */
	bool required_in_arrays;
} KnownType;

static const KnownType known_types[] = {
	{BOOLOID, .setup = setup_bool, .default_stand_in = "false"},
	{INT2OID, .setup = setup_int2, .default_stand_in = "0"},
	{INT4OID, .setup = setup_int4, .default_stand_in = "0"},
	{INT8OID, .setup = setup_int8, .default_stand_in = "0"},
	{OIDOID, .setup = setup_oid},
	{FLOAT4OID, .setup = setup_float4, .default_stand_in = "0"},
	{FLOAT8OID, .setup = setup_float8, .default_stand_in = "0"},
	{NUMERICOID, .setup = setup_numeric, .default_stand_in = "0.0"},
	{MONEYOID, .setup = setup_money},
	{TEXTOID, .setup = setup_text, .default_stand_in = ""},
	{VARCHAROID, .setup = setup_text, .default_stand_in = ""},
	{BPCHAROID, .setup = setup_text, .default_stand_in = ""},
	{BYTEAOID, .setup = setup_bytea},
	{BITOID, .setup = setup_bits, .default_stand_in = "0"},
	{VARBITOID, .setup = setup_bits, .default_stand_in = "0"},
	{UUIDOID, .setup = setup_uuid, .default_stand_in = "00000000-0000-0000-0000-000000000000"},
	{JSONOID, .setup = setup_json, .default_stand_in = "{}"},
	{JSONBOID, .setup = setup_jsonb, .default_stand_in = "{}"},
	{XMLOID, .text_name = "io.debezium.data.Xml", .default_stand_in = ""},
	{TSVECTOROID, .text_name = "io.debezium.data.Tsvector", .required_in_arrays = true},
	{INT2VECTOROID, .setup = setup_array, .required_in_arrays = true},
	{OIDVECTOROID, .setup = setup_array, .required_in_arrays = true},
	{DATEOID, .setup = setup_date, .default_stand_in = "epoch"},
	{TIMEOID, .setup = setup_time, .default_stand_in = "00:00"},
	{TIMETZOID, .setup = setup_timetz},
	{TIMESTAMPOID, .setup = setup_timestamp, .default_stand_in = "epoch"},
	{TIMESTAMPTZOID, .setup = setup_timestamptz, .default_stand_in = "epoch"},
	{INTERVALOID, .setup = setup_interval, .default_stand_in = "0"},
	{POINTOID, .setup = setup_point},
	{CIRCLEOID, .setup = setup_circle},
	{LINEOID, .setup = setup_line},
	{BOXOID, .setup = setup_shape},
	{LSEGOID, .setup = setup_shape},
	{PATHOID, .setup = setup_shape},
	{POLYGONOID, .setup = setup_shape},

	{.type_name = "ltree", .text_name = "io.debezium.data.Ltree"},
	{.type_name = "isbn", .required_in_arrays = true},
	{.type_name = "hstore", .setup = setup_hstore},
	{.type_name = "geometry", .setup = setup_geometry},
	{.type_name = "geography", .setup = setup_geography},
	{.type_name = "vector", .setup = setup_vector, .required_in_arrays = true},
	{.type_name = "halfvec", .setup = setup_halfvec, .required_in_arrays = true},
	{.type_name = "sparsevec", .setup = setup_sparsevec, .required_in_arrays = true},
};

/* Returns NULL for a type that is sent as a plain string. */
static const KnownType *
find_type(Form_pg_type type)
{
	/* No enum has the empty label of a stand-in, so a computed default is not declared. */
	static const KnownType any_enum = {
		.setup = setup_enum, .default_stand_in = "", .required_in_arrays = true};
	static const KnownType any_array = {.setup = setup_array};

	if (type->typtype == TYPTYPE_ENUM)
		return &any_enum;
	for (size_t i = 0; i < lengthof(known_types) && type->typtype == TYPTYPE_BASE; i++)
		if (known_types[i].type_name ? strcmp(known_types[i].type_name, NameStr(type->typname)) == 0
									 : known_types[i].type == type->oid)
			return &known_types[i];
	return IsTrueArrayType(type) ? &any_array : NULL;
}

/* In the server's encoding. */
char *
encoder_text(Encoder *encoder, Datum value)
{
	settings_pin();
	return OutputFunctionCall(&encoder->output, value);
}

/* The same in UTF-8, and without a copy where that is what is stored. */
text *
encoder_utf8(Encoder *encoder, Datum value)
{
	bool is_stored = encoder->type == TEXTOID || encoder->type == VARCHAROID ||
					 encoder->type == BPCHAROID || encoder->type == JSONOID;
	text *string =
		is_stored ? DatumGetTextPP(value) : cstring_to_text(encoder_text(encoder, value));
	int length = (int) VARSIZE_ANY_EXHDR(string);
	const char *utf8 = utf8_from_server(VARDATA_ANY(string), &length);

	return utf8 == VARDATA_ANY(string) ? string : cstring_to_text_with_len(utf8, length);
}

Fit
encode_as_text(StringInfo out, Datum value, Encoder *encoder)
{
	json_put_cstring(out, encoder_text(encoder, value));
	return FIT_EXACT;
}

/* "name" is that of a logical type, or NULL. */
void
encoder_define(Encoder *encoder, EncodeFunction encode, const char *connect_type, const char *name)
{
	encoder->encode = encode;
	encoder->is_its_text = encode == encode_as_text;
	encoder->schema_type = psprintf("\"type\":\"%s\"", connect_type);
	encoder->schema_details = name ? psprintf(",\"name\":\"%s\",\"version\":1", name) : "";
	encoder->placeholder_is_honest = strcmp(connect_type, "string") == 0;
	encoder->placeholder = encoder->placeholder_is_honest ? "\"" UNAVAILABLE_TEXT "\"" : NULL;
}

void
encoder_add_details(Encoder *encoder, const char *members)
{
	encoder->schema_details = psprintf("%s,%s", encoder->schema_details, members);
}

void
encoder_define_struct(Encoder *encoder, EncodeFunction encode, const char *fields, const char *name,
					  const char *doc)
{
	encoder_define(encoder, encode, "struct", name);
	encoder->schema_type = psprintf("%s,\"fields\":[%s]", encoder->schema_type, fields);
	encoder_add_details(encoder, psprintf("\"doc\":\"%s\"", doc));
}

/* The members of the schema, without the braces. */
char *
encoder_schema(const Encoder *encoder, bool optional)
{
	return psprintf("%s,\"optional\":%s%s", encoder->schema_type, optional ? "true" : "false",
					encoder->schema_details);
}

/* Allocates in the current memory context. The options must last as long. */
Encoder *
encoder_create(Oid type, int32 typmod, const Options *options, bool in_key)
{
	Encoder *encoder = palloc0(sizeof(Encoder));
	const KnownType *known;
	HeapTuple tuple;
	Form_pg_type row;

	check_stack_depth();
	encoder->options = options;
	encoder->in_key = in_key;
	encoder->typmod = typmod;
	encoder->type = getBaseTypeAndTypmod(type, &encoder->typmod);

	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(encoder->type));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", encoder->type);
	row = (Form_pg_type) GETSTRUCT(tuple);
	encoder->length = row->typlen;
	encoder->by_value = row->typbyval;
	encoder->alignment = row->typalign;
	fmgr_info(row->typoutput, &encoder->output);
	known = find_type(row);
	ReleaseSysCache(tuple);

	encoder_define(encoder, encode_as_text, "string", known ? known->text_name : NULL);

	/* Debezium knows the defaults of a type by its name, and so none of a domain. */
	if (known && encoder->type == type)
		encoder->default_stand_in = known->default_stand_in;
	encoder->required_in_arrays = known && known->required_in_arrays;
	if (known && known->setup)
		known->setup(encoder);
	return encoder;
}
