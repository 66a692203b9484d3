/*
 * Encoders for numeric and money. Kafka Connect's decimal is the unscaled integer, as the shortest
 * big-endian two's complement; it is computed straight from the stored digits.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/numeric.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"

/* The stored form. The server keeps it private, but pg_upgrade keeps it from changing. */
#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_MASK 0x1F80
#define SHORT_SCALE_SHIFT 7
#define SHORT_WEIGHT_NEGATIVE 0x0040
#define SHORT_WEIGHT_MASK 0x003F
#define GROUP_DIGITS 4

#define SMALL_LIMBS 16

/* The sum of groups[i] * 10000^(weight - i). The last group is not zero. */
typedef struct Decimal
{
	bool negative;
	int weight;
	int shown_scale;
	int ngroups;
	const char *groups; /* int16s, perhaps unaligned */
} Decimal;

/* Base 2^32, least significant first. */
typedef struct BigInteger
{
	uint32 *limbs;
	int count;
} BigInteger;

static const uint32 powers_of_ten[] = {1, 10, 100, 1000, 10000};

static inline int16
read_int16(const char *array, int index)
{
	int16 number;

	memcpy(&number, array + index * sizeof(int16), sizeof(int16));
	return number;
}

/* Returns false for NaN and the infinities. */
static bool
decimal_read(Decimal *decimal, Datum value)
{
	const struct varlena *stored = packed_value(value);
	const char *words = VARDATA_ANY(stored);
	uint16 header = (uint16) read_int16(words, 0);
	int header_words = 1;

	if ((header & FORM_MASK) == FORM_SPECIAL)
		return false;
	if ((header & FORM_MASK) == FORM_SHORT)
	{
		decimal->negative = (header & SHORT_NEGATIVE) != 0;
		decimal->weight = (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_NEGATIVE);
		decimal->shown_scale = (header & SHORT_SCALE_MASK) >> SHORT_SCALE_SHIFT;
	}
	else
	{
		decimal->negative = (header & FORM_MASK) == FORM_NEGATIVE;
		decimal->weight = read_int16(words, header_words++);
		decimal->shown_scale = header & ~FORM_MASK;
	}
	decimal->groups = words + header_words * sizeof(int16);
	decimal->ngroups = (int) (VARSIZE_ANY_EXHDR(stored) / sizeof(int16)) - header_words;
	return true;
}

static inline uint32
decimal_group(const Decimal *decimal, int index)
{
	return index >= 0 && index < decimal->ngroups ? read_int16(decimal->groups, index) : 0;
}

/* As numeric_out writes it. */
void
put_numeric_text(StringInfo out, Datum finite)
{
	Decimal decimal = {0};

	decimal_read(&decimal, finite);
	if (decimal.negative)
		put_char(out, '-');
	put_integer(out, decimal.weight < 0 ? 0 : decimal_group(&decimal, 0));
	for (int i = 1; i <= decimal.weight; i++)
		put_padded(out, decimal_group(&decimal, i), GROUP_DIGITS);
	if (decimal.shown_scale > 0)
		put_char(out, '.');
	for (int i = decimal.weight + 1, left = decimal.shown_scale; left > 0;
		 i++, left -= GROUP_DIGITS)
	{
		put_padded(out, decimal_group(&decimal, i), GROUP_DIGITS);
		out->len -= Max(GROUP_DIGITS - left, 0);
	}
}

/* The least scale that holds the value exactly. It is negative for a multiple of ten. */
static int
decimal_least_scale(const Decimal *decimal)
{
	int scale = GROUP_DIGITS * (decimal->ngroups - 1 - decimal->weight);

	if (decimal->ngroups == 0)
		return INT_MIN;
	for (int last = read_int16(decimal->groups, decimal->ngroups - 1); last && last % 10 == 0;
		 last /= 10)
		scale--;
	return scale;
}

static inline void
multiply_add(BigInteger *number, uint32 factor, uint32 addend)
{
	uint64 carry = addend;

	for (int i = 0; i < number->count; i++)
	{
		carry += (uint64) number->limbs[i] * factor;
		number->limbs[i] = (uint32) carry;
		carry >>= 32;
	}
	if (carry)
		number->limbs[number->count++] = (uint32) carry;
}

/* Overwrites the number, which needs room for one more limb. */
static void
put_twos_complement(StringInfo out, BigInteger *number, bool negative)
{
	uint32 *limbs = number->limbs;
	uint8 *bytes = (uint8 *) limbs;
	uint8 padding = negative ? 0xFF : 0x00;
	int count = number->count + 1;
	int size = count * (int) sizeof(uint32);
	bool carry = true;

	limbs[count - 1] = 0;
	for (int i = 0; negative && i < count; i++)
	{
		limbs[i] = ~limbs[i] + carry;
		carry = carry && limbs[i] == 0;
	}
	for (int low = 0, high = count - 1; low <= high; low++, high--)
	{
		uint32 held = limbs[low];

		limbs[low] = pg_hton32(limbs[high]);
		limbs[high] = pg_hton32(held);
	}
	while (size > 1 && bytes[0] == padding && (bytes[1] >= 0x80) == negative)
	{
		bytes++;
		size--;
	}
	json_put_base64(out, bytes, size);
}

