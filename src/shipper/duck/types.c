/* Iceberg's types in DuckDB. */
#include <stdlib.h>

#include "shipper/duck/duck.h"

#define MICROSECONDS "epoch_us(%s)"

static const DuckType types[] = {
	{"boolean", "BOOLEAN", DUCKDB_TYPE_BOOLEAN, .size = 1},
	{"int", "INTEGER", DUCKDB_TYPE_INTEGER, 4, .as_integer = "%s"},
	{"long", "BIGINT", DUCKDB_TYPE_BIGINT, 8, .as_integer = "%s"},
	{"float", "FLOAT", DUCKDB_TYPE_FLOAT, .size = 4},
	{"double", "DOUBLE", DUCKDB_TYPE_DOUBLE, .size = 8},
	{"date", "DATE", DUCKDB_TYPE_DATE, 4, .as_integer = "%s - DATE '1970-01-01'"},
	{"time", "TIME", DUCKDB_TYPE_TIME, .size = 8},
	{"timestamp", "TIMESTAMP", DUCKDB_TYPE_TIMESTAMP, 8, .as_integer = MICROSECONDS},
	{"timestamptz", "TIMESTAMPTZ", DUCKDB_TYPE_TIMESTAMP_TZ, 8, .as_integer = MICROSECONDS},
	{"uuid", "UUID", .id = DUCKDB_TYPE_UUID},
	{"binary", "BLOB", .id = DUCKDB_TYPE_BLOB},
	{"string", "VARCHAR", .id = DUCKDB_TYPE_VARCHAR},
	{"decimal", "DECIMAL", .id = DUCKDB_TYPE_DECIMAL},
};

DuckType
duck_type(const char *name)
{
	size_t length = strcspn(name, "([");
	DuckType type = {0};
	char *end;

	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
		if (compare_bytes(name, length, types[i].name, strlen(types[i].name)) == 0)
			type = types[i];
	type.is_list = strstr(name, "[]") != NULL;
	if (type.is_list)
		type.as_integer = NULL;
	if (name[length] == '(')
	{
		type.precision = (int) strtol(name + length + 1, &end, 10);
		type.scale = *end == ',' ? (int) strtol(end + 1, NULL, 10) : 0;
	}
	return type;
}

const char *
duck_type_sql(DuckType type)
{
	return scratch_format("%s%s%s", type.sql,
						  type.precision > 0 ? scratch_format("(%d,%d)", type.precision, type.scale)
											 : "",
						  type.is_list ? "[]" : "");
}
