/*
 * Lets DuckDB read a flush's rows where they lie. Their values are those of
 * format/lake_values.c.
 */
#include <endian.h>
#include <stdlib.h>

#include "shipper/duck/duck.h"

#define INLINE_BYTES 12
#define CHUNK_BYTES (8 * 1024 * 1024)

/* After the columns' values, and whether they are unavailable. */
#define KIND(count) (2 * (count))

typedef struct Scan
{
	size_t offset;
	int64_t ordinal;
	DuckType *types;
	Value *values; /* of a chunk, row by row */
	int ncolumns;
	int columns[]; /* those that the query uses */
} Scan;

static const RowList *offered;
static const Description *description;

void
duck_offer(const RowList *rows, const Description *given)
{
	offered = rows;
	description = given;
}

static void
add_column(duckdb_bind_info info, const char *name, DuckType type)
{
	duckdb_logical_type scalar = type.id == DUCKDB_TYPE_DECIMAL
									 ? duckdb_create_decimal_type(type.precision, type.scale)
									 : duckdb_create_logical_type(type.id);
	duckdb_logical_type list = type.is_list ? duckdb_create_list_type(scalar) : NULL;

	duckdb_bind_add_result_column(info, name, list ? list : scalar);
	duckdb_destroy_logical_type(&scalar);
	duckdb_destroy_logical_type(&list);
}

static void
bind(duckdb_bind_info info)
{
	for (int i = 0; i < description->ncolumns; i++)
		add_column(info, shipper_format("c%d", i), duck_type(description->columns[i].type));
	for (int i = 0; i < description->ncolumns; i++)
		add_column(info, shipper_format("l%d", i), duck_type("boolean"));
	add_column(info, "kind", duck_type("int"));
	add_column(info, "ordinal", duck_type("long"));
	duckdb_bind_set_cardinality(info, row_list_length(offered), true);
}

static void
end(void *given)
{
	Scan *scan = given;

	free(scan->types);
	free(scan->values);
	free(scan);
}

static void
begin(duckdb_init_info info)
{
	int count = (int) duckdb_init_get_column_count(info);
	Scan *scan = shipper_alloc(sizeof(Scan) + count * sizeof(int));

	*scan = (Scan){
		.types = shipper_alloc(description->ncolumns * sizeof(DuckType)),
		.values = shipper_alloc(duckdb_vector_size() * (description->ncolumns + 1) * sizeof(Value)),
		.ncolumns = count};
	for (int i = 0; i < description->ncolumns; i++)
		scan->types[i] = duck_type(description->columns[i].type);
	for (int i = 0; i < count; i++)
		scan->columns[i] = (int) duckdb_init_get_column_index(info, i);
	duckdb_init_set_init_data(info, scan, end);
}

/* It takes as few bytes as its precision allows. */
static inline void
set_decimal(void *data, idx_t row, int precision, Value value)
{
	__int128 digits;

	memcpy(&digits, value.bytes, sizeof(digits));
	if (precision <= 4)
		((int16_t *) data)[row] = (int16_t) digits;
	else if (precision <= 9)
		((int32_t *) data)[row] = (int32_t) digits;
	else if (precision <= 18)
		((int64_t *) data)[row] = (int64_t) digits;
	else
		((duckdb_hugeint *) data)[row] =
			(duckdb_hugeint){(uint64_t) digits, (int64_t) (digits >> 64)};
}

/* With its first bit turned over, it sorts as a signed number. */
static inline duckdb_hugeint
uuid_of(Value value)
{
	uint64_t halves[2];

	memcpy(halves, value.bytes, sizeof(halves));
	return (duckdb_hugeint){be64toh(halves[1]), (int64_t) (be64toh(halves[0]) ^ UINT64_C(1) << 63)};
}

/* A long one is not copied, since the rows outlast the query. */
static inline void
set_string(duckdb_string_t *string, Value value)
{
	*string = (duckdb_string_t){.value.inlined.length = value.length};
	if (value.length <= INLINE_BYTES)
		memcpy(string->value.inlined.inlined, value.bytes, value.length);
	else
	{
		memcpy(string->value.pointer.prefix, value.bytes, sizeof(string->value.pointer.prefix));
		string->value.pointer.ptr = (char *) value.bytes;
	}
}

