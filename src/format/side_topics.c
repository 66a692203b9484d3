/* The messages that belong to no table: boundaries, logical messages, heartbeats, dead letters. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "catalog/topic.h"
#include "format/encoder.h"
#include "format/java_map.h"
#include "format/json.h"
#include "format/side_topics.h"
#include "catalog/utf8.h"

#define STRUCT_OF(fields, optional, name)                                                          \
	"\"type\":\"struct\",\"fields\":[" fields "],\"optional\":" #optional ",\"name\":\"" name      \
	"\",\"version\":1"
#define COMMON "io.debezium.connector.common."
#define POSTGRES "io.debezium.connector.postgresql."

/* clang-format off */
static const char transaction_key_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "id"), false, COMMON "TransactionMetadataKey");
static const char transaction_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "status") ","
			  SCHEMA_FIELD("string", false, "id") ","
			  SCHEMA_FIELD("int64", true, "event_count") ","
			  "{\"type\":\"array\",\"items\":{"
				  STRUCT_OF(SCHEMA_FIELD("string", false, "data_collection") ","
							SCHEMA_FIELD("int64", false, "event_count"), true, "event.collection")
			  "},\"optional\":true,\"field\":\"data_collections\"},"
			  SCHEMA_FIELD("int64", false, "ts_ms"), false, COMMON "TransactionMetadataValue");

static const char message_key_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", true, "prefix"), false, POSTGRES "MessageKey");

/* Takes the fields "source" and "transaction", and the schema of the content. */
#define MESSAGE_SCHEMA \
	STRUCT_OF(SCHEMA_FIELD("string", false, "op") "," \
			  SCHEMA_FIELD("int64", true, "ts_ms") ",%s,{" \
				  STRUCT_OF(SCHEMA_FIELD("string", true, "prefix") ",{%s,\"field\":\"content\"}", \
							false, POSTGRES "Message") \
			  ",\"field\":\"message\"}", false, POSTGRES "MessageValue")

static const char heartbeat_key_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "serverName"), false, COMMON "ServerNameKey");
static const char heartbeat_schema[] =
	STRUCT_OF(SCHEMA_FIELD("int64", false, "ts_ms"), false, COMMON "Heartbeat");

#define TABLE_FIELDS SCHEMA_FIELD("string", false, "schema") "," SCHEMA_FIELD("string", false, "table")
static const char backfill_key_schema[] = STRUCT_OF(TABLE_FIELDS, false, "cdc_decoder.BackfillKey");
static const char backfill_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "status") ","
			  SCHEMA_FIELD("int64", false, "id") ","
			  TABLE_FIELDS ","
			  "{\"type\":\"array\",\"items\":{\"type\":\"string\",\"optional\":false},"
				  "\"optional\":false,\"field\":\"topics\"},"
			  SCHEMA_FIELD("string", false, "stale_before") ","
			  SCHEMA_FIELD("int64", false, "rows") ","
			  SCHEMA_FIELD("int64", false, "ts_ms"), false, "cdc_decoder.Backfill");
static const char dead_letter_key_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "id"), false, "cdc_decoder.DeadLetterKey");
static const char dead_letter_schema[] =
	STRUCT_OF(SCHEMA_FIELD("string", false, "id") ","
			  SCHEMA_FIELD("string", true, "table") ","
			  SCHEMA_FIELD("string", true, "topic") ","
			  SCHEMA_FIELD("string", true, "key") ","
			  SCHEMA_FIELD("int64", false, "size") ","
			  SCHEMA_FIELD("string", false, "reason"), false, "cdc_decoder.DeadLetter");
/* clang-format on */

static Message
begin_message_as(const char *topic, const char *event, Sink *sink)
{
	Message message = {.topic = sink_write(sink, topic_sanitize(utf8_copy(topic)))};
	int start = sink->buffer.len;

	sink->table = (TableLabel){0};
	put_header(&sink->buffer, EVENT_ID_HEADER, event);
	message.headers = sink_span_from(sink, start);
	return message;
}

