/* Turns one table's changes into Debezium's messages. */
#include "postgres.h"

#include "format/envelope.h"
#include "format/json.h"
#include "format/struct.h"

/* The last part of an event id. A change of key makes all three messages. */
#define PART_FIRST 0
#define PART_TOMBSTONE 1
#define PART_NEW_KEY 2

/* For a topic that refuses a message without a key. */
#define TRUNCATE_KEY "{\"__truncate\":true}"
#define TRUNCATE_KEY_WITH_SCHEMA                                                                   \
	"{\"schema\":{\"type\":\"struct\",\"fields\":[{\"type\":\"boolean\",\"optional\":false,"       \
	"\"field\":\"__truncate\"}],\"optional\":false,\"name\":\"cdc_decoder.TruncateKey\"},"         \
	"\"payload\":" TRUNCATE_KEY "}"

struct Envelope
{
	bool schemas;
	Routing routing;
	SharedText topic;
	SourceTable source;
	Struct *row;
	Struct *key; /* NULL without a key */

	/* All that precedes the payload, for messages whose values take the expected forms. */
	SharedText key_prefix;
	SharedText value_prefix;
	SharedText identity_value_prefix; /* when "before" holds only the replica identity */

	Forms key_forms;
	Forms before_forms;
	Forms after_forms;
};

static void
put_key_prefix(StringInfo out, const Envelope *envelope, const Forms *forms)
{
	put_text(out, "{\"schema\":");
	struct_put_schema(out, envelope->key, forms, NULL);
	put_text(out, ",\"payload\":");
}

static void
put_value_prefix(StringInfo out, const Envelope *envelope, const Forms *before, const Forms *after)
{
	put_text(out, "{\"schema\":{\"type\":\"struct\",\"fields\":[");
	struct_put_schema(out, envelope->row, before, "before");
	put_char(out, ',');
	struct_put_schema(out, envelope->row, after, "after");
	appendStringInfo(out,
					 ",%s],\"optional\":false,\"name\":\"%s.Envelope\",\"version\":2},\"payload\":",
					 source_schema_fields, envelope->topic.text.data);
}

/* Allocates in the current memory context. */
Envelope *
envelope_create(const Shape *shape, const Options *options, const char *topic)
{
	Envelope *envelope = palloc0(sizeof(Envelope));
	bool order_matters = (~options->skip & (SKIP_UPDATE | SKIP_DELETE)) != 0;

	envelope->schemas = options->schemas;
	envelope->routing = shape->nkeys == 0 && order_matters ? ROUTE_TO_FIRST : ROUTE_BY_KEY;
	initStringInfo(&envelope->topic.text);
	appendStringInfoString(&envelope->topic.text, topic);
	source_table_init(&envelope->source, options->topic_prefix, shape->schema_name,
					  shape->table_name);

	envelope->row = struct_for_row(shape, options, psprintf("%s.Value", topic));
	envelope->key = struct_for_key(shape, envelope->row, psprintf("%s.Key", topic));
	envelope->before_forms = forms_create(envelope->row, true);
	envelope->after_forms = forms_create(envelope->row, false);
	if (envelope->key)
		envelope->key_forms = forms_create(envelope->key, false);

	if (envelope->schemas)
	{
		initStringInfo(&envelope->key_prefix.text);
		initStringInfo(&envelope->value_prefix.text);
		initStringInfo(&envelope->identity_value_prefix.text);
		if (envelope->key)
			put_key_prefix(&envelope->key_prefix.text, envelope, NULL);
		put_value_prefix(&envelope->value_prefix.text, envelope, NULL, NULL);
		put_value_prefix(&envelope->identity_value_prefix.text, envelope, &envelope->before_forms,
						 NULL);
	}
	return envelope;
}

static MessagePart
finish_body(const Envelope *envelope, Sink *sink, int start)
{
	if (envelope->schemas)
		put_char(&sink->buffer, '}');
	return (MessagePart){.present = true, .body = sink_span_from(sink, start)};
}

static MessagePart
write_key(Envelope *envelope, const Row *row, Sink *sink)
{
	int start = sink->buffer.len;
	MessagePart key;

	struct_put_values(&sink->buffer, envelope->key, row, &envelope->key_forms);
	key = finish_body(envelope, sink, start);
	if (!envelope->schemas)
		return key;

	if (envelope->key_forms.unusual)
	{
		start = sink->buffer.len;
		put_key_prefix(&sink->buffer, envelope, &envelope->key_forms);
		key.prefix = sink_span_from(sink, start);
	}
	else
		key.prefix = sink_place(sink, &envelope->key_prefix);
	return key;
}

