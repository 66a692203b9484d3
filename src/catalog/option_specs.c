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
	{"topic_prefix", OPTION_STRING, MESSAGE_SCOPE, FIELD(topic_prefix), .check = topic_check_name,
	 .description = "First part of each topic name. By default, the pipeline's name."},
	{"skip", OPTION_SET, TABLE_SCOPE, FIELD(skip), .default_value = "none",
	 CHOICES("insert", "update", "delete", "truncate"),
	 .description = "Operations that are not sent."},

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
	{"kafka.linger.ms", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "1ms", RANGE(0, 900000),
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
