/* Options: what exists, and how a value that a user typed is read. */
#ifndef CDC_OPTIONS_H
#define CDC_OPTIONS_H

#include "nodes/pg_list.h"

#include "catalog/destination.h"

typedef enum OutputForm
{
	OUTPUT_VALUE,
	OUTPUT_RECORD,
} OutputForm;

typedef enum Format
{
	FORMAT_DEBEZIUM,
	FORMAT_FLAT,
	FORMAT_OUTBOX,
} Format;

typedef enum DecimalHandling
{
	DECIMAL_PRECISE,
	DECIMAL_DOUBLE,
	DECIMAL_STRING,
} DecimalHandling;

typedef enum TimePrecision
{
	TIME_ADAPTIVE,
	TIME_ADAPTIVE_TIME_MICROSECONDS,
	TIME_MICROSECONDS,
	TIME_NANOSECONDS,
	TIME_CONNECT,
	TIME_ISOSTRING,
} TimePrecision;

typedef enum BinaryHandling
{
	BINARY_BYTES,
	BINARY_BASE64,
	BINARY_BASE64_URL_SAFE,
	BINARY_HEX,
} BinaryHandling;

typedef enum HstoreHandling
{
	HSTORE_JSON,
	HSTORE_MAP,
} HstoreHandling;

typedef enum IntervalHandling
{
	INTERVAL_AS_NUMBER,
	INTERVAL_AS_STRING,
} IntervalHandling;

typedef enum ToastHandling
{
	TOAST_PLACEHOLDER,
	TOAST_FILL,
} ToastHandling;

typedef enum RunMode
{
	MODE_CDC,
	MODE_LOAD,
} RunMode;

typedef enum Delivery
{
	AT_LEAST_ONCE,
	EXACTLY_ONCE,
} Delivery;

typedef enum OnError
{
	ON_ERROR_FAIL,
	ON_ERROR_DEAD_LETTER,
} OnError;

typedef enum PartitionPeriod
{
	PERIOD_MONTH,
	PERIOD_DAY,
} PartitionPeriod;

typedef enum FileFormat
{
	FILES_JSONL,
	FILES_CSV,
	FILES_PARQUET,
} FileFormat;

#define MAX_CONDITION_BYTES 65536

/* Bits of the "skip" option. */
#define SKIP_INSERT 0x01
#define SKIP_UPDATE 0x02
#define SKIP_DELETE 0x04
#define SKIP_TRUNCATE 0x08
#define SKIP_UNCHANGED 0x10
#define SKIP_UNIDENTIFIED 0x20

/* The values in force for a pipeline, or for one of its tables. An enum is kept in an int. */
typedef struct Options
{
	bool schemas;
	int format;
	int skip;
	bool tombstones;
	List *key_columns; /* of C strings */
	int toast;
	bool topic_per_partition;

	char *alias;
	char *row_filter;
	char *row_filter_author;
	Oid row_filter_role; /* no option: that role today, or invalid */
	bool soft_delete;
	bool history;
	int system_columns;
	char *system_column_prefix;
	List *static_columns; /* of DefElems */
	bool compaction;
	int compression_level;

	int decimal_handling;
	int time_precision;
	int binary_handling;
	int hstore_handling;
	int interval_handling;
	int money_fraction_digits;

	char *outbox_topic_prefix;
	char *outbox_topic_column;
	char *outbox_key_column;
	char *outbox_payload_column;
	char *outbox_id_column;
	bool outbox_expand_json;

	DestinationKind destination_kind; /* no option: it follows from the URL */
	char *destination_schema;
	bool take_over_tables;
	bool drop_columns;
	int drop_columns_after; /* in seconds */
	char *soft_partition_column;
	int soft_partition_period;
	List *merge_predicates; /* of C strings */
	int merge_steps;
	int file_format;
	int maintenance_interval;

	char *topic_prefix;
	bool transaction_metadata;
	bool logical_messages;
	int heartbeat_interval;
	int queue_size;
	int flush_interval;
	int flush_rows;
	int flush_bytes;
	int message_compression; /* zero is none */
	bool unsalted_hashes;

	int delivery;
	int on_error;
	int max_retained_wal; /* in megabytes; zero is no budget */

	int mode;
	bool backfill;
	bool backfill_markers;
	int backfill_chunk_rows;
	int backfill_tables;
	int backfill_rate;
	int report_interval;
	int event_limit;
	int time_limit; /* in seconds */

	char *pipeline;
	int output;

	/* Options that only the shipper reads, as DefElems with plain values. */
	List *for_shipper;
} Options;

static inline bool
options_land_in_tables(const Options *options)
{
	return kind_has_tables(options->destination_kind);
}

/* Each change is then a row, as in a history. */
static inline bool
options_log_rows(const Options *options)
{
	return options->destination_kind == TO_FILES && options->file_format != FILES_JSONL;
}

static inline bool
options_make_rows(const Options *options)
{
	return options_land_in_tables(options) || options_log_rows(options);
}

static inline bool
options_make_parquet(const Options *options)
{
	return options->destination_kind == TO_TABLES_IN_LAKE ||
		   (options->destination_kind == TO_FILES && options->file_format == FILES_PARQUET);
}

/* Each flush then leaves files, so there should be few. */
static inline bool
options_make_files(const Options *options)
{
	return options->destination_kind == TO_FILES || options->destination_kind == TO_TABLES_IN_LAKE;
}

/* A load is nothing without it. */
static inline bool
options_want_backfill(const Options *options)
{
	return options->backfill || options->mode == MODE_LOAD;
}

typedef enum OptionType
{
	OPTION_BOOL,
	OPTION_INTEGER,
	OPTION_STRING,
	OPTION_ENUM,
	OPTION_SET,	  /* any number of the choices, kept as a bit for each */
	OPTION_NAMES, /* a list of column names */
	OPTION_PAIRS, /* names with their values */
} OptionType;

/* Where an option can be given. */
#define ON_PIPELINE 0x01
#define ON_TABLE 0x02
#define ON_PLUGIN 0x04

/* In place of an offset into Options. */
#define FOR_SHIPPER (-1)

typedef struct OptionSpec
{
	const char *name;
	OptionType type;
	int scope;
	int offset;
	const char *default_value; /* NULL if the description says what applies */
	const char *description;

	int min;
	int max;
	int unit; /* one of GUC_UNIT_*, or 0 */
	const char *const *choices;
	bool on_means_all; /* for a set */
	bool names_a_file; /* on the server */

	/* For strings: returns what is wrong with the value, as a sentence, or NULL. */
	const char *(*check)(const char *value);
} OptionSpec;

/* Ends with a NULL name. */
extern const OptionSpec option_specs[];

extern const OptionSpec *option_find(const char *name, int scope);
extern char *option_canonical(const OptionSpec *spec, const char *value);
extern void options_init(Options *options);
extern void options_set(Options *options, const OptionSpec *spec, const char *value);

extern char *trim_spaces(const char *text);
extern List *strings_of_array(Datum text_array);

#endif
