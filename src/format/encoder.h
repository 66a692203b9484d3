/* An encoder turns the Datums of one type into Debezium's JSON, and knows their schema. */
#ifndef CDC_ENCODER_H
#define CDC_ENCODER_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "catalog/options.h"

#define UNAVAILABLE_TEXT "__debezium_unavailable_value"

/* For schemas that are written out by hand. */
#define SCHEMA_FIELD(type, optional, name)                                                         \
	"{\"type\":\"" type "\",\"optional\":" #optional ",\"field\":\"" name "\"}"

/* How well Debezium's form holds a value, from best to worst. */
typedef enum Fit
{
	FIT_EXACT,
	FIT_INEXACT, /* it drops a detail, such as a time's zone */
	FIT_NONE,	 /* as with a numeric NaN; the caller discards what was written */
} Fit;

typedef struct Encoder Encoder;

/* May leak memory into the current context. */
typedef Fit (*EncodeFunction)(StringInfo out, Datum value, Encoder *encoder);

struct Encoder
{
	EncodeFunction encode;
	const Options *options;

	/* The members of the schema that stand before and after "optional". */
	const char *schema_type;
	const char *schema_details;
	bool is_its_text; /* the value is the type's text, in a string */
	bool always_optional;
	bool required_in_arrays;

	/* JSON in place of an unchanged TOAST value, and whether no consumer could take it for data. */
	const char *placeholder;
	bool placeholder_is_honest;

	/* What Debezium declares for a computed default; NULL if it declares no default at all. */
	const char *default_stand_in;

	Oid type; /* with domains resolved */
	int32 typmod;
	int16 length;
	bool by_value;
	char alignment;
	FmgrInfo output;

	int scale;	 /* digits after the point, for numbers and times */
	bool in_key; /* values that compare equal should have the same bytes */

	/* For arrays. If the last value needs a schema of its own, "nesting" has its dimensions. */
	Encoder *element;
	bool items_required;
	int nesting;
};

extern Encoder *encoder_create(Oid type, int32 typmod, const Options *options, bool in_key);
extern char *encoder_schema(const Encoder *encoder, bool optional);
extern char *encoder_nested_type(const Encoder *array, int nesting);
extern bool encoder_can_compress(const Encoder *encoder);
extern void encoder_compress(Encoder *encoder);
extern Fit encode_armored(StringInfo out, Datum value, Encoder *encoder);
extern Fit encode_as_text(StringInfo out, Datum value, Encoder *encoder);

#endif