static Message
begin_message(const char *topic, XLogRecPtr commit_lsn, uint64 ordinal, EventPart part, Sink *sink)
{
	char event[EVENT_ID_LENGTH + 1];

	write_event_id(event, commit_lsn, ordinal, part);
	return begin_message_as(topic, event, sink);
}

static MessagePart
write_part(const Options *options, const char *schema, const char *payload, Sink *sink)
{
	return sink_finish_with_schema(sink, (int) sink_write(sink, payload).offset,
								   options->schemas ? schema : NULL);
}

static long long
unix_millis(TimestampTz time)
{
	return unix_micros(time) / 1000;
}

static void
emit_boundary(const Options *options, const Source *source, XLogRecPtr lsn, uint64 ordinal,
			  const char *status, const char *counts, Sink *sink)
{
	const Transaction *transaction = source->transaction;
	Message message = begin_message(psprintf("%s.transaction", options->topic_prefix),
									transaction->commit_lsn, ordinal, PART_FIRST, sink);
	StringInfo id = makeStringInfo();

	source_put_transaction_id(id, source, lsn);
	message.key = write_part(options, transaction_key_schema, psprintf("{%s}", put_end(id)), sink);
	message.value = write_part(options, transaction_schema,
							   psprintf("{\"status\":\"%s\",%s,%s,\"ts_ms\":%lld}", status,
										id->data, counts, unix_millis(transaction->commit_time)),
							   sink);
	sink_emit(sink, &message);
}

void
emit_transaction_begin(const Options *options, const Source *source, XLogRecPtr lsn, Sink *sink)
{
	emit_boundary(options, source, lsn, 0, "BEGIN",
				  "\"event_count\":null,\"data_collections\":null", sink);
}

void
emit_transaction_end(const Options *options, const Source *source, XLogRecPtr lsn, uint64 ordinal,
					 Sink *sink)
{
	int count = list_length(source->collections);
	uint32 *hashes = palloc(count * sizeof(uint32));
	StringInfo counts = makeStringInfo();
	int *order;

	for (int i = 0; i < count; i++)
		hashes[i] = java_string_hash(((Collection *) list_nth(source->collections, i))->name);
	order = java_map_order(hashes, count, JAVA_DEFAULT_CAPACITY);

	appendStringInfo(counts, "\"event_count\":%lld,\"data_collections\":[",
					 (long long) source->events);
	for (int i = 0; i < count; i++)
	{
		const Collection *collection = list_nth(source->collections, order[i]);

		put_text(counts, i > 0 ? ",{\"data_collection\":" : "{\"data_collection\":");
		json_put_utf8(counts, collection->name, (int) strlen(collection->name));
		appendStringInfo(counts, ",\"event_count\":%lld}", (long long) collection->events);
	}
	put_char(counts, ']');
	emit_boundary(options, source, lsn, ordinal, "END", put_end(counts), sink);
}

/* Needs a transaction, to look up how bytes are encoded. */
void
emit_logical_message(const Options *options, Source *source, const LogicalMessage *logical,
					 Sink *sink)
{
	Message message =
		begin_message(psprintf("%s.message", options->topic_prefix),
					  source->transaction->commit_lsn, logical->ordinal, PART_FIRST, sink);
	Encoder *bytes = encoder_create(BYTEAOID, -1, options, false);
	char *prefix = json_quote(logical->prefix);
	StringInfo out = &sink->buffer;
	SourceTable no_table;
	int start;

	source_table_init(&no_table, options->topic_prefix, "", "");
	no_table.collection_name = "LOGICAL_DECODING_MESSAGE";
	source_count(source, &no_table);
	message.key =
		write_part(options, message_key_schema, psprintf("{\"prefix\":%s}", prefix), sink);

	start = out->len;
	appendStringInfo(out, "{\"op\":\"m\",\"ts_ms\":%lld,", unix_millis(GetCurrentTimestamp()));
	source_put(out, source, &no_table, logical->lsn);
	appendStringInfo(out, ",\"message\":{\"prefix\":%s,\"content\":", prefix);
	bytes->encode(out,
				  PointerGetDatum(cstring_to_text_with_len(logical->content, (int) logical->size)),
				  bytes);
	put_text(out, "}}");
	message.value =
		sink_finish_with_schema(sink, start,
								options->schemas ? psprintf(MESSAGE_SCHEMA, source_schema_fields,
															encoder_schema(bytes, true))
												 : NULL);
	sink_emit(sink, &message);
}

