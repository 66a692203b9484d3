/* The rows of an outbox table as messages, the way Debezium's EventRouter makes them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "catalog/topic.h"
#include "format/json.h"
#include "format/outbox_route.h"
#include "format/struct.h"
#include "format/types.h"
#include "catalog/utf8.h"

struct OutboxRoute
{
	const Options *options;
	const Shape *shape;
	SourceTable source;
	Field topic;
	Field key;
	Field payload;
	Field id;
};

Problem *
outbox_route_problem(const Shape *shape, const Options *options)
{
	const struct
	{
		const char *option;
		const char *column;
	} needed[] = {
		{"outbox_topic_column", options->outbox_topic_column},
		{"outbox_key_column", options->outbox_key_column},
		{"outbox_payload_column", options->outbox_payload_column},
		{"outbox_id_column", options->outbox_id_column},
	};
	const Column *payload;
	Oid payload_type;

	for (size_t i = 0; i < lengthof(needed); i++)
		if (shape_find_typed_column(shape, needed[i].column) < 0)
			return shape_missing_column(shape, needed[i].column, needed[i].option);

	if (!shape->columns[shape_find_typed_column(shape, options->outbox_topic_column)].not_null)
		return problem_create(
			true,
			psprintf("Column \"%s\" can be null, and such a row would have no topic.",
					 options->outbox_topic_column),
			"Make it NOT NULL.");

	payload = &shape->columns[shape_find_typed_column(shape, options->outbox_payload_column)];
	payload_type = getBaseType(payload->type);
	if (options->outbox_expand_json &&
		(payload->compressed || (payload_type != JSONOID && payload_type != JSONBOID)))
		return problem_create(
			true,
			psprintf("Column \"%s\" is not sent as json or jsonb.", options->outbox_payload_column),
			"Turn the option outbox_expand_json off.");
	return NULL;
}

static Field
field_named(const Shape *shape, const char *name, const Options *options)
{
	return field_create(shape, shape_find_typed_column(shape, name), options, false);
}

/* The table must be free of outbox_route_problem(). */
OutboxRoute *
outbox_route_create(const Shape *shape, const Options *options)
{
	OutboxRoute *route = palloc(sizeof(OutboxRoute));

	*route = (OutboxRoute){
		.options = options,
		.shape = shape,
		.topic = field_named(shape, options->outbox_topic_column, options),
		.key = field_named(shape, options->outbox_key_column, options),
		.payload = field_named(shape, options->outbox_payload_column, options),
		.id = field_named(shape, options->outbox_id_column, options),
	};
	source_table_init(&route->source, options->topic_prefix, shape->schema_name, shape->table_name);
	return route;
}

static char *
utf8_text(const Field *field, const Row *row)
{
	return row->isnull[field->column]
			   ? NULL
			   : utf8_copy(encoder_text(field->encoder, row->values[field->column]));
}

static char *
topic_of(const OutboxRoute *route, const Row *row)
{
	char *name = utf8_text(&route->topic, row);
	char *topic =
		name ? topic_sanitize(psprintf("%s%s", route->options->outbox_topic_prefix, name)) : NULL;

	if (topic == NULL || strlen(topic) > MAX_TOPIC_LENGTH)
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("a row of outbox table %s names no usable topic",
				   shape_qualified_name(route->shape)),
			errdetail("Its column \"%s\" is too long.", route->options->outbox_topic_column),
			errhint(
				"Choose another column with the option outbox_topic_column, or another format."));
	return topic;
}

static MessagePart
write_field(const OutboxRoute *route, const Field *field, const Row *row, Sink *sink)
{
	int start = sink->buffer.len;
	FieldForm form;

	if (row->isnull[field->column] && !route->options->schemas)
		return (MessagePart){.present = false};
	form = field_put_value(&sink->buffer, field, row);
	return sink_finish_with_schema(sink, start,
								   route->options->schemas ? field_schema(field, form) : NULL);
}

/* For inserts and reads. Leaks into the current memory context. */
void
outbox_route_emit(OutboxRoute *route, const Change *change, Source *source, Sink *sink)
{
	const Row *row = change->after;
	char *id = utf8_text(&route->id, row);
	Message message = {.topic = sink_write(sink, topic_of(route, row))};
	char *document;
	int start;

	sink->table = (TableLabel){route->shape->captured_as, route->shape->stored_name};
	source_count(source, &route->source);
	message.key = write_field(route, &route->key, row, sink);
	if (!route->options->outbox_expand_json)
		message.value = write_field(route, &route->payload, row, sink);
	else if ((document = utf8_text(&route->payload, row)) != NULL)
		message.value = (MessagePart){.present = true, .body = sink_write(sink, document)};

	start = sink->buffer.len;
	put_event_id_header(&sink->buffer, source->transaction->commit_lsn, change->ordinal,
						PART_FIRST);
	if (id)
		put_header(&sink->buffer, "id", id);
	if (route->payload.compressed)
		put_header(&sink->buffer, COMPRESSED_HEADER, psprintf("[%s]", route->payload.name));
	message.headers = sink_span_from(sink, start);
	sink_emit(sink, &message);
}
