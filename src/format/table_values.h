/* A value for a destination that has tables: its type's text, or what COPY BINARY would have. */
#ifndef CDC_TABLE_VALUES_H
#define CDC_TABLE_VALUES_H

#include "format/encoder.h"

/* They may leak into the current memory context. */
extern void put_text_of(StringInfo out, Datum value, Encoder *encoder);
extern void put_binary_of(StringInfo out, Datum value, Encoder *encoder);

/* Is it the same in every server, and whatever that has of extensions? */
extern bool has_portable_binary(const Encoder *encoder);

/* Call it once, in the encoder's memory context. That can then no longer give text. */
extern void encoder_use_binary(Encoder *encoder);

#endif
