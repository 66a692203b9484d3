/* The end of an envelope, from "source" on. Most of it is written once per transaction. */
#include "postgres.h"

#include <time.h>

#include "access/transam.h"

#include "format/json.h"
#include "format/source.h"

/* So many events share one reading of the clock. */
#define CLOCK_USES 64

#define LSN_DIGITS 16
#define ORDINAL_DIGITS 10

#define FIELD(type, optional, name)                                                                \
	"{\"type\":\"" type "\",\"optional\":" #optional ",\"field\":\"" name "\"}"

/* clang-format off */
const char source_schema_fields[] =
	"{\"type\":\"struct\",\"fields\":["
		FIELD("string", false, "version") ","
		FIELD("string", false, "connector") ","
		FIELD("string", false, "name") ","
		FIELD("int64", false, "ts_ms") ","
		"{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Enum\",\"version\":1,"
			"\"parameters\":{\"allowed\":\"true,first,first_in_data_collection,"
			"last_in_data_collection,last,false,incremental\"},"
			"\"default\":\"false\",\"field\":\"snapshot\"},"
		FIELD("string", false, "db") ","
		FIELD("string", true, "sequence") ","
		FIELD("int64", true, "ts_us") ","
		FIELD("int64", true, "ts_ns") ","
		FIELD("string", false, "schema") ","
		FIELD("string", false, "table") ","
		FIELD("int64", true, "txId") ","
		FIELD("int64", true, "lsn") ","
		FIELD("int64", true, "xmin") ","
		FIELD("string", true, "origin") ","
		FIELD("int64", true, "origin_lsn")
	"],\"optional\":false,\"name\":\"io.debezium.connector.postgresql.Source\",\"version\":1,"
	"\"field\":\"source\"},"
	"{\"type\":\"struct\",\"fields\":["
		FIELD("string", false, "id") ","
		FIELD("int64", false, "total_order") ","
		FIELD("int64", false, "data_collection_order")
	"],\"optional\":true,\"name\":\"event.block\",\"version\":1,\"field\":\"transaction\"},"
	FIELD("string", false, "op") ","
	FIELD("int64", true, "ts_ms") ","
	FIELD("int64", true, "ts_us") ","
	FIELD("int64", true, "ts_ns");
/* clang-format on */

void
source_init(Source *source, const char *database_name)
{
	StringInfo name = makeStringInfo();

	json_put_cstring(name, database_name);
	source->database = put_end(name);
	initStringInfo(&source->before_sequence);
	initStringInfo(&source->before_table);
	initStringInfo(&source->before_lsn);
	initStringInfo(&source->before_op);
	initStringInfo(&source->clock);
}

/* Does little, since most transactions on a busy server have nothing to send. */
void
source_begin(Source *source, const Transaction *transaction)
{
	source->transaction = transaction;
	source->prepared = false;
	source->clock_uses = 0;
}

void
source_table_init(SourceTable *table, const char *topic_prefix, const char *schema_name,
				  const char *table_name)
{
	initStringInfo(&table->opening);
	put_text(&table->opening, "\"source\":{\"version\":\"cdc_decoder-" CDC_VERSION
							  "\",\"connector\":\"postgresql\",\"name\":");
	json_put_cstring(&table->opening, topic_prefix);

	initStringInfo(&table->names);
	put_text(&table->names, ",\"schema\":");
	json_put_cstring(&table->names, schema_name);
	put_text(&table->names, ",\"table\":");
	json_put_cstring(&table->names, table_name);
}

static void
write_hex(char *to, uint64 number, int digits)
{
	for (int i = digits - 1; i >= 0; i--, number >>= 4)
		to[i] = "0123456789ABCDEF"[number & 0xF];
}

/* Zero is the invalid value of transaction ids and of positions alike. */
static void
put_unless_invalid(StringInfo out, uint64 number)
{
	if (number == 0)
		put_text(out, "null");
	else
		put_integer(out, (int64) number);
}

