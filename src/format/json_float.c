/* Writes floats with the digits and the layout that Java has had since version 19. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "common/shortest_dec.h"

#include "format/json.h"

/*
 * Lays out the server's shortest digits as Java does: always with a fraction, and with an
 * exponent unless the number lies in [0.001, 10000000). Returns the end of the number in the
 * text, or NULL if that is not one of the server's finite floats.
 */
const char *
json_put_float_text(StringInfo out, const char *text)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	int count = 0;
	int point = 0; /* the number is 0.digits times ten to this power */
	bool in_fraction = false;
	bool scientific;
	int whole;

	if (*text == '-')
		put_char(out, *text++);
	memset(digits, '0', sizeof(digits));
	if (*text < '0' || *text > '9')
		return NULL;
	for (; (*text >= '0' && *text <= '9') || *text == '.'; text++)
	{
		if (count == sizeof(digits) - 1)
			return NULL;
		if (*text == '.')
			in_fraction = true;
		else if (count == 0 && *text == '0')
			point -= in_fraction;
		else
		{
			digits[count++] = *text;
			point += !in_fraction;
		}
	}
	if (*text == 'e')
	{
		char *end;

		point += (int) strtol(text + 1, &end, 10);
		text = end;
	}
	while (count > 0 && digits[count - 1] == '0')
		count--;

	scientific = point < -2 || point > 7;
	whole = scientific ? 1 : Max(point, 0);
	put_bytes(out, whole > 0 ? digits : "0", Max(whole, 1));
	put_char(out, '.');
	if (!scientific && point < 0)
		put_bytes(out, "00", -point);
	put_bytes(out, digits + whole, Max(count - whole, 1));
	if (scientific)
	{
		put_char(out, 'E');
		put_integer(out, point - 1);
	}
	return text;
}

/*
 * A decimal halfway between two floats is read as the even one. Java writes it for that if it is
 * the shortest, as 2e23 is, and the server never does. Returns false if this has no such decimal.
 */
static bool
put_if_halfway(StringInfo out, double number, int precision)
{
	int step; /* neighbours are two to this power apart */
	int64 significand = (int64) ldexp(frexp(fabs(number), &step), precision);

	step -= precision;
	if (step < 2 || significand % 2 != 0 || significand == INT64CONST(1) << (precision - 1))
		return false;
	for (int side = -1; side <= 1; side += 2)
	{
		int64 rest = 2 * significand + side;
		int64 fives = 1;
		int twos = step - 1;

		/* Halfway is rest times 2^twos. A five and a two of its factors make a zero. */
		for (; rest % 5 == 0 && twos > 0; twos--, fives *= 5)
			rest /= 5;

		/* With a larger step, a number as short lies between. */
		if (twos < precision && fives >> twos > 1)
		{
			char text[2 * MAXINT8LEN];

			snprintf(text, sizeof(text), "%s" INT64_FORMAT "e%d", number < 0 ? "-" : "",
					 rest << twos, step - 1 - twos);
			json_put_float_text(out, text);
			return true;
		}
	}
	return false;
}

/* The text has the server's digits for the number, whose type has so many bits of precision. */
static inline void
put_shortest(StringInfo out, char *text, int length, double number, int precision)
{
	double magnitude = fabs(number);

	/* In this range the server writes no exponent either, and at most the fraction is missing. */
	if (magnitude > 0.002 && magnitude < 1e5)
	{
		put_bytes(out, text, length);
		if (magnitude == (int) magnitude)
			put_text(out, ".0");
		return;
	}
	if (magnitude > 1e7 && put_if_halfway(out, number, precision))
		return;
	text[length] = '\0';

	/* Java always has two digits, and for the least numbers the nearest second one is not zero. */
	if (magnitude < FLT_MIN && strchr(text, '.') == NULL && magnitude > 0)
		snprintf(text, FLOAT_SHORTEST_DECIMAL_LEN, "%.1e", number);
	json_put_float_text(out, text);
}

static void
put_not_finite(StringInfo out, double number)
{
	put_text(out, isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

void
json_put_float4(StringInfo out, float4 number)
{
	char text[FLOAT_SHORTEST_DECIMAL_LEN];

	if (!isfinite(number))
	{
		put_not_finite(out, number);
		return;
	}
	put_shortest(out, text, float_to_shortest_decimal_bufn(number, text), number, FLT_MANT_DIG);
}

/*
 * Most stored numbers were typed with a few decimals. No two numbers of up to 15 digits share a
 * double, so such a one that gives this double is its shortest form.
 */
static inline bool
put_if_short(StringInfo out, float8 number)
{
	const int64 unit = 1000000;
	double magnitude = fabs(number);
	int64 millionths = magnitude >= 0.001 && magnitude < 1e7 ? (int64) (magnitude * 1e6 + 0.5) : 0;

	if (millionths == 0 || (double) millionths / 1e6 != magnitude)
		return false;
	if (number < 0)
		put_char(out, '-');
	put_integer(out, millionths / unit);
	put_char(out, '.');
	put_padded(out, (uint32) (millionths % unit), 6);
	while (out->data[out->len - 1] == '0' && out->data[out->len - 2] != '.')
		out->len--;
	return true;
}

void
json_put_float8(StringInfo out, float8 number)
{
	char text[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (put_if_short(out, number))
		return;

	if (!isfinite(number))
	{
		put_not_finite(out, number);
		return;
	}
	put_shortest(out, text, double_to_shortest_decimal_bufn(number, text), number, DBL_MANT_DIG);
}
