/* Turns one table's changes into Debezium's messages: envelopes, or the rows alone. */
#include "postgres.h"

#include "format/envelope.h"
#include "format/json.h"
#include "format/struct.h"

/* For a topic that refuses a message without a key. */
#define TRUNCATE_KEY "{\"__truncate\":true}"
#define TRUNCATE_KEY_WITH_SCHEMA                                                                   \
	"{\"schema\":{\"type\":\"struct\",\"fields\":[{\"type\":\"boolean\",\"optional\":false,"       \
	"\"field\":\"__truncate\"}],\"optional\":false,\"name\":\"cdc_decoder.TruncateKey\"},"         \
	"\"payload\":" TRUNCATE_KEY "}"

/* clang-format off */
#define LAST_FIELDS \
	SCHEMA_FIELD("string", false, "op") "," \
	SCHEMA_FIELD("int64", true, "ts_ms") "," \
	SCHEMA_FIELD("int64", true, "ts_us") "," \
	SCHEMA_FIELD("int64", true, "ts_ns")
/* clang-format on */

typedef struct Envelope
{
	Writer writer;
	bool schemas;
	bool flat;
	bool tombstones;
	bool append_only;
	Routing routing;
	char *compressed_columns; /* a JSON array, or NULL */
	SharedText topic;
	SourceTable source;
	TableLabel label;
	Struct *row;
	Struct *key; /* NULL without a key */

	/* All that precedes the payload, for messages whose values take the expected forms. */
	SharedText key_prefix;
	SharedText value_prefix;
	SharedText
		delete_prefix; /* when "before" holds only the replica identity, or there is no flat row */

	Forms key_forms;
	Forms before_forms;
	Forms after_forms;
} Envelope;

static void
put_key_prefix(StringInfo out, const Envelope *envelope, const Forms *forms)
{
	put_text(out, "{\"schema\":");
	struct_put_schema(out, envelope->key, forms, false, NULL);
	put_text(out, ",\"payload\":");
}

/* "nullable" is for the flat value of a delete. */
static void
put_value_prefix(StringInfo out, const Envelope *envelope, const Forms *before, const Forms *after,
				 bool nullable)
{
	put_text(out, "{\"schema\":");
	if (envelope->flat)
		struct_put_schema(out, envelope->row, after, nullable, NULL);
	else
	{
		put_text(out, "{\"type\":\"struct\",\"fields\":[");
		struct_put_schema(out, envelope->row, before, true, "before");
		put_char(out, ',');
		struct_put_schema(out, envelope->row, after, true, "after");
		appendStringInfo(out, ",%s,%s],\"optional\":false,\"name\":\"%s.Envelope\",\"version\":2}",
						 source_schema_fields, LAST_FIELDS, envelope->topic.text.data);
	}
	put_text(out, ",\"payload\":");
}

/* A JSON array of the names of these columns. */
static char *
list_columns(const Struct *layout, const Bitmapset *columns)
{
	StringInfo names = makeStringInfo();

	for (int i = bms_next_member(columns, -1); i >= 0; i = bms_next_member(columns, i))
		appendStringInfo(names, "%c%s", names->len == 0 ? '[' : ',', layout->fields[i].name);
	appendStringInfoChar(names, ']');
	return names->data;
}

