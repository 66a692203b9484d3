/* Encoders for dates, times and intervals. The numbers for infinity are those of Debezium. */
#include "postgres.h"

#include "common/int.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "format/json.h"
#include "format/types.h"

#define EPOCH_SHIFT_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define MILLI_DIGITS 3
#define MICRO_DIGITS 6
#define NANO_DIGITS 9

/* In place of a number of digits: as many as the fraction needs. */
#define TRIMMED (-1)

#define DATE_INFINITY 2146033979
#define DATE_MINUS_INFINITY (-2147472691)
#define MILLIS_INFINITY INT64CONST(9223372036825200000)
#define MILLIS_MINUS_INFINITY INT64CONST(-9223372036832400000)

/* Debezium's month has 30.4375 days. */
#define USECS_PER_MONTH (USECS_PER_DAY * 1461 / 48)

#define DEBEZIUM "io.debezium.time."
#define CONNECT "org.apache.kafka.connect.data."

static int
declared_digits(const Encoder *encoder)
{
	return encoder->typmod < 0 ? MICRO_DIGITS : encoder->typmod;
}

static inline int64
floor_divide(int64 number, int64 divisor)
{
	return number / divisor - (number % divisor < 0);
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
put_fraction(StringInfo out, uint32 micros, int digits)
{
	if (digits == 0 || (digits == TRIMMED && micros == 0))
		return;
	put_char(out, '.');
	put_padded(out, micros, MICRO_DIGITS);
	if (digits != TRIMMED)
		out->len -= MICRO_DIGITS - digits;
	else
		while (out->data[out->len - 1] == '0')
			out->len--;
}

/* Ends the string, too. */
static void
put_iso_time(StringInfo out, int64 micros, int digits)
{
	uint32 seconds = (uint32) (micros / USECS_PER_SEC);

	put_padded(out, seconds / SECS_PER_HOUR, 2);
	put_char(out, ':');
	put_padded(out, seconds / SECS_PER_MINUTE % MINS_PER_HOUR, 2);
	put_char(out, ':');
	put_padded(out, seconds % SECS_PER_MINUTE, 2);
	put_fraction(out, (uint32) (micros % USECS_PER_SEC), digits);
	put_text(out, "Z\"");
}

static Fit
encode_date(StringInfo out, Datum value, Encoder *encoder)
{
	DateADT date = DatumGetDateADT(value);

	put_integer(out, DATE_IS_NOEND(date)	 ? DATE_INFINITY
					 : DATE_IS_NOBEGIN(date) ? DATE_MINUS_INFINITY
											 : date + EPOCH_SHIFT_DAYS);
	return FIT_EXACT;
}

static Fit
encode_iso_date(StringInfo out, Datum value, Encoder *encoder)
{
	if (DATE_NOT_FINITE(DatumGetDateADT(value)))
		return encode_as_text(out, value, encoder);
	put_char(out, '"');
	put_iso_date(out, DatumGetDateADT(value));
	put_text(out, "Z\"");
	return FIT_EXACT;
}

void
setup_date(Encoder *encoder)
{
	TimePrecision mode = encoder->options->time_precision;

	if (mode == TIME_ISOSTRING)
		encoder_define(encoder, encode_iso_date, "string", DEBEZIUM "IsoDate");
	else
		encoder_define(encoder, encode_date, "int32",
					   mode == TIME_CONNECT ? CONNECT "Date" : DEBEZIUM "Date");
}

/* For times and timestamps that go as a count of some unit. Sets the scale to that unit's. */
static void
define_counted(Encoder *encoder, EncodeFunction encode, TimePrecision mode, const char *noun,
			   const char *type_for_millis)
{
	bool millis =
		mode == TIME_CONNECT || (mode == TIME_ADAPTIVE && declared_digits(encoder) <= MILLI_DIGITS);
	const char *prefix = mode == TIME_CONNECT		? CONNECT
						 : millis					? DEBEZIUM
						 : mode == TIME_NANOSECONDS ? DEBEZIUM "Nano"
													: DEBEZIUM "Micro";

	encoder->scale = millis ? MILLI_DIGITS : mode == TIME_NANOSECONDS ? NANO_DIGITS : MICRO_DIGITS;
	encoder_define(encoder, encode, millis ? type_for_millis : "int64",
				   psprintf("%s%s", prefix, noun));
}

static Fit
encode_time(StringInfo out, Datum value, Encoder *encoder)
{
	TimeADT time = DatumGetTimeADT(value);

	put_integer(out, encoder->scale == MILLI_DIGITS	 ? time / 1000
					 : encoder->scale == NANO_DIGITS ? time * 1000
													 : time);
	return FIT_EXACT;
}

static Fit
encode_iso_time(StringInfo out, Datum value, Encoder *encoder)
{
	put_char(out, '"');
	put_iso_time(out, DatumGetTimeADT(value), TRIMMED);
	return FIT_EXACT;
}

void
setup_time(Encoder *encoder)
{
	TimePrecision mode = encoder->options->time_precision;

	if (mode == TIME_ISOSTRING)
		encoder_define(encoder, encode_iso_time, "string", DEBEZIUM "IsoTime");
	else
		define_counted(encoder, encode_time, mode, "Time", "int32");
}

static Fit
encode_timetz(StringInfo out, Datum value, Encoder *encoder)
{
	const TimeTzADT *time = DatumGetTimeTzADTP(value);
	int64 utc = time->time;

	if (time->zone != 0)
		utc = (utc + time->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
	encode_iso_time(out, TimeADTGetDatum(utc), encoder);
	return time->zone == 0 ? FIT_EXACT : FIT_INEXACT;
}

void
setup_timetz(Encoder *encoder)
{
	encoder_define(encoder, encode_timetz, "string", DEBEZIUM "ZonedTime");
}

static Fit
encode_timestamp_millis(StringInfo out, Timestamp time)
{
	if (TIMESTAMP_NOT_FINITE(time))
		put_integer(out, TIMESTAMP_IS_NOEND(time) ? MILLIS_INFINITY : MILLIS_MINUS_INFINITY);
	else
		put_integer(out, floor_divide(time, 1000) + EPOCH_SHIFT_DAYS * USECS_PER_DAY / 1000);
	return FIT_EXACT;
}

static Fit
encode_timestamp(StringInfo out, Datum value, Encoder *encoder)
{
	Timestamp time = DatumGetTimestamp(value);

	if (encoder->scale == MILLI_DIGITS)
		return encode_timestamp_millis(out, time);

	/* The infinities are the ends of int64, which no finite time may reach. */
	if (!TIMESTAMP_NOT_FINITE(time) &&
		(pg_add_s64_overflow(time, EPOCH_SHIFT_DAYS * USECS_PER_DAY, &time) ||
		 pg_mul_s64_overflow(time, encoder->scale == NANO_DIGITS ? 1000 : 1, &time) ||
		 TIMESTAMP_NOT_FINITE(time)))
		return FIT_NONE;
	put_integer(out, time);
	return FIT_EXACT;
}

static Fit
encode_iso_timestamp(StringInfo out, Datum value, Encoder *encoder)
{
	Timestamp time = DatumGetTimestamp(value);
	int64 days = floor_divide(time, USECS_PER_DAY);

	if (TIMESTAMP_NOT_FINITE(time))
		return encode_as_text(out, value, encoder);
	put_char(out, '"');
	put_iso_date(out, (int) days);
	put_char(out, 'T');
	put_iso_time(out, time - days * USECS_PER_DAY, encoder->scale);
	return FIT_EXACT;
}

void
setup_timestamp(Encoder *encoder)
{
	TimePrecision mode = encoder->options->time_precision;

	encoder->scale = TRIMMED;
	if (mode == TIME_ISOSTRING)
		encoder_define(encoder, encode_iso_timestamp, "string", DEBEZIUM "IsoTimestamp");
	else
		define_counted(encoder, encode_timestamp,
					   mode == TIME_ADAPTIVE_TIME_MICROSECONDS ? TIME_ADAPTIVE : mode, "Timestamp",
					   "int64");
}

void
setup_timestamptz(Encoder *encoder)
{
	encoder->scale = declared_digits(encoder);
	encoder_define(encoder, encode_iso_timestamp, "string", DEBEZIUM "ZonedTimestamp");
}

/* The infinite intervals of PostgreSQL 17 overflow here like any others that are too long. */
static Fit
encode_interval_micros(StringInfo out, Datum value, Encoder *encoder)
{
	const Interval *interval = DatumGetIntervalP(value);
	int64 of_months;
	int64 of_days;
	int64 micros;

	if (pg_mul_s64_overflow(interval->month, USECS_PER_MONTH, &of_months) ||
		pg_mul_s64_overflow(interval->day, USECS_PER_DAY, &of_days) ||
		pg_add_s64_overflow(of_months, of_days, &micros) ||
		pg_add_s64_overflow(micros, interval->time, &micros))
		return FIT_NONE;
	put_integer(out, micros);
	return interval->month == 0 ? FIT_EXACT : FIT_INEXACT;
}

/* Always all six parts, each with its own sign. */
static Fit
encode_interval_string(StringInfo out, Datum value, Encoder *encoder)
{
	const Interval *interval = DatumGetIntervalP(value);
	int64 micros = interval->time % USECS_PER_MINUTE;

	if (interval->time == PG_INT64_MAX || interval->time == PG_INT64_MIN)
		return FIT_NONE;
	appendStringInfo(out, "\"P%dY%dM%dDT%lldH%dM%s%d", interval->month / MONTHS_PER_YEAR,
					 interval->month % MONTHS_PER_YEAR, interval->day,
					 (long long) (interval->time / USECS_PER_HOUR),
					 (int) (interval->time % USECS_PER_HOUR / USECS_PER_MINUTE),
					 micros < 0 ? "-" : "", (int) (llabs(micros) / USECS_PER_SEC));
	put_fraction(out, (uint32) (llabs(micros) % USECS_PER_SEC), TRIMMED);
	put_text(out, "S\"");
	return FIT_EXACT;
}

void
setup_interval(Encoder *encoder)
{
	if (encoder->options->interval_handling == INTERVAL_AS_STRING)
		encoder_define(encoder, encode_interval_string, "string", DEBEZIUM "Interval");
	else
		encoder_define(encoder, encode_interval_micros, "int64", DEBEZIUM "MicroDuration");
}