static MessagePart
write_truncate_key(const Envelope *envelope, Sink *sink)
{
	int start = sink->buffer.len;

	put_text(&sink->buffer, envelope->schemas ? TRUNCATE_KEY_WITH_SCHEMA : TRUNCATE_KEY);
	return (MessagePart){.present = false, .body = sink_span_from(sink, start)};
}

/* Returns the forms that the values took, or NULL if there is no row. */
static const Forms *
put_image(StringInfo out, const Envelope *envelope, const Row *row, Forms *forms)
{
	if (row == NULL)
	{
		put_text(out, "null");
		return NULL;
	}
	struct_put_values(out, envelope->row, row, forms);
	return forms;
}

static MessagePart
write_value(Envelope *envelope, const Change *change, Source *source, Sink *sink)
{
	StringInfo out = &sink->buffer;
	int start = out->len;
	const Forms *before;
	const Forms *after;
	MessagePart value;

	put_text(out, "{\"before\":");
	before = put_image(out, envelope, change->before, &envelope->before_forms);
	put_text(out, ",\"after\":");
	after = put_image(out, envelope, change->after, &envelope->after_forms);
	put_char(out, ',');
	source_put(out, source, &envelope->source, change);
	put_char(out, '}');
	value = finish_body(envelope, sink, start);
	if (!envelope->schemas)
		return value;

	if ((before && before->unusual) || (after && after->unusual))
	{
		start = out->len;
		put_value_prefix(out, envelope, before, after);
		value.prefix = sink_span_from(sink, start);
	}
	else if (change->before && change->before->identity_only)
		value.prefix = sink_place(sink, &envelope->identity_value_prefix);
	else
		value.prefix = sink_place(sink, &envelope->value_prefix);
	return value;
}

static inline void
put_header_name(StringInfo out, const char *name)
{
	put_bytes(out, name, (int) strlen(name) + 1);
}

static void
put_unavailable_header(StringInfo out, const Struct *layout, const Row *row)
{
	char separator = '[';

	put_header_name(out, "__cdc.unavailable");
	for (int i = 0; i < layout->nfields; i++)
	{
		if (!bms_is_member(layout->fields[i].column, row->unavailable))
			continue;
		put_char(out, separator);
		put_text(out, layout->fields[i].name);
		separator = ',';
	}
	put_bytes(out, "]", 2);
}

static Span
write_headers(Envelope *envelope, const Change *change, int part, Source *source, Sink *sink)
{
	StringInfo out = &sink->buffer;
	int start = out->len;

	put_header_name(out, EVENT_ID_HEADER);
	source_put_event_id(out, source, change, part);
	put_char(out, '\0');

	if (change->rekeyed)
	{
		put_header_name(out, change->op == OP_DELETE ? "__debezium.newkey" : "__debezium.oldkey");
		struct_put_values(out, envelope->key, change->rekeyed, &envelope->key_forms);
		put_char(out, '\0');
	}
	if (change->after && change->after->unavailable)
		put_unavailable_header(out, envelope->row, change->after);
	return sink_span_from(sink, start);
}

/* Leaks into the current memory context. */
void
envelope_emit(Envelope *envelope, const Change *change, Source *source, Sink *sink)
{
	const Row *keyed = change->after ? change->after : change->before;
	int part = change->rekeyed && change->op == OP_INSERT ? PART_NEW_KEY : PART_FIRST;
	Message message = {.topic = sink_place(sink, &envelope->topic), .routing = envelope->routing};

	if (change->op == OP_TRUNCATE)
	{
		message.routing = ROUTE_TO_ALL;
		message.key = write_truncate_key(envelope, sink);
	}
	else if (envelope->key && keyed)
		message.key = write_key(envelope, keyed, sink);
	message.value = write_value(envelope, change, source, sink);
	message.headers = write_headers(envelope, change, part, source, sink);
	sink->emit(sink, &message);

	if (change->op == OP_DELETE)
	{
		message.value = (MessagePart){.present = false};
		message.headers = write_headers(envelope, change, PART_TOMBSTONE, source, sink);
		sink->emit(sink, &message);
	}
}