static void
prepare_transaction(Source *source)
{
	const Transaction *transaction = source->transaction;
	int64 micros =
		transaction->commit_time + (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
	StringInfo out;

	resetStringInfo(out = &source->before_sequence);
	put_text(out, ",\"ts_ms\":");
	put_integer(out, micros / 1000);
	put_text(out, TransactionIdIsValid(transaction->xid) ? ",\"snapshot\":\"false\",\"db\":"
														 : ",\"snapshot\":\"incremental\",\"db\":");
	put_text(out, source->database);
	put_text(out, ",\"sequence\":\"[");
	if (XLogRecPtrIsInvalid(transaction->previous_end))
		put_text(out, "null");
	else
	{
		put_text(out, "\\\"");
		put_integer(out, (int64) transaction->previous_end);
		put_text(out, "\\\"");
	}
	put_text(out, ",\\\"");

	resetStringInfo(out = &source->before_table);
	put_text(out, "\\\"]\",\"ts_us\":");
	put_integer(out, micros);
	put_text(out, ",\"ts_ns\":");
	put_integer(out, micros * 1000);

	resetStringInfo(out = &source->before_lsn);
	put_text(out, ",\"txId\":");
	put_unless_invalid(out, transaction->xid);
	put_text(out, ",\"lsn\":");

	resetStringInfo(out = &source->before_op);
	put_text(out, ",\"xmin\":null,\"origin\":");
	if (transaction->origin)
		json_put_cstring(out, transaction->origin);
	else
		put_text(out, "null");
	put_text(out, ",\"origin_lsn\":");
	put_unless_invalid(out, transaction->origin_lsn);
	put_text(out, "},\"transaction\":null,\"op\":\"");

	write_hex(source->id_prefix, transaction->commit_lsn, LSN_DIGITS);
	source->id_prefix[LSN_DIGITS] = '-';
	source->prepared = true;
}

static void
read_clock(StringInfo out)
{
	struct timespec now;
	char nanos[MAXINT8LEN + 1];
	int length;

	clock_gettime(CLOCK_REALTIME, &now);
	length = pg_lltoa((int64) now.tv_sec * 1000000000 + now.tv_nsec, nanos);
	resetStringInfo(out);
	put_text(out, "\",\"ts_ms\":");
	put_bytes(out, nanos, length - 6);
	put_text(out, ",\"ts_us\":");
	put_bytes(out, nanos, length - 3);
	put_text(out, ",\"ts_ns\":");
	put_bytes(out, nanos, length);
}

void
source_put(StringInfo out, Source *source, const SourceTable *table, const Change *change)
{
	char lsn[MAXINT8LEN + 1];
	int lsn_length = pg_lltoa((int64) change->lsn, lsn);

	if (!source->prepared)
		prepare_transaction(source);
	if (source->clock_uses++ % CLOCK_USES == 0)
		read_clock(&source->clock);

	put_buffer(out, &table->opening);
	put_buffer(out, &source->before_sequence);
	put_bytes(out, lsn, lsn_length);
	put_buffer(out, &source->before_table);
	put_buffer(out, &table->names);
	put_buffer(out, &source->before_lsn);
	if (XLogRecPtrIsInvalid(change->lsn))
		put_text(out, "null");
	else
		put_bytes(out, lsn, lsn_length);
	put_buffer(out, &source->before_op);
	put_char(out, (char) change->op);
	put_buffer(out, &source->clock);
}

/*
 * The commit's position, the change's ordinal, and which of that change's messages this is.
 * Fixed widths make the ids sort as text.
 */
void
source_put_event_id(StringInfo out, Source *source, const Change *change, int part)
{
	if (!source->prepared)
		prepare_transaction(source);
	put_bytes(out, source->id_prefix, LSN_DIGITS + 1);
	write_hex(put_reserve(out, ORDINAL_DIGITS), change->ordinal, ORDINAL_DIGITS);
	out->len += ORDINAL_DIGITS;
	put_char(out, '-');
	put_char(out, (char) ('0' + part));
}
