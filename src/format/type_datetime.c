/* Encoders for dates and times. The values for infinity are those that Debezium sends. */
#include "postgres.h"

#include "common/int.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "format/json.h"
#include "format/types.h"

#define EPOCH_SHIFT_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define MILLI_DIGITS 3
#define MICRO_DIGITS 6

#define DATE_INFINITY 2146033979
#define DATE_MINUS_INFINITY (-2147472691)
#define MILLIS_INFINITY INT64CONST(9223372036825200000)
#define MILLIS_MINUS_INFINITY INT64CONST(-9223372036832400000)

static int
declared_digits(const Encoder *encoder)
{
	return encoder->typmod < 0 ? MICRO_DIGITS : encoder->typmod;
}

/* ISO 8601 counts years astronomically, as j2date does: 1 BC is year 0. */
static void
put_iso_date(StringInfo out, int days)
{
	int year;
	int month;
	int day;

	j2date(days + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	if (year < 0 || year > 9999)
		put_char(out, year < 0 ? '-' : '+');
	if (year > 9999)
		put_integer(out, year);
	else
		put_padded(out, abs(year), 4);
	put_char(out, '-');
	put_padded(out, month, 2);
	put_char(out, '-');
	put_padded(out, day, 2);
}

static void
put_iso_time(StringInfo out, int64 micros, int digits)
{
	uint32 seconds = (uint32) (micros / USECS_PER_SEC);

	put_padded(out, seconds / SECS_PER_HOUR, 2);
	put_char(out, ':');
	put_padded(out, seconds / SECS_PER_MINUTE % MINS_PER_HOUR, 2);
	put_char(out, ':');
	put_padded(out, seconds % SECS_PER_MINUTE, 2);
	if (digits > 0)
	{
		put_char(out, '.');
		put_padded(out, (uint32) (micros % USECS_PER_SEC), MICRO_DIGITS);
		out->len -= MICRO_DIGITS - digits;
	}
}

static bool
encode_date(StringInfo out, Datum value, Encoder *encoder)
{
	DateADT date = DatumGetDateADT(value);

	put_integer(out, DATE_IS_NOEND(date)	 ? DATE_INFINITY
					 : DATE_IS_NOBEGIN(date) ? DATE_MINUS_INFINITY
											 : date + EPOCH_SHIFT_DAYS);
	return true;
}

void
setup_date(Encoder *encoder, const Options *options)
{
	encoder_define(encoder, encode_date, "int32", "io.debezium.time.Date");
}

static bool
encode_time_millis(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetTimeADT(value) / 1000);
	return true;
}

static bool
encode_time_micros(StringInfo out, Datum value, Encoder *encoder)
{
	put_integer(out, DatumGetTimeADT(value));
	return true;
}

void
setup_time(Encoder *encoder, const Options *options)
{
	if (declared_digits(encoder) <= MILLI_DIGITS)
		encoder_define(encoder, encode_time_millis, "int32", "io.debezium.time.Time");
	else
		encoder_define(encoder, encode_time_micros, "int64", "io.debezium.time.MicroTime");
}

static bool
encode_timestamp_millis(StringInfo out, Datum value, Encoder *encoder)
{
	Timestamp time = DatumGetTimestamp(value);

	if (TIMESTAMP_NOT_FINITE(time))
		put_integer(out, TIMESTAMP_IS_NOEND(time) ? MILLIS_INFINITY : MILLIS_MINUS_INFINITY);
	else
		put_integer(out, time / 1000 + EPOCH_SHIFT_DAYS * USECS_PER_DAY / 1000);
	return true;
}

static bool
encode_timestamp_micros(StringInfo out, Datum value, Encoder *encoder)
{
	Timestamp time = DatumGetTimestamp(value);

	/* Counted from 1970, the last 30 years of the server's range do not fit. */
	if (!TIMESTAMP_NOT_FINITE(time) &&
		(pg_add_s64_overflow(time, EPOCH_SHIFT_DAYS * USECS_PER_DAY, &time) ||
		 TIMESTAMP_NOT_FINITE(time)))
		return false;
	put_integer(out, time);
	return true;
}

void
setup_timestamp(Encoder *encoder, const Options *options)
{
	if (declared_digits(encoder) <= MILLI_DIGITS)
		encoder_define(encoder, encode_timestamp_millis, "int64", "io.debezium.time.Timestamp");
	else
		encoder_define(encoder, encode_timestamp_micros, "int64",
					   "io.debezium.time.MicroTimestamp");
}

static bool
encode_timestamptz(StringInfo out, Datum value, Encoder *encoder)
{
	TimestampTz time = DatumGetTimestampTz(value);
	int64 days = time / USECS_PER_DAY - (time % USECS_PER_DAY < 0);

	if (TIMESTAMP_NOT_FINITE(time))
	{
		put_text(out, TIMESTAMP_IS_NOEND(time) ? "\"infinity\"" : "\"-infinity\"");
		return true;
	}
	put_char(out, '"');
	put_iso_date(out, (int) days);
	put_char(out, 'T');
	put_iso_time(out, time - days * USECS_PER_DAY, encoder->scale);
	put_text(out, "Z\"");
	return true;
}

void
setup_timestamptz(Encoder *encoder, const Options *options)
{
	encoder->scale = declared_digits(encoder);
	encoder_define(encoder, encode_timestamptz, "string", "io.debezium.time.ZonedTimestamp");
}