void
emit_backfill_marker(const Options *options, const Source *source, uint64 ordinal,
					 const BackfillMarker *marker, Sink *sink)
{
	Message message = begin_message(psprintf("%s.backfill", options->topic_prefix),
									source->transaction->commit_lsn, ordinal, PART_FIRST, sink);
	char *table = psprintf("\"schema\":%s,\"table\":%s", json_quote(marker->schema_name),
						   json_quote(marker->table_name));
	StringInfo value = makeStringInfo();
	char stale_before[EVENT_ID_LENGTH + 1];
	ListCell *cell;

	write_event_id(stale_before, marker->stale_before, 0, PART_FIRST);
	appendStringInfo(value, "{\"status\":\"%s\",\"id\":%lld,%s,\"topics\":[",
					 marker->is_end ? "END" : "BEGIN", (long long) marker->id, table);
	foreach (cell, marker->topics)
		appendStringInfo(value, "%s\"%s\"", foreach_current_index(cell) > 0 ? "," : "",
						 (char *) lfirst(cell));
	appendStringInfo(value, "],\"stale_before\":\"%s\",\"rows\":%lld,\"ts_ms\":%lld}", stale_before,
					 (long long) marker->rows, unix_millis(source->transaction->commit_time));
	message.key = write_part(options, backfill_key_schema, psprintf("{%s}", table), sink);
	message.value = write_part(options, backfill_schema, value->data, sink);
	sink_emit(sink, &message);
}

static void
put_member(StringInfo out, const char *name, const char *utf8)
{
	appendStringInfo(out, ",\"%s\":", name);
	if (utf8)
		json_put_utf8(out, utf8, (int) strlen(utf8));
	else
		put_text(out, "null");
}

void
emit_dead_letter(const Options *options, const DeadLetter *letter, Sink *sink)
{
	Message message =
		begin_message_as(psprintf("%s.dead_letter", options->topic_prefix), letter->event, sink);
	char *id = psprintf("{\"id\":\"%s\"", letter->event);
	StringInfo value = makeStringInfo();

	put_text(value, id);
	put_member(value, "table", letter->table.name ? utf8_copy(letter->table.name) : NULL);
	put_member(value, "topic", letter->topic);
	put_member(value, "key", letter->key);
	appendStringInfo(value, ",\"size\":%lld", (long long) letter->size);
	put_member(value, "reason", utf8_copy(letter->reason));
	put_char(value, '}');
	message.key = write_part(options, dead_letter_key_schema, psprintf("%s}", id), sink);
	message.value = write_part(options, dead_letter_schema, put_end(value), sink);
	sink_emit(sink, &message);
}

/* A heartbeat is never replayed, so the time makes its id unique. */
void
emit_heartbeat(const Options *options, XLogRecPtr position, Sink *sink)
{
	long long now = unix_millis(GetCurrentTimestamp());
	Message message = begin_message(psprintf("__debezium-heartbeat.%s", options->topic_prefix),
									position, now, PART_HEARTBEAT, sink);

	message.routing = ROUTE_TO_FIRST;
	message.key = write_part(options, heartbeat_key_schema,
							 psprintf("{\"serverName\":\"%s\"}", options->topic_prefix), sink);
	message.value = write_part(options, heartbeat_schema, psprintf("{\"ts_ms\":%lld}", now), sink);
	sink_emit(sink, &message);
}
