/*
 * What the files of the types share. A setup function fills in an encoder that so far writes its
 * type's text as a plain string.
 */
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

/* encoder.c */
extern void encoder_define(Encoder *encoder, EncodeFunction encode, const char *connect_type,
						   const char *name);
extern void encoder_define_struct(Encoder *encoder, EncodeFunction encode, const char *fields,
								  const char *name, const char *doc);
extern void encoder_add_details(Encoder *encoder, const char *members);
extern char *encoder_text(Encoder *encoder, Datum value);
extern text *encoder_utf8(Encoder *encoder, Datum value);

/* type_scalar.c */
extern Fit put_double(StringInfo out, float8 number, const Encoder *encoder);
extern void setup_bool(Encoder *encoder);
extern void setup_int2(Encoder *encoder);
extern void setup_int4(Encoder *encoder);
extern void setup_int8(Encoder *encoder);
extern void setup_oid(Encoder *encoder);
extern void setup_float4(Encoder *encoder);
extern void setup_float8(Encoder *encoder);
extern void setup_text(Encoder *encoder);
extern void setup_uuid(Encoder *encoder);
extern void setup_json(Encoder *encoder);
extern void setup_enum(Encoder *encoder);

/* type_jsonb.c */
extern void setup_jsonb(Encoder *encoder);

/* type_binary.c */
extern void setup_bytea(Encoder *encoder);
extern void setup_bits(Encoder *encoder);

/* type_jsonb.c */
extern void put_jsonb_text(StringInfo out, Datum value);

/* type_numeric.c */
extern void put_numeric_text(StringInfo out, Datum finite);
extern void setup_numeric(Encoder *encoder);
extern void setup_money(Encoder *encoder);

/* type_datetime.c */
extern void setup_date(Encoder *encoder);
extern void setup_time(Encoder *encoder);
extern void setup_timetz(Encoder *encoder);
extern void setup_timestamp(Encoder *encoder);
extern void setup_timestamptz(Encoder *encoder);
extern void setup_interval(Encoder *encoder);

/* type_array.c */
extern void setup_array(Encoder *encoder);

/* type_geometry.c */
extern void setup_point(Encoder *encoder);
extern void setup_circle(Encoder *encoder);
extern void setup_line(Encoder *encoder);
extern void setup_shape(Encoder *encoder);
extern void setup_geometry(Encoder *encoder);
extern void setup_geography(Encoder *encoder);

/* type_hstore.c */
extern void setup_hstore(Encoder *encoder);

/* type_vector.c */
extern void setup_vector(Encoder *encoder);
extern void setup_halfvec(Encoder *encoder);
extern void setup_sparsevec(Encoder *encoder);

#endif
