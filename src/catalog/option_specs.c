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
#define FILE_OPTION SHIPPER_OPTION, .check = check_path, .names_a_file = true

#define MAX_PEM_BYTES (1024 * 1024)
#define MAX_USER_NAME_BYTES 512

static const char *
check_name(const char *name)
{
	return *name && strlen(name) < NAMEDATALEN ? NULL : "Give a name of 1 to 63 bytes.";
}

static const char *
check_schema(const char *name)
{
	static const char *const reserved[] = {"cdc",	"cdc_destination",	  "information_schema",
										   "mysql", "performance_schema", "sys"};
	bool is_reserved = pg_strncasecmp(name, "pg_", 3) == 0;

	for (size_t i = 0; i < lengthof(reserved); i++)
		is_reserved |= pg_strcasecmp(name, reserved[i]) == 0;
	return is_reserved ? "That name is the system's, or this extension's." : check_name(name);
}

/* What it means depends on the table, and is checked there. */
static const char *
check_condition(const char *condition)
{
	return *condition && strlen(condition) <= MAX_CONDITION_BYTES
			   ? NULL
			   : "Give a condition of up to 64kB, or reset the option with NULL.";
}

static const char *
check_path(const char *path)
{
	return is_absolute_path(path) && strlen(path) < MAXPGPATH
			   ? NULL
			   : "Give the absolute path of a file on the server.";
}

static const char *
check_certificate(const char *pem)
{
	return strstr(pem, "-----BEGIN CERTIFICATE-----") && !strstr(pem, "PRIVATE KEY") &&
				   strlen(pem) <= MAX_PEM_BYTES
			   ? NULL
			   : "Give up to 1MB of certificates in PEM format, without a private key.";
}

static const char *
check_user_name(const char *name)
{
	return *name && strlen(name) <= MAX_USER_NAME_BYTES ? NULL : "Give a name of 1 to 512 bytes.";
}

