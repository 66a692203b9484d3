/*
 * The table of options. It drives validation, cdc.options, the plugin's options and the
 * shipper's settings; a test holds docs/options.md to it.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "catalog/options.h"
#include "catalog/topic.h"

#define FIELD(name) .offset = offsetof(Options, name)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define RANGE(low, high) .min = (low), .max = (high)
#define SHIPPER_OPTION .scope = ON_PIPELINE, .offset = FOR_SHIPPER

#define MESSAGE_SCOPE (ON_PIPELINE | ON_PLUGIN)
#define TABLE_SCOPE (ON_PIPELINE | ON_TABLE | ON_PLUGIN)

/* Choices stand in the order of their enum or bits in options.h. */
const OptionSpec option_specs[] = {
	{"schemas", OPTION_BOOL, TABLE_SCOPE, FIELD(schemas), .default_value = "on",
	 .description = "Embed the schema in each key and value."},
	{"format", OPTION_ENUM, TABLE_SCOPE, FIELD(format), .default_value = "debezium",
	 CHOICES("debezium", "flat", "outbox"),
	 .description = "Send Debezium's envelope, the row alone, or what an outbox row describes."},
	{"skip", OPTION_SET, TABLE_SCOPE, FIELD(skip), .default_value = "none",
	 CHOICES("insert", "update", "delete", "truncate", "unidentified"),
	 .description = "Operations that are not sent."},
	{"tombstones", OPTION_BOOL, TABLE_SCOPE, FIELD(tombstones), .default_value = "on",
	 .description = "Follow each delete with a null value for its key."},
	{"key_columns", OPTION_NAMES, TABLE_SCOPE, FIELD(key_columns),
	 .description = "The columns of the message key. By default, the primary key's."},
	{"toast", OPTION_ENUM, TABLE_SCOPE, FIELD(toast), .default_value = "placeholder",
	 CHOICES("placeholder", "fill"),
	 .description = "What stands for a large string that an update leaves alone."},
	{"topic_per_partition", OPTION_BOOL, TABLE_SCOPE, FIELD(topic_per_partition),
	 .default_value = "off",
	 .description = "Give each partition of a partitioned table a topic of its own."},

	{"decimal_handling", OPTION_ENUM, TABLE_SCOPE, FIELD(decimal_handling),
	 .default_value = "precise", CHOICES("precise", "double", "string"),
	 .description = "How numeric and money are sent."},
	{"time_precision", OPTION_ENUM, TABLE_SCOPE, FIELD(time_precision), .default_value = "adaptive",
	 CHOICES("adaptive", "adaptive_time_microseconds", "microseconds", "nanoseconds", "connect",
			 "isostring"),
	 .description = "How date, time and timestamp are sent."},
	{"binary_handling", OPTION_ENUM, TABLE_SCOPE, FIELD(binary_handling), .default_value = "bytes",
	 CHOICES("bytes", "base64", "base64-url-safe", "hex"), .description = "How bytea is sent."},
	{"hstore_handling", OPTION_ENUM, TABLE_SCOPE, FIELD(hstore_handling), .default_value = "json",
	 CHOICES("json", "map"), .description = "How hstore is sent."},
	{"interval_handling", OPTION_ENUM, TABLE_SCOPE, FIELD(interval_handling),
	 .default_value = "numeric", CHOICES("numeric", "string"),
	 .description = "How interval is sent."},
	{"money_fraction_digits", OPTION_INTEGER, TABLE_SCOPE, FIELD(money_fraction_digits),
	 .default_value = "2", RANGE(0, 10),
	 .description = "Digits after the point in the currency of money columns."},

	{"outbox_topic_prefix", OPTION_STRING, TABLE_SCOPE, FIELD(outbox_topic_prefix),
	 .default_value = "outbox.event.", .check = topic_check_name,
	 .description = "What precedes the value of the topic column."},
	{"outbox_topic_column", OPTION_STRING, TABLE_SCOPE, FIELD(outbox_topic_column),
	 .default_value = "aggregatetype", .description = "The outbox column that names the topic."},
	{"outbox_key_column", OPTION_STRING, TABLE_SCOPE, FIELD(outbox_key_column),
	 .default_value = "aggregateid", .description = "The outbox column that is the key."},
	{"outbox_payload_column", OPTION_STRING, TABLE_SCOPE, FIELD(outbox_payload_column),
	 .default_value = "payload", .description = "The outbox column that is the value."},
	{"outbox_id_column", OPTION_STRING, TABLE_SCOPE, FIELD(outbox_id_column), .default_value = "id",
	 .description = "The outbox column that goes into the header \"id\"."},
	{"outbox_expand_json", OPTION_BOOL, TABLE_SCOPE, FIELD(outbox_expand_json),
	 .default_value = "off",
	 .description = "Send a JSON payload as the document itself, with no schema."},

	{"topic_prefix", OPTION_STRING, MESSAGE_SCOPE, FIELD(topic_prefix), .check = topic_check_name,
	 .description = "First part of each topic name. By default, the pipeline's name."},
	{"transaction_metadata", OPTION_BOOL, MESSAGE_SCOPE, FIELD(transaction_metadata),
	 .default_value = "off",
	 .description = "Send each transaction's begin and end, and number its events."},
	{"logical_messages", OPTION_BOOL, MESSAGE_SCOPE, FIELD(logical_messages), .default_value = "on",
	 .description = "Send what pg_logical_emit_message() writes."},
	{"heartbeat_interval", OPTION_INTEGER, ON_PIPELINE, FIELD(heartbeat_interval),
	 .default_value = "0", RANGE(0, INT_MAX), .unit = GUC_UNIT_MS,
	 .description = "Time between heartbeats. Zero sends none."},
	{"queue_size", OPTION_INTEGER, ON_PIPELINE, FIELD(queue_size), .default_value = "16MB",
	 RANGE(64 * 1024, 1024 * 1024 * 1024), .unit = GUC_UNIT_BYTE,
	 .description = "How much may await acknowledgement before decoding waits."},
	{"topic_partitions", OPTION_INTEGER, SHIPPER_OPTION, RANGE(1, 100000),
	 .description = "Partitions of a topic that the pipeline creates. By default, the broker's."},
	{"topic_replication_factor", OPTION_INTEGER, SHIPPER_OPTION, RANGE(1, 10000),
	 .description = "Replicas of a topic that the pipeline creates. By default, the broker's."},

	/* The allow-list of librdkafka properties: none runs code or weakens delivery. */
	{"kafka.batch.size", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "1000000B",
	 RANGE(1, INT_MAX), .unit = GUC_UNIT_BYTE,
	 .description = "Largest batch of messages, before compression."},
	{"kafka.client.id", OPTION_STRING, SHIPPER_OPTION, .default_value = "cdc_decoder",
	 .check = topic_check_name, .description = "The name by which brokers know the producer."},
	{"kafka.compression.type", OPTION_ENUM, SHIPPER_OPTION, .default_value = "lz4",
	 CHOICES("none", "gzip", "snappy", "lz4", "zstd"), .description = "Compression of batches."},
	{"kafka.linger.ms", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "1ms", RANGE(0, 1000),
	 .unit = GUC_UNIT_MS, .description = "How long a batch may wait for more messages."},
	{"kafka.message.max.bytes", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "1MB",
	 RANGE(1000, 1000000000), .unit = GUC_UNIT_BYTE,
	 .description = "Largest message, before compression."},

	{"pipeline", OPTION_STRING, ON_PLUGIN, FIELD(pipeline),
	 .description = "Apply this pipeline's tables and options. By default, every table is sent."},
	{"output", OPTION_ENUM, ON_PLUGIN, FIELD(output), .default_value = "value",
	 CHOICES("value", "record"),
	 .description = "Emit each value alone, or as a record with its topic, key and headers."},

	{0},
};
