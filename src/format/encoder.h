/* An encoder turns the Datums of one type into Debezium's JSON, and knows their schema. */
#ifndef CDC_ENCODER_H
#define CDC_ENCODER_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "catalog/options.h"

#define UNAVAILABLE_TEXT "__debezium_unavailable_value"

typedef struct Encoder Encoder;

/*
 * Returns false for a value that the schema cannot hold, such as a numeric NaN. The caller
 * then discards what was written. May leak memory into the current context.
 */
typedef bool (*EncodeFunction)(StringInfo out, Datum value, Encoder *encoder);

struct Encoder
{
	EncodeFunction encode;

	/* The members of the schema that stand before and after "optional". */
	const char *schema_type;
	const char *schema_details;

	/* JSON in place of an unchanged TOAST value, if the type has an honest one. */
	const char *placeholder;

	/* What Debezium declares for a computed default; NULL if it declares no default at all. */
	const char *default_stand_in;

	Oid type; /* with domains resolved */
	int32 typmod;
	FmgrInfo output;
	int scale; /* digits after the point, for numbers and times */
};

/* Fills in an encoder that so far writes its type's text as a plain string. */
typedef void (*EncoderSetup)(Encoder *encoder, const Options *options);

extern Encoder *encoder_create(Oid type, int32 typmod, const Options *options);
extern bool encode_as_text(StringInfo out, Datum value, Encoder *encoder);

/* For the setup functions. */
extern void encoder_define(Encoder *encoder, EncodeFunction encode, const char *connect_type,
						   const char *name);

#endif
