/* Iceberg's documents and Avro's records are all held as Jansson's values. */
#include <stdlib.h>

#include "shipper/iceberg/json.h"

static json_t *pool;

json_t *
scratch_json(json_t *value)
{
	if (pool == NULL)
		pool = json_array();
	if (json_array_append_new(pool, value) != 0)
		shipper_out_of_memory();
	return value;
}

json_t *
json_make(const char *format, ...)
{
	json_error_t error;
	va_list arguments;
	json_t *value;

	va_start(arguments, format);
	value = json_vpack_ex(&error, 0, format, arguments);
	va_end(arguments);
	if (value == NULL)
		shipper_fail((Failure){0},
					 shipper_format("cannot make Iceberg's metadata: %s", error.text));
	return scratch_json(value);
}

json_t *
json_parse(const char *text)
{
	json_t *value = text ? json_loads(text, 0, NULL) : NULL;

	return value ? scratch_json(value) : NULL;
}

const char *
json_text(const json_t *value)
{
	char *dumped = json_dumps(value, JSON_COMPACT);
	const char *text;

	if (dumped == NULL)
		shipper_fail((Failure){0}, "cannot write Iceberg's metadata as JSON");
	text = scratch_format("%s", dumped);
	free(dumped);
	return text;
}

void
forget_scratch(void)
{
	json_array_clear(pool);
	scratch_reset();
}

void
json_keep(json_t **kept, json_t *value)
{
	json_incref(value);
	json_decref(*kept);
	*kept = value;
}

bool
same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}
