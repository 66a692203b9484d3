/*
 * A value on its way into a Parquet file.
 *
 * Numbers are in the machine's own form. Dates and times count days or microseconds from 1970, a
 * decimal is its digits in 128 bits, and a list is its elements in the form of a row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "format/json.h"
#include "format/lake_values.h"
#include "format/table_values.h"
#include "format/types.h"
#include "shipper/frame.h"

#define MAX_PRECISION 38
#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

#define PUT(out, type, value) put_bytes(out, &(type){value}, sizeof(type))

static void refuse(const LakeType *type, const char *what) __attribute__((noreturn));

static void
refuse(const LakeType *type, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("column \"%s\" has %s, which the type %s cannot hold", type->column_name, what,
				   type->name),
			errhint("The column can be excluded."));
}

static void
put_bool(StringInfo out, Datum value, const LakeType *type)
{
	PUT(out, bool, DatumGetBool(value));
}

static void
put_int2(StringInfo out, Datum value, const LakeType *type)
{
	PUT(out, int32, DatumGetInt16(value));
}

static void
put_four_bytes(StringInfo out, Datum value, const LakeType *type)
{
	PUT(out, int32, DatumGetInt32(value));
}

static void
put_eight_bytes(StringInfo out, Datum value, const LakeType *type)
{
	PUT(out, int64, DatumGetInt64(value));
}

static void
put_oid(StringInfo out, Datum value, const LakeType *type)
{
	PUT(out, int64, DatumGetObjectId(value));
}

/* The infinities are those of DuckDB, and later or earlier than all else to any reader. */
static void
put_date(StringInfo out, Datum value, const LakeType *type)
{
	DateADT date = DatumGetDateADT(value);

	PUT(out, int32,
		DATE_IS_NOBEGIN(date) ? -PG_INT32_MAX
		: DATE_IS_NOEND(date) ? PG_INT32_MAX
							  : date + EPOCH_DAYS);
}

static void
put_timestamp(StringInfo out, Datum value, const LakeType *type)
{
	Timestamp time = DatumGetTimestamp(value);

	if (TIMESTAMP_NOT_FINITE(time))
		time = TIMESTAMP_IS_NOBEGIN(time) ? -PG_INT64_MAX : PG_INT64_MAX;
	else if (pg_add_s64_overflow(time, EPOCH_DAYS * USECS_PER_DAY, &time))
		refuse(type, "a time after the year 294246");
	PUT(out, int64, time);
}

static void
put_time(StringInfo out, Datum value, const LakeType *type)
{
	if (DatumGetTimeADT(value) == USECS_PER_DAY)
		refuse(type, "the time 24:00");
	put_eight_bytes(out, value, type);
}

static void
put_uuid(StringInfo out, Datum value, const LakeType *type)
{
	put_bytes(out, DatumGetPointer(value), UUID_LEN);
}

static void
put_bytea(StringInfo out, Datum value, const LakeType *type)
{
	const bytea *bytes = packed_value(value);

	put_bytes(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}

static void
put_string(StringInfo out, Datum value, const LakeType *type)
{
	put_text_of(out, value, type->encoder);
}

static void
put_decimal(StringInfo out, Datum value, const LakeType *type)
{
	Numeric number = DatumGetNumeric(value);
	int start = out->len;
	int decimals = 0;
	__int128 digits = 0;

	if (numeric_is_nan(number) || numeric_is_inf(number))
		refuse(type, "a value that is no number");
	put_numeric_text(out, NumericGetDatum(number));
	for (int at = start; at < out->len; at++)
		if (out->data[at] == '.')
			decimals = out->len - at - 1;
		else if (out->data[at] != '-')
			digits = digits * 10 + (out->data[at] - '0');
	if (decimals != type->scale)
		refuse(type, "a number of another scale");
	out->len = start;
	PUT(out, __int128, out->data[start] == '-' ? -digits : digits);
}

static void
put_list(StringInfo out, Datum value, const LakeType *type)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum element;
	bool is_null;

	if (ARR_NDIM(array) > 1)
		refuse(type, "an array of several dimensions");
	while (array_iterate(iterator, &element, &is_null))
	{
		int start = out->len;
		int32 length;

		PUT(out, int32, VALUE_NULL);
		if (is_null)
			continue;
		type->element->put(out, element, type->element);
		length = out->len - start - (int) sizeof(length);
		memcpy(out->data + start, &length, sizeof(length));
	}
}

static const struct
{
	Oid type;
	const char *name;
	void (*put)(StringInfo out, Datum value, const LakeType *type);
} scalars[] = {
	{BOOLOID, "boolean", put_bool},
	{INT2OID, "int", put_int2},
	{INT4OID, "int", put_four_bytes},
	{INT8OID, "long", put_eight_bytes},
	{OIDOID, "long", put_oid},
	{FLOAT4OID, "float", put_four_bytes},
	{FLOAT8OID, "double", put_eight_bytes},
	{DATEOID, "date", put_date},
	{TIMEOID, "time", put_time},
	{TIMESTAMPOID, "timestamp", put_timestamp},
	{TIMESTAMPTZOID, "timestamptz", put_timestamp},
	{UUIDOID, "uuid", put_uuid},
	{BYTEAOID, "binary", put_bytea},
};

static void
choose_decimal(LakeType *type, int32 typmod)
{
	int precision = (typmod - VARHDRSZ) >> 16;

	/* A negative scale comes out too large. */
	type->scale = (typmod - VARHDRSZ) & 0x7FF;
	if (typmod < VARHDRSZ || precision > MAX_PRECISION || type->scale > precision)
		return;
	type->name = psprintf("decimal(%d,%d)", precision, type->scale);
	type->put = put_decimal;
}

/* The encoder is the column's. What has no counterpart is its text. */
LakeType *
lake_type_create(const Column *column, Encoder *encoder)
{
	LakeType *type = palloc(sizeof(LakeType));
	Oid element = get_element_type(encoder->type);

	*type = (LakeType){"string", put_string, column->name, .encoder = encoder};
	for (size_t i = 0; i < lengthof(scalars); i++)
		if (scalars[i].type == encoder->type)
		{
			type->name = scalars[i].name;
			type->put = scalars[i].put;
		}
	if (encoder->type == NUMERICOID)
		choose_decimal(type, encoder->typmod);
	if (OidIsValid(element) && get_array_type(element) == encoder->type && !column->is_nested)
	{
		type->element =
			lake_type_create(&(Column){.name = column->name, .is_nested = true},
							 encoder_create(element, encoder->typmod, encoder->options, false));
		type->name = psprintf("%s[]", type->element->name);
		type->put = put_list;
	}
	return type;
}