/* The parts are filled in where they lie: a copy would have to wait for these stores. */
static void
write_key(Envelope *envelope, const Row *row, Sink *sink, MessagePart *key)
{
	int start = sink->buffer.len;

	struct_put_values(&sink->buffer, envelope->key, row, &envelope->key_forms);
	sink_finish_part(sink, start, envelope->schemas, key);
	if (!envelope->schemas)
		return;

	if (envelope->key_forms.unusual)
	{
		start = sink->buffer.len;
		put_key_prefix(&sink->buffer, envelope, &envelope->key_forms);
		key->prefix = sink_span_from(sink, start);
	}
	else
		key->prefix = sink_place(sink, &envelope->key_prefix);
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

static void
write_value(Envelope *envelope, const Change *change, Source *source, Sink *sink,
			MessagePart *value)
{
	StringInfo out = &sink->buffer;
	int start = out->len;
	const Forms *before = NULL;
	const Forms *after;

	if (envelope->flat && change->after == NULL && envelope->tombstones)
		return;
	if (envelope->flat)
		after = put_image(out, envelope, change->after, &envelope->after_forms);
	else
	{
		put_text(out, "{\"before\":");
		before = put_image(out, envelope, change->before, &envelope->before_forms);
		put_text(out, ",\"after\":");
		after = put_image(out, envelope, change->after, &envelope->after_forms);
		put_char(out, ',');
		source_put(out, source, &envelope->source, change->lsn);
		put_text(out, ",\"op\":\"");
		put_char(out, (char) change->op);
		put_text(out, "\",");
		source_put_clock(out, source);
		put_char(out, '}');
	}
	sink_finish_part(sink, start, envelope->schemas, value);
	if (!envelope->schemas)
		return;

	if ((before && before->unusual) || (after && after->unusual))
	{
		start = out->len;
		put_value_prefix(out, envelope, before, after, false);
		value->prefix = sink_span_from(sink, start);
	}
	else if (envelope->flat ? after == NULL : before && change->before->identity_only)
		sink_place_prefix(sink, &envelope->delete_prefix, value);
	else
		sink_place_prefix(sink, &envelope->value_prefix, value);
}

/* Follows write_value(), whose forms it reads. */
static void
put_exact_header(StringInfo out, const Envelope *envelope, const Change *change)
{
	bool before = change->before && envelope->before_forms.inexact;
	bool after = change->after && envelope->after_forms.inexact;

	if (!before && !after)
		return;
	put_header_name(out, "__cdc.exact");
	if (before)
	{
		put_text(out, "{\"before\":");
		struct_put_exact(out, envelope->row, change->before, &envelope->before_forms);
	}
	if (after)
	{
		put_text(out, before ? ",\"after\":" : "{\"after\":");
		struct_put_exact(out, envelope->row, change->after, &envelope->after_forms);
	}
	put_char(out, '}');
	put_header_end(out);
}

static Span
write_headers(Envelope *envelope, const Change *change, EventPart part, Source *source, Sink *sink)
{
	StringInfo out = &sink->buffer;
	int start = out->len;

	put_event_id_header(out, source->transaction->commit_lsn, change->ordinal, part);
	if (change->rekeyed)
	{
		put_header_name(out,
						change->part == PART_NEW_KEY ? "__debezium.oldkey" : "__debezium.newkey");
		struct_put_values(out, envelope->key, change->rekeyed, &envelope->key_forms);
		put_header_end(out);
	}
	if (change->after && change->after->unavailable)
		put_header(out, "__cdc.unavailable",
				   list_columns(envelope->row, change->after->unavailable));
	if (envelope->compressed_columns && part != PART_TOMBSTONE && change->op != OP_TRUNCATE)
		put_header(out, COMPRESSED_HEADER, envelope->compressed_columns);
	if (part != PART_TOMBSTONE)
		put_exact_header(out, envelope, change);
	if (envelope->flat && change->op == OP_TRUNCATE)
		put_header(out, "__cdc.truncate", "true");
	return sink_span_from(sink, start);
}

static void
emit(Writer *writer, const Change *change, Source *source, Sink *sink)
{
	Envelope *envelope = (Envelope *) writer;
	const Row *keyed = change->after ? change->after : change->before;
	Message message = {.topic = sink_place(sink, &envelope->topic),
					   .routing = envelope->routing,
					   .append_only = envelope->append_only};

	sink->table = envelope->label;
	source_count(source, &envelope->source);
	if (change->op == OP_TRUNCATE)
	{
		message.routing = ROUTE_TO_ALL;
		message.key.body =
			sink_write(sink, envelope->schemas ? TRUNCATE_KEY_WITH_SCHEMA : TRUNCATE_KEY);
	}
	else if (envelope->key && keyed)
		write_key(envelope, keyed, sink, &message.key);
	write_value(envelope, change, source, sink, &message.value);
	message.headers = write_headers(envelope, change, change->part, source, sink);
	sink_emit(sink, &message);

	/* A flat delete is a tombstone already. */
	if (change->op == OP_DELETE && envelope->tombstones && !envelope->flat)
	{
		message.value = (MessagePart){.present = false};
		message.headers = write_headers(envelope, change, PART_TOMBSTONE, source, sink);
		sink_emit(sink, &message);
	}
}

static void
encode(Writer *writer, const Row *row, StringInfo bytes, EncodedValue *values)
{
	struct_encode(bytes, ((Envelope *) writer)->row, row, values);
	if (writer->nkeys > 0)
		struct_encode(bytes, ((Envelope *) writer)->key, row, values);
}

/* Allocates in the current memory context. */
Writer *
envelope_create(const Shape *shape, const Options *options, const char *topic)
{
	Envelope *envelope = palloc0(sizeof(Envelope));
	bool order_matters = shape->append_only || (~options->skip & (SKIP_UPDATE | SKIP_DELETE)) != 0;
	Bitmapset *compressed = NULL;

	envelope->label = (TableLabel){shape->captured_as, shape->stored_name};
	envelope->schemas = options->schemas;
	envelope->flat = options->format == FORMAT_FLAT;
	envelope->tombstones = options->tombstones;
	envelope->append_only = shape->append_only;
	envelope->routing = shape->nkeys == 0 && order_matters ? ROUTE_TO_FIRST : ROUTE_BY_KEY;
	initStringInfo(&envelope->topic.text);
	appendStringInfoString(&envelope->topic.text, topic);
	source_table_init(&envelope->source, options->topic_prefix, shape->schema_name,
					  shape->table_name);

	envelope->row = struct_for_row(shape, options, psprintf("%s.Value", topic));
	envelope->key = struct_for_key(shape, options, psprintf("%s.Key", topic));
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].compressed)
			compressed = bms_add_member(compressed, i);
	envelope->compressed_columns = compressed ? list_columns(envelope->row, compressed) : NULL;

	envelope->writer = (Writer){shape->ncolumns + shape->nkeys,		encode, topic, shape->nkeys,
								palloc(shape->nkeys * sizeof(int)), emit,	NULL};
	for (int k = 0; k < shape->nkeys; k++)
		envelope->writer.key_slots[k] = envelope->key->fields[k].slot;

	envelope->before_forms = forms_create(envelope->row, true);
	envelope->after_forms = forms_create(envelope->row, false);
	if (envelope->key)
		envelope->key_forms = forms_create(envelope->key, false);

	if (envelope->schemas)
	{
		initStringInfo(&envelope->key_prefix.text);
		initStringInfo(&envelope->value_prefix.text);
		initStringInfo(&envelope->delete_prefix.text);
		if (envelope->key)
			put_key_prefix(&envelope->key_prefix.text, envelope, NULL);
		put_value_prefix(&envelope->value_prefix.text, envelope, NULL, NULL, false);
		put_value_prefix(&envelope->delete_prefix.text, envelope, &envelope->before_forms, NULL,
						 true);
	}
	return &envelope->writer;
}

/* The columns for which a consumer could not tell a placeholder from a value. */
Bitmapset *
envelope_lacks_placeholders(const Writer *writer)
{
	const Envelope *envelope = (const Envelope *) writer;
	Bitmapset *columns = NULL;

	for (int i = 0; i < envelope->row->nfields; i++)
		if (!envelope->row->fields[i].encoder->placeholder_is_honest)
			columns = bms_add_member(columns, envelope->row->fields[i].column);
	return columns;
}