static void set_value(duckdb_vector vector, void *data, idx_t row, const DuckType *type,
					  Value value);

static duckdb_list_entry
add_elements(duckdb_vector list, DuckType type, Value value)
{
	duckdb_list_entry entry = {duckdb_list_vector_get_size(list), 0};
	const char *end = value.bytes + value.length;
	duckdb_vector elements;
	Value element;

	type.is_list = false;
	duckdb_list_vector_reserve(list, entry.offset + value.length / sizeof(int32_t));
	elements = duckdb_list_vector_get_child(list);
	for (const char *at = value.bytes; (at = row_read(at, end, 1, &element)) != NULL;
		 entry.length++)
		set_value(elements, duckdb_vector_get_data(elements), entry.offset + entry.length, &type,
				  element);
	duckdb_list_vector_set_size(list, entry.offset + entry.length);
	return entry;
}

static inline void
set_value(duckdb_vector vector, void *data, idx_t row, const DuckType *type, Value value)
{
	if (value.length < 0)
	{
		duckdb_vector_ensure_validity_writable(vector);
		duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
	}
	else if (type->is_list)
		((duckdb_list_entry *) data)[row] = add_elements(vector, *type, value);
	else if (type->size > 0)
		memcpy((char *) data + row * type->size, value.bytes, type->size);
	else if (type->id == DUCKDB_TYPE_DECIMAL)
		set_decimal(data, row, type->precision, value);
	else if (type->id == DUCKDB_TYPE_UUID)
		((duckdb_hugeint *) data)[row] = uuid_of(value);
	else
		set_string((duckdb_string_t *) data + row, value);
}

/* A row's kind is kept as the length of a value after its last. */
static void
fill(const Scan *scan, duckdb_vector vector, int column, idx_t rows)
{
	void *data = duckdb_vector_get_data(vector);
	int count = description->ncolumns;
	const Value *values = scan->values;

	for (idx_t row = 0; row < rows; row++, values += count + 1)
		if (column < count)
			set_value(vector, data, row, &scan->types[column], values[column]);
		else if (column < KIND(count))
			((bool *) data)[row] = values[column - count].length == VALUE_UNAVAILABLE;
		else if (column == KIND(count))
			((int32_t *) data)[row] = values[count].length;
		else
			((int64_t *) data)[row] = scan->ordinal + (int64_t) row;
}

static void
produce(duckdb_function_info info, duckdb_data_chunk chunk)
{
	Scan *scan = duckdb_function_get_init_data(info);
	idx_t room = duckdb_vector_size();
	size_t start = scan->offset;
	idx_t rows = 0;
	RowKind kind;

	for (Value *values = scan->values;
		 rows < room && scan->offset - start < CHUNK_BYTES &&
		 row_list_next(offered, description, &scan->offset, &kind, values);
		 values += description->ncolumns + 1, rows++)
		values[description->ncolumns].length = kind;

	/* A query that needs no column asks for one that does not exist. */
	for (int i = 0; i < scan->ncolumns; i++)
		if (scan->columns[i] >= 0)
			fill(scan, duckdb_data_chunk_get_vector(chunk, i), scan->columns[i], rows);
	scan->ordinal += (int64_t) rows;
	duckdb_data_chunk_set_size(chunk, rows);
}

void
duck_register_scan(duckdb_connection connection)
{
	duckdb_table_function function = duckdb_create_table_function();

	duckdb_table_function_set_name(function, "cdc_rows");
	duckdb_table_function_set_bind(function, bind);
	duckdb_table_function_set_init(function, begin);
	duckdb_table_function_set_function(function, produce);
	duckdb_table_function_supports_projection_pushdown(function, true);
	if (duckdb_register_table_function(connection, function))
		shipper_fail((Failure){0}, "DuckDB refuses a table function");
	duckdb_destroy_table_function(&function);
}
