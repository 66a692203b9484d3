/*
 * Avro files, to and from JSON. Bytes are strings that need not be UTF-8.
 *
 * The library would leave Iceberg's field ids out of a file's schema, and cannot add to its
 * metadata. So the header and the blocks are given to it as values.
 */
#include <avro.h>
#include <errno.h>
#include <unistd.h>

#include "shipper/iceberg/iceberg.h"

#define HEADER_SCHEMA "{\"type\":\"map\",\"values\":\"string\"}"
#define BLOCK_SCHEMA                                                                               \
	"{\"type\":\"record\",\"name\":\"block\",\"fields\":[{\"name\":\"count\",\"type\":\"long\"},{\"name\":\"size\",\"type\":\"long\"}]}"
#define MAGIC "Obj\1"

/* Of the file that is being written. */
static avro_value_iface_t *record_class;
static uint64_t sync_marker[2];

static void
check(int error)
{
	if (error != 0)
		shipper_fail((Failure){0},
					 shipper_format("cannot read or write an Avro file: %s", avro_strerror()));
}

static json_t *to_json(avro_value_t *value);

static json_t *
children_to_json(avro_value_t *value, json_t *into)
{
	size_t count = 0;

	check(avro_value_get_size(value, &count));
	for (size_t i = 0; i < count; i++)
	{
		avro_value_t child;
		const char *name = NULL;

		check(avro_value_get_by_index(value, i, &child, &name));
		if (json_is_array(into))
			json_array_append_new(into, to_json(&child));
		else
			json_object_set_new(into, name, to_json(&child));
	}
	return into;
}

/* What no field that we use has is null. */
static json_t *
to_json(avro_value_t *value)
{
	avro_value_t branch = {0};
	const void *bytes = NULL;
	const char *text = NULL;
	size_t size = 0;
	int32_t small = 0;
	int64_t large = 0;

	switch (avro_value_get_type(value))
	{
		case AVRO_INT32:
			check(avro_value_get_int(value, &small));
			return json_integer(small);
		case AVRO_INT64:
			check(avro_value_get_long(value, &large));
			return json_integer(large);
		case AVRO_STRING:
			check(avro_value_get_string(value, &text, &size));
			return json_string_nocheck(text);
		case AVRO_BYTES:
			check(avro_value_get_bytes(value, &bytes, &size));
			return json_stringn_nocheck(size > 0 ? bytes : "", size);
		case AVRO_UNION:
			check(avro_value_get_current_branch(value, &branch));
			return to_json(&branch);
		case AVRO_ARRAY:
			return children_to_json(value, json_array());
		case AVRO_RECORD:
			return children_to_json(value, json_object());
		default:
			return json_null();
	}
}

/* Returns an array of its records. */
json_t *
avro_read_file(const char *location)
{
	const char *path = store_fetch(location);
	json_t *records = json_make("[]");
	avro_file_reader_t reader;
	avro_value_iface_t *class;
	avro_schema_t schema;
	avro_value_t value;
	int error;

	check(avro_file_reader(path, &reader));
	(void) unlink(path);
	schema = avro_file_reader_get_writer_schema(reader);
	class = avro_generic_class_from_schema(schema);
	check(class ? avro_generic_value_new(class, &value) : EINVAL);
	while ((error = avro_file_reader_read_value(reader, &value)) == 0)
		json_array_append_new(records, to_json(&value));
	check(error == EOF ? 0 : error);
	avro_value_decref(&value);
	avro_value_iface_decref(class);
	avro_schema_decref(schema);
	avro_file_reader_close(reader);
	return records;
}

/* Each union is null, or one other type. */
static void
from_json(avro_value_t *value, json_t *json)
{
	avro_value_t child;
	const char *name = NULL;
	json_t *item;
	size_t count = 0;

	switch (avro_value_get_type(value))
	{
		case AVRO_INT32:
			check(avro_value_set_int(value, (int32_t) json_integer_value(json)));
			break;
		case AVRO_INT64:
			check(avro_value_set_long(value, json_integer_value(json)));
			break;
		case AVRO_STRING:
			check(json_is_string(json) ? avro_value_set_string(value, json_string_value(json))
									   : EINVAL);
			break;
		case AVRO_BYTES:
			check(avro_value_set_bytes(value, (void *) json_string_value(json),
									   json_string_length(json)));
			break;
		case AVRO_UNION:
			check(avro_value_set_branch(value, json && !json_is_null(json), &child));
			from_json(&child, json);
			break;
		case AVRO_ARRAY:
			json_array_foreach (json, count, item)
			{
				check(avro_value_append(value, &child, NULL));
				from_json(&child, item);
			}
			break;
		case AVRO_MAP:
			json_object_foreach (json, name, item)
			{
				check(avro_value_add(value, name, &child, NULL, NULL));
				from_json(&child, item);
			}
			break;
		case AVRO_RECORD:
			check(avro_value_get_size(value, &count));
			for (size_t i = 0; i < count; i++)
			{
				check(avro_value_get_by_index(value, i, &child, &name));
				from_json(&child, member(json, name));
			}
			break;
		default:
			break;
	}
}

static avro_value_iface_t *
class_of(const char *text)
{
	avro_value_iface_t *class;
	avro_schema_t schema;

	check(avro_schema_from_json_length(text, strlen(text), &schema));
	class = avro_generic_class_from_schema(schema);
	check(class ? 0 : EINVAL);
	avro_schema_decref(schema);
	return class;
}

/* With "as_block", what a block begins with comes first. */
static void
encode(Text *out, avro_value_iface_t *class, json_t *json, bool as_block)
{
	static avro_value_iface_t *block_class;
	avro_writer_t writer;
	avro_value_t value;
	size_t size;

	check(avro_generic_value_new(class, &value));
	from_json(&value, json);
	check(avro_value_sizeof(&value, &size));
	if (as_block && block_class == NULL)
		block_class = class_of(BLOCK_SCHEMA);
	if (as_block)
		encode(out, block_class, json_make("{s:i, s:I}", "count", 1, "size", (json_int_t) size),
			   false);
	writer = avro_writer_memory(text_reserve(out, size), (int64_t) size);
	check(avro_value_write(writer, &value));
	out->length += size;
	avro_writer_free(writer);
	avro_value_decref(&value);
}

void
avro_begin_file(Text *out, const char *schema, json_t *metadata)
{
	avro_value_iface_t *header_class = class_of(HEADER_SCHEMA);

	if (record_class)
		avro_value_iface_decref(record_class);
	record_class = class_of(schema);
	sync_marker[0] = random_number();
	sync_marker[1] = random_number();
	set_text(metadata, "avro.schema", schema);
	set_text(metadata, "avro.codec", "null");
	text_put(out, MAGIC, strlen(MAGIC));
	encode(out, header_class, metadata, false);
	text_put(out, sync_marker, sizeof(sync_marker));
	avro_value_iface_decref(header_class);
}

void
avro_add_record(Text *out, json_t *record)
{
	encode(out, record_class, record, true);
	text_put(out, sync_marker, sizeof(sync_marker));
}
