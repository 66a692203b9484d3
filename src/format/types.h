/* The setup function of each type's encoder, by the file that holds it. */
#ifndef CDC_TYPES_H
#define CDC_TYPES_H

#include "format/encoder.h"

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
extern void setup_jsonb(Encoder *encoder, const Options *options);

/* type_numeric.c */
extern void setup_numeric(Encoder *encoder, const Options *options);

/* type_datetime.c */
extern void setup_date(Encoder *encoder, const Options *options);
extern void setup_time(Encoder *encoder, const Options *options);
extern void setup_timestamp(Encoder *encoder, const Options *options);
extern void setup_timestamptz(Encoder *encoder, const Options *options);

#endif
