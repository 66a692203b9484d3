/* Encoders for pgvector's types. Their text has the shortest digits already. */
#include "postgres.h"

#include "format/java_map.h"
#include "format/json.h"
#include "format/types.h"

/* clang-format off */
#define SPARSE_FIELDS \
	SCHEMA_FIELD("int16", false, "dimensions") "," \
	"{\"type\":\"map\",\"keys\":{\"type\":\"int16\",\"optional\":false}," \
	"\"values\":{\"type\":\"double\",\"optional\":false},\"optional\":false,\"field\":\"vector\"}"
/* clang-format on */

/* The text is [1,2.5,3]. */
static Fit
encode_dense(StringInfo out, Datum value, Encoder *encoder)
{
	const char *text = encoder_text(encoder, value);

	if (*text != '[')
		return FIT_NONE;
	while (text && (*text == '[' || *text == ','))
	{
		put_char(out, *text++);
		text = json_put_float_text(out, text);
	}
	put_char(out, ']');
	return text && strcmp(text, "]") == 0 ? FIT_EXACT : FIT_NONE;
}

static void
define_dense(Encoder *encoder, const char *item_type, const char *name)
{
	encoder_define(encoder, encode_dense, "array", name);
	encoder->schema_type = psprintf("%s,\"items\":{\"type\":\"%s\",\"optional\":false}",
									encoder->schema_type, item_type);
}

void
setup_vector(Encoder *encoder)
{
	define_dense(encoder, "double", "io.debezium.data.DoubleVector");
}

void
setup_halfvec(Encoder *encoder)
{
	define_dense(encoder, "float", "io.debezium.data.FloatVector");
}

/* The text is {1:2.5,4:1}/5. A map whose keys are not strings goes as an array of pairs. */
static Fit
encode_sparse(StringInfo out, Datum value, Encoder *encoder)
{
	char *text = encoder_text(encoder, value);
	const char *ending = strstr(text, "}/");
	long dimensions = ending ? strtol(ending + 2, NULL, 10) : 0;
	uint32 *indexes;
	char **numbers;
	int *order;
	int count = 0;

	if (*text != '{' || dimensions < 1 || dimensions > PG_INT16_MAX)
		return FIT_NONE;
	indexes = palloc(dimensions * sizeof(uint32));
	numbers = palloc(dimensions * sizeof(char *));
	for (text++; text < ending && count < dimensions; text += strcspn(text, ",}") + 1)
	{
		indexes[count] = strtol(text, &numbers[count], 10);
		if (*numbers[count++]++ != ':')
			return FIT_NONE;
	}

	order = java_map_order(indexes, count, count);
	appendStringInfo(out, "{\"dimensions\":%ld,\"vector\":[", dimensions);
	for (int i = 0; i < count; i++)
	{
		put_text(out, i > 0 ? ",[" : "[");
		put_integer(out, indexes[order[i]]);
		put_char(out, ',');
		if (json_put_float_text(out, numbers[order[i]]) == NULL)
			return FIT_NONE;
		put_char(out, ']');
	}
	put_text(out, "]}");
	return FIT_EXACT;
}

void
setup_sparsevec(Encoder *encoder)
{
	encoder_define_struct(encoder, encode_sparse, SPARSE_FIELDS,
						  "io.debezium.data.SparseDoubleVector", "Sparse double vector");
}