/* Writes the value times 10^scale, which must be a whole number. */
static void
put_unscaled(StringInfo out, const Decimal *decimal, int scale)
{
	uint32 small[SMALL_LIMBS] = {0};
	int digits = decimal->ngroups == 0 ? 0 : GROUP_DIGITS * (decimal->weight + 1) + scale;
	int room = digits / 9 + 2;
	BigInteger number = {room <= SMALL_LIMBS ? small : palloc0(room * sizeof(uint32)), 0};

	for (int i = 0; digits > 0; i++, digits -= GROUP_DIGITS)
	{
		int used = Min(digits, GROUP_DIGITS);
		uint32 group = decimal_group(decimal, i);

		if (used < GROUP_DIGITS)
			group /= powers_of_ten[GROUP_DIGITS - used];
		multiply_add(&number, powers_of_ten[used], group);
		CHECK_FOR_INTERRUPTS();
	}
	put_twos_complement(out, &number, decimal->negative);
}

static Fit
encode_fixed_scale(StringInfo out, Datum value, Encoder *encoder)
{
	Decimal decimal;

	if (!decimal_read(&decimal, value) || decimal_least_scale(&decimal) > encoder->scale)
		return FIT_NONE;
	put_unscaled(out, &decimal, encoder->scale);
	return FIT_EXACT;
}

static Fit
encode_variable_scale(StringInfo out, Datum value, Encoder *encoder)
{
	Decimal decimal;
	int scale;

	if (!decimal_read(&decimal, value))
		return FIT_NONE;
	/* 1.50 keeps its zero, except in a key: it is the same row as 1.5. */
	scale = Max(decimal_least_scale(&decimal), encoder->in_key ? 0 : decimal.shown_scale);
	put_text(out, "{\"scale\":");
	put_integer(out, scale);
	put_text(out, ",\"value\":");
	put_unscaled(out, &decimal, scale);
	put_char(out, '}');
	return FIT_EXACT;
}

static Fit
encode_as_double(StringInfo out, Datum value, Encoder *encoder)
{
	float8 number;

	errno = 0;
	number = strtod(DatumGetCString(DirectFunctionCall1(numeric_out, value)), NULL);
	if (errno == ERANGE && (number == 0 || isinf(number)))
		return FIT_NONE;
	return put_double(out, number, encoder);
}

static Fit
encode_as_string(StringInfo out, Datum value, Encoder *encoder)
{
	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value));

	if (strcmp(text, "NaN") == 0)
		text = "NAN";
	else if (strstr(text, "Infinity"))
		text = *text == '-' ? "NEGATIVE_INFINITY" : "POSITIVE_INFINITY";
	json_put_utf8(out, text, (int) strlen(text));
	return FIT_EXACT;
}

/* By DecimalHandling, for a known scale. */
static const struct
{
	EncodeFunction encode;
	const char *connect_type;
	const char *name;
} modes[] = {
	[DECIMAL_PRECISE] = {encode_fixed_scale, "bytes", "org.apache.kafka.connect.data.Decimal"},
	[DECIMAL_DOUBLE] = {encode_as_double, "double", NULL},
	[DECIMAL_STRING] = {encode_as_string, "string", NULL},
};

void
setup_numeric(Encoder *encoder)
{
	DecimalHandling mode = encoder->options->decimal_handling;
	int32 modifier = encoder->typmod - VARHDRSZ;

	encoder_define(encoder, modes[mode].encode, modes[mode].connect_type, modes[mode].name);
	if (mode != DECIMAL_PRECISE)
		return;
	if (modifier < 0)
	{
		encoder_define_struct(
			encoder, encode_variable_scale,
			SCHEMA_FIELD("int32", false, "scale") "," SCHEMA_FIELD("bytes", false, "value"),
			"io.debezium.data.VariableScaleDecimal", "Variable scaled decimal");
		encoder->default_stand_in = NULL;
		return;
	}

	/* The precision is in the upper half, and the scale is a signed 11-bit number. */
	encoder->scale = ((modifier & 0x7FF) ^ 0x400) - 0x400;
	encoder_add_details(
		encoder, psprintf("\"parameters\":{\"scale\":\"%d\",\"connect.decimal.precision\":\"%d\"}",
						  encoder->scale, modifier >> 16));
}

/* Money is a count of the smallest unit. Its text would depend on lc_monetary. */
static Fit
encode_money(StringInfo out, Datum value, Encoder *encoder)
{
	Numeric amount = int64_div_fast_to_numeric(DatumGetInt64(value), encoder->scale);

	return modes[encoder->options->decimal_handling].encode(out, NumericGetDatum(amount), encoder);
}

void
setup_money(Encoder *encoder)
{
	DecimalHandling mode = encoder->options->decimal_handling;

	encoder->scale = encoder->options->money_fraction_digits;
	encoder_define(encoder, encode_money, modes[mode].connect_type, modes[mode].name);
	if (mode == DECIMAL_PRECISE)
		encoder_add_details(encoder, psprintf("\"parameters\":{\"scale\":\"%d\"}", encoder->scale));
}
