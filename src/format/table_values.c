/* A value for a destination that has tables: its type's text, or what COPY BINARY would have. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/lsyscache.h"

#include "catalog/utf8.h"
#include "format/json.h"
#include "format/table_values.h"
#include "format/types.h"

#define JSONB_FORMAT_VERSION 1

static const Oid portable_types[] = {BOOLOID,		 INT2OID,	  INT4OID, INT8OID,	   FLOAT4OID,
									 FLOAT8OID,		 NUMERICOID,  TEXTOID, VARCHAROID, BPCHAROID,
									 BYTEAOID,		 UUIDOID,	  DATEOID, TIMEOID,	   TIMESTAMPOID,
									 TIMESTAMPTZOID, INTERVALOID, INETOID, JSONOID,	   JSONBOID};

static bool
is_its_bytes(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == JSONOID;
}

void
put_text_of(StringInfo out, Datum value, Encoder *encoder)
{
	const text *stored = is_its_bytes(encoder->type) ? packed_value(value) : NULL;
	const char *bytes = stored ? VARDATA_ANY(stored) : encoder_text(encoder, value);
	int length = (int) (stored ? VARSIZE_ANY_EXHDR(stored) : strlen(bytes));

	bytes = utf8_from_server(bytes, &length);
	put_bytes(out, bytes, length);
}

/*
 * An enum's is its label, which a text column takes too. Send functions write the client's
 * encoding.
 */
bool
has_portable_binary(const Encoder *encoder)
{
	Oid element = get_element_type(encoder->type);
	bool portable = type_is_enum(encoder->type);

	for (size_t i = 0; i < lengthof(portable_types); i++)
		portable |= portable_types[i] == encoder->type ||
					(portable_types[i] == element && get_array_type(element) == encoder->type);
	return portable && GetDatabaseEncoding() == PG_UTF8 &&
		   (pg_get_client_encoding() == PG_UTF8 || pg_get_client_encoding() == PG_SQL_ASCII);
}

void
encoder_use_binary(Encoder *encoder)
{
	Oid send;
	bool is_varlena;

	getTypeBinaryOutputInfo(encoder->type, &send, &is_varlena);
	fmgr_info(send, &encoder->output);
}

void
put_binary_of(StringInfo out, Datum value, Encoder *encoder)
{
	const bytea *bytes;

	if (encoder->by_value && encoder->type < FirstUnpinnedObjectId)
	{
		uint64 in_network_order = pg_hton64((uint64) value);

		put_bytes(out, (char *) (&in_network_order + 1) - encoder->length, encoder->length);
		return;
	}
	if (encoder->type == UUIDOID)
	{
		put_bytes(out, DatumGetPointer(value), encoder->length);
		return;
	}
	if (encoder->type == JSONBOID)
	{
		put_char(out, JSONB_FORMAT_VERSION);
		put_jsonb_text(out, value);
		return;
	}
	bytes = is_its_bytes(encoder->type) || encoder->type == BYTEAOID
				? packed_value(value)
				: SendFunctionCall(&encoder->output, value);
	put_bytes(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}