/* Choices stand in the order of their enum or bits in options.h. */
const OptionSpec option_specs[] = {
	{"schemas", OPTION_BOOL, TABLE_SCOPE, FIELD(schemas), .default_value = "on",
	 .description = "Embed the schema in each key and value."},
	{"format", OPTION_ENUM, TABLE_SCOPE, FIELD(format), .default_value = "debezium",
	 CHOICES("debezium", "flat", "outbox"),
	 .description = "Send Debezium's envelope, the row alone, or what an outbox row describes."},
	{"skip", OPTION_SET, TABLE_SCOPE, FIELD(skip), .default_value = "none",
	 CHOICES("insert", "update", "delete", "truncate", "unchanged", "unidentified"),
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

	{"alias", OPTION_STRING, ON_TABLE, FIELD(alias), .check = check_name,
	 .description = "The table's name in its topic and its messages."},
	{"row_filter", OPTION_STRING, ON_PIPELINE | ON_TABLE, FIELD(row_filter),
	 .check = check_condition, .description = "An immutable SQL condition that rows must meet."},
	{"row_filter_author", OPTION_STRING, ON_PIPELINE | ON_TABLE, FIELD(row_filter_author),
	 .check = check_name,
	 .description = "The role as which row_filter runs. Setting the filter sets this."},
	{"soft_delete", OPTION_BOOL, TABLE_SCOPE, FIELD(soft_delete), .default_value = "off",
	 .description = "Send a delete as an update that flags the row."},
	{"history", OPTION_BOOL, TABLE_SCOPE, FIELD(history), .default_value = "off",
	 .description = "Also append every change to a history topic."},
	{"system_columns", OPTION_SET, TABLE_SCOPE, FIELD(system_columns), .default_value = "none",
	 .on_means_all = true,
	 CHOICES("operation", "db_updated_at", "updated_at", "source_metadata",
			 "full_source_table_name"),
	 .description = "Columns about the change that are added to each row."},
	{"system_column_prefix", OPTION_STRING, TABLE_SCOPE, FIELD(system_column_prefix),
	 .default_value = "__artie_", .check = check_name,
	 .description = "What the names of those columns begin with."},
	{"static_columns", OPTION_PAIRS, TABLE_SCOPE, FIELD(static_columns),
	 .description = "Columns with a fixed text that are added to each row."},
	{"compaction", OPTION_BOOL, ON_PIPELINE | ON_TABLE, FIELD(compaction), .default_value = "off",
	 .description = "Send only the latest change of each key within a flush."},
	{"compression_level", OPTION_INTEGER, ON_PIPELINE | ON_TABLE, FIELD(compression_level),
	 .default_value = "1", RANGE(1, 9), .description = "The gzip level for columns and messages."},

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

	{"destination_schema", OPTION_STRING, ON_PIPELINE | ON_TABLE, FIELD(destination_schema),
	 .check = check_schema,
	 .description =
		 "Where a table's copy is made. By default, in a schema of the same name; with MySQL, in the URL's database."},
	{"take_over_tables", OPTION_BOOL, ON_PIPELINE | ON_TABLE, FIELD(take_over_tables),
	 .default_value = "off",
	 .description = "Write to a table that has rows from elsewhere, which a backfill then sweeps."},
	{"drop_columns", OPTION_BOOL, ON_PIPELINE | ON_TABLE, FIELD(drop_columns),
	 .default_value = "off", .description = "Drop a column of the copy that is no longer sent."},
	{"drop_columns_after", OPTION_INTEGER, ON_PIPELINE | ON_TABLE, FIELD(drop_columns_after),
	 .default_value = "6h", RANGE(0, INT_MAX), .unit = GUC_UNIT_S,
	 .description = "For how long such a column stays."},
	{"soft_partition_column", OPTION_STRING, ON_TABLE, FIELD(soft_partition_column),
	 .check = check_name,
	 .description = "The date or timestamp by which the copy is split into tables under a view."},
	{"soft_partition_period", OPTION_ENUM, ON_PIPELINE | ON_TABLE, FIELD(soft_partition_period),
	 .default_value = "monthly", CHOICES("monthly", "daily"),
	 .description = "What each of those tables covers."},
	{"merge_predicates", OPTION_NAMES, ON_TABLE, FIELD(merge_predicates),
	 .description = "Columns that a merge joins on beside the key, so that it can prune."},
	{"merge_steps", OPTION_INTEGER, ON_PIPELINE, FIELD(merge_steps), .default_value = "1",
	 RANGE(1, 100),
	 .description = "How many flushes are staged in the destination, and then merged as one."},
	{"file_format", OPTION_ENUM, ON_PIPELINE, FIELD(file_format), .default_value = "jsonl",
	 CHOICES("jsonl", "csv", "parquet"),
	 .description =
		 "What a destination of files gets: one message a line, or one row for each change."},
	{"file_compression", OPTION_ENUM, SHIPPER_OPTION, .default_value = "none",
	 CHOICES("none", "gzip"), .description = "Compression of JSONL and CSV files."},
	{"maintenance_interval", OPTION_INTEGER, ON_PIPELINE, FIELD(maintenance_interval),
	 .default_value = "15min", RANGE(0, INT_MAX), .unit = GUC_UNIT_MS,
	 .description =
		 "Time between runs of maintenance on Iceberg tables. Zero leaves it to cdc.maintain()."},
	{"target_file_size", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "32MB",
	 RANGE(1024, 1024 * 1024 * 1024), .unit = GUC_UNIT_BYTE,
	 .description = "The size toward which maintenance packs files."},
	{"snapshot_retention", OPTION_INTEGER, SHIPPER_OPTION, .default_value = "6h", RANGE(0, INT_MAX),
	 .unit = GUC_UNIT_S,
	 .description = "For how long maintenance keeps a snapshot that has been replaced."},
	{"destination.ca.pem", OPTION_STRING, SHIPPER_OPTION, .check = check_certificate,
	 .description =
		 "The authorities that the certificate of any destination but Kafka must come from. By default, the system's."},
	{"destination.certificate.pem", OPTION_STRING, SHIPPER_OPTION, .check = check_certificate,
	 .description = "The client's certificate for any destination but Kafka. Its key is a secret."},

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
	{"flush_interval", OPTION_INTEGER, ON_PIPELINE, FIELD(flush_interval), .default_value = "10s",
	 RANGE(1, 6 * 3600 * 1000), .unit = GUC_UNIT_MS,
	 .description = "The longest that compaction holds a change."},
	{"flush_rows", OPTION_INTEGER, ON_PIPELINE, FIELD(flush_rows), .default_value = "30000",
	 RANGE(1, INT_MAX), .description = "The most rows that compaction holds."},
	{"flush_bytes", OPTION_INTEGER, ON_PIPELINE, FIELD(flush_bytes), .default_value = "25MB",
	 RANGE(1024, 1024 * 1024 * 1024), .unit = GUC_UNIT_BYTE,
	 .description = "The most bytes that compaction holds."},
	{"message_compression", OPTION_ENUM, ON_PIPELINE, FIELD(message_compression),
	 .default_value = "none", CHOICES("none", "gzip"), .description = "Compress each whole value."},
	{"unsalted_hashes", OPTION_BOOL, ON_PIPELINE, FIELD(unsalted_hashes), .default_value = "off",
	 .description = "Without a salt, hash columns with plain SHA-256."},
	{"queue_size", OPTION_INTEGER, ON_PIPELINE, FIELD(queue_size),
	 RANGE(64 * 1024, 1024 * 1024 * 1024), .unit = GUC_UNIT_BYTE,
	 .description =
		 "How much may await acknowledgement before decoding waits. By default 256kB for each table that has changes, from 16MB (into PostgreSQL, 64MB) to 256MB."},
	{"topic_partitions", OPTION_INTEGER, SHIPPER_OPTION, RANGE(1, 100000),
	 .description = "Partitions of a topic that the pipeline creates. By default, the broker's."},
	{"topic_replication_factor", OPTION_INTEGER, SHIPPER_OPTION, RANGE(1, 10000),
	 .description = "Replicas of a topic that the pipeline creates. By default, the broker's."},

	{"delivery", OPTION_ENUM, ON_PIPELINE, FIELD(delivery), .default_value = "at_least_once",
	 CHOICES("at_least_once", "exactly_once"),
	 .description = "Whether a fault may make messages arrive twice."},
	{"on_error", OPTION_ENUM, ON_PIPELINE, FIELD(on_error), .default_value = "fail",
	 CHOICES("fail", "dead_letter"),
	 .description = "What becomes of a message that cannot be delivered."},
	{"max_retained_wal", OPTION_INTEGER, ON_PIPELINE, FIELD(max_retained_wal), RANGE(32, INT_MAX),
	 .unit = GUC_UNIT_MB,
	 .description =
		 "Give the slot up once it retains so much. By default, only before the disk fills."},

	{"mode", OPTION_ENUM, ON_PIPELINE, FIELD(mode), .default_value = "cdc", CHOICES("cdc", "load"),
	 .description = "Go on sending changes, or finish once the tables are copied."},
	{"backfill", OPTION_BOOL, ON_PIPELINE | ON_TABLE, FIELD(backfill), .default_value = "on",
	 .description = "Send a table's rows whenever the destination would otherwise lack them."},
	{"backfill_markers", OPTION_BOOL, ON_PIPELINE, FIELD(backfill_markers), .default_value = "on",
	 .description = "Mark the start and the end of each full backfill, in a topic of their own."},
	{"backfill_chunk_rows", OPTION_INTEGER, ON_PIPELINE, FIELD(backfill_chunk_rows),
	 .default_value = "100000", RANGE(1, INT_MAX),
	 .description = "The most rows that a backfill reads before its progress is stored."},
	{"backfill_tables", OPTION_INTEGER, ON_PIPELINE, FIELD(backfill_tables), .default_value = "4",
	 RANGE(1, 10000), .description = "How many backfills are under way at once."},
	{"backfill_rate", OPTION_INTEGER, ON_PIPELINE, FIELD(backfill_rate), .default_value = "0",
	 RANGE(0, INT_MAX),
	 .description = "The most rows that backfills read in a second. Zero is no limit."},
	{"report_interval", OPTION_INTEGER, ON_PIPELINE, FIELD(report_interval),
	 .default_value = "1min", RANGE(0, INT_MAX), .unit = GUC_UNIT_MS,
	 .description = "Time between reports of a backfill's progress in the log. Zero writes none."},
	{"event_limit", OPTION_INTEGER, ON_PIPELINE, FIELD(event_limit), RANGE(1, INT_MAX),
	 .description = "End the run after so many row events. By default, there is no limit."},
	{"time_limit", OPTION_INTEGER, ON_PIPELINE, FIELD(time_limit), RANGE(1, INT_MAX),
	 .unit = GUC_UNIT_S,
	 .description = "End the run so long after its start. By default, there is no limit."},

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
	{"kafka.security.protocol", OPTION_ENUM, SHIPPER_OPTION,
	 CHOICES("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
	 .description =
		 "By default sasl_ssl with a user name, ssl with any option under kafka.ssl, or else plaintext."},
	{"kafka.sasl.mechanism", OPTION_ENUM, SHIPPER_OPTION, .default_value = "PLAIN",
	 CHOICES("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
	 .description = "How the password is proven."},
	{"kafka.sasl.username", OPTION_STRING, SHIPPER_OPTION, .check = check_user_name,
	 .description = "The user name. Its password is a secret."},
	{"kafka.ssl.ca.pem", OPTION_STRING, SHIPPER_OPTION, .check = check_certificate,
	 .description =
		 "The authorities that brokers' certificates must come from. By default, the system's."},
	{"kafka.ssl.ca.location", OPTION_STRING, FILE_OPTION,
	 .description = "The same, in a file or directory."},
	{"kafka.ssl.certificate.pem", OPTION_STRING, SHIPPER_OPTION, .check = check_certificate,
	 .description = "The client's certificate. Its key is a secret."},
	{"kafka.ssl.certificate.location", OPTION_STRING, FILE_OPTION,
	 .description = "The same, in a file."},
	{"kafka.ssl.key.location", OPTION_STRING, FILE_OPTION,
	 .description = "The file with the key of the client's certificate."},
	{"kafka.ssl.endpoint.identification.algorithm", OPTION_ENUM, SHIPPER_OPTION,
	 CHOICES("https", "none"),
	 .description =
		 "With none, a broker's certificate need not have its host name. By default, it must."},

	{"pipeline", OPTION_STRING, ON_PLUGIN, FIELD(pipeline),
	 .description = "Apply this pipeline's tables and options. By default, every table is sent."},
	{"output", OPTION_ENUM, ON_PLUGIN, FIELD(output), .default_value = "value",
	 CHOICES("value", "record"),
	 .description = "Emit each value alone, or as a record with its topic, key and headers."},

	{0},
};
