/* The setup function of each type's encoder, by the file that holds it. */
#ifndef CDC_TYPES_H
#define CDC_TYPES_H

#include "compat.h"
#include "format/encoder.h"

/* PG_DETOAST_DATUM_PACKED, without the call for a value that is in place. */
static inline const struct varlena *
packed_value(Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	return VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)
			   ? pg_detoast_datum_packed(stored)
			   : stored;
}

/* type_scalar.c */
extern void setup_bool(Encoder *encoder, const Options *options);
extern void setup_int2(Encoder *encoder, const Options *options);
extern void setup_int4(Encoder *encoder, const Options *options);
extern void setup_int8(Encoder *encoder, const Options *options);
extern void setup_float4(Encoder *encoder, const Options *options);
extern void setup_float8(Encoder *encoder, const Options *options);
extern void setup_text(Encoder *encoder, const Options *options);
extern void setup_bytea(Encoder *encoder, const Options *options);
extern void setup_uuid(Encoder *encoder, const Options *options);
extern void setup_json(Encoder *encoder, const Options *options);
/* type_jsonb.c */
extern void setup_jsonb(Encoder *encoder, const Options *options);

/* type_numeric.c */
extern void put_numeric_text(StringInfo out, Datum finite);
extern void setup_numeric(Encoder *encoder, const Options *options);

/* type_datetime.c */
extern void setup_date(Encoder *encoder, const Options *options);
extern void setup_time(Encoder *encoder, const Options *options);
extern void setup_timestamp(Encoder *encoder, const Options *options);
extern void setup_timestamptz(Encoder *encoder, const Options *options);

#endif
