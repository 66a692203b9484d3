/* Where and when an event comes from. Most of it is written once per transaction. */
#include "postgres.h"

#include <time.h>

#include "utils/memutils.h"

#include "format/encoder.h"
#include "format/json.h"
#include "format/source.h"
#include "shipper/frame.h"
#include "catalog/utf8.h"

/* So many events share one reading of the clock. */
#define CLOCK_USES 64

#define LSN_DIGITS 16
#define ORDINAL_DIGITS 10

/* clang-format off */
const char source_schema_fields[] =
	"{\"type\":\"struct\",\"fields\":["
		SCHEMA_FIELD("string", false, "version") ","
		SCHEMA_FIELD("string", false, "connector") ","
		SCHEMA_FIELD("string", false, "name") ","
		SCHEMA_FIELD("int64", false, "ts_ms") ","
		"{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Enum\",\"version\":1,"
			"\"parameters\":{\"allowed\":\"true,first,first_in_data_collection,"
			"last_in_data_collection,last,false,incremental\"},"
			"\"default\":\"false\",\"field\":\"snapshot\"},"
		SCHEMA_FIELD("string", false, "db") ","
		SCHEMA_FIELD("string", true, "sequence") ","
		SCHEMA_FIELD("int64", true, "ts_us") ","
		SCHEMA_FIELD("int64", true, "ts_ns") ","
		SCHEMA_FIELD("string", false, "schema") ","
		SCHEMA_FIELD("string", false, "table") ","
		SCHEMA_FIELD("int64", true, "txId") ","
		SCHEMA_FIELD("int64", true, "lsn") ","
		SCHEMA_FIELD("int64", true, "xmin") ","
		SCHEMA_FIELD("string", true, "origin") ","
		SCHEMA_FIELD("int64", true, "origin_lsn")
	"],\"optional\":false,\"name\":\"io.debezium.connector.postgresql.Source\",\"version\":1,"
	"\"field\":\"source\"},"
	"{\"type\":\"struct\",\"fields\":["
		SCHEMA_FIELD("string", false, "id") ","
		SCHEMA_FIELD("int64", false, "total_order") ","
		SCHEMA_FIELD("int64", false, "data_collection_order")
	"],\"optional\":true,\"name\":\"event.block\",\"version\":1,\"field\":\"transaction\"}";
/* clang-format on */

int64
unix_micros(TimestampTz time)
{
	return time + (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
}

void
source_init(Source *source, const char *database_name)
{
	*source =
		(Source){.database_name = pstrdup(database_name), .database = json_quote(database_name)};
	source->collection_memory = AllocSetContextCreate(
		CurrentMemoryContext, "cdc_decoder collections", ALLOCSET_SMALL_SIZES);
	initStringInfo(&source->before_sequence);
	initStringInfo(&source->before_table);
	initStringInfo(&source->before_lsn);
	initStringInfo(&source->ending);
	initStringInfo(&source->clock);
}

/* Does little, since most transactions on a busy server have nothing to send. */
void
source_begin(Source *source, const Transaction *transaction, bool counting)
{
	source->transaction = transaction;
	source->prepared = false;
	source->clock_uses = 0;
	source->serial++;

	source->counting = counting;
	source->events = 0;
	source->collections = NIL;
	MemoryContextReset(source->collection_memory);
}

void
source_table_init(SourceTable *table, const char *topic_prefix, const char *schema_name,
				  const char *table_name)
{
	*table =
		(SourceTable){.collection_name = utf8_copy(psprintf("%s.%s", schema_name, table_name))};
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

/* Partitions, and a plan that is built again, go on with their table's count. */
static Collection *
find_collection(Source *source, const char *name)
{
	ListCell *cell;
	MemoryContext outer;
	Collection *collection;

	foreach (cell, source->collections)
		if (strcmp(((Collection *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);

	outer = MemoryContextSwitchTo(source->collection_memory);
	collection = palloc(sizeof(Collection));
	*collection = (Collection){.name = pstrdup(name)};
	source->collections = lappend(source->collections, collection);
	MemoryContextSwitchTo(outer);
	return collection;
}

/* Call once for each event, before source_put(). */
void
source_count(Source *source, SourceTable *table)
{
	if (!source->counting)
		return;
	if (table->counted_in != source->serial)
		table->collection = find_collection(source, table->collection_name);
	table->counted_in = source->serial;
	table->collection->events++;
	source->events++;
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
	int64 micros = unix_micros(transaction->commit_time);
	StringInfo out;

	resetStringInfo(out = &source->before_sequence);
	put_text(out, ",\"ts_ms\":");
	put_integer(out, micros / 1000);
	put_text(out, transaction->is_read ? ",\"snapshot\":\"incremental\",\"db\":"
									   : ",\"snapshot\":\"false\",\"db\":");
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

	resetStringInfo(out = &source->ending);
	put_text(out, ",\"xmin\":null,\"origin\":");
	if (transaction->origin)
		json_put_utf8(out, transaction->origin, (int) strlen(transaction->origin));
	else
		put_text(out, "null");
	put_text(out, ",\"origin_lsn\":");
	put_unless_invalid(out, transaction->origin_lsn);
	put_text(out, "},\"transaction\":");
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
	put_text(out, "\"ts_ms\":");
	put_bytes(out, nanos, length - 6);
	put_text(out, ",\"ts_us\":");
	put_bytes(out, nanos, length - 3);
	put_text(out, ",\"ts_ns\":");
	put_bytes(out, nanos, length);
}

/* The members ts_ms, ts_us and ts_ns, for the present moment. */
void
source_put_clock(StringInfo out, Source *source)
{
	if (source->clock_uses++ % CLOCK_USES == 0)
		read_clock(&source->clock);
	put_buffer(out, &source->clock);
}

/* As with Debezium, only the part before the colon is the same throughout a transaction. */
void
source_put_transaction_id(StringInfo out, const Source *source, XLogRecPtr lsn)
{
	put_text(out, "\"id\":\"");
	put_integer(out, source->transaction->xid);
	put_char(out, ':');
	put_integer(out, (int64) lsn);
	put_char(out, '"');
}

/* The members "source" and "transaction". */
void
source_put(StringInfo out, Source *source, const SourceTable *table, XLogRecPtr lsn)
{
	char digits[MAXINT8LEN + 1];
	int length = pg_lltoa((int64) lsn, digits);

	if (!source->prepared)
		prepare_transaction(source);

	put_buffer(out, &table->opening);
	put_buffer(out, &source->before_sequence);
	put_bytes(out, digits, length);
	put_buffer(out, &source->before_table);
	put_buffer(out, &table->names);
	put_buffer(out, &source->before_lsn);
	if (source->transaction->is_read)
		put_text(out, "null");
	else
		put_bytes(out, digits, length);
	put_buffer(out, &source->ending);

	if (!source->counting)
	{
		put_text(out, "null");
		return;
	}
	put_char(out, '{');
	source_put_transaction_id(out, source, lsn);
	put_text(out, ",\"total_order\":");
	put_integer(out, source->events);
	put_text(out, ",\"data_collection_order\":");
	put_integer(out, table->collection->events);
	put_char(out, '}');
}

/* Writes EVENT_ID_LENGTH characters and a zero byte. Fixed widths make the ids sort as text. */
void
write_event_id(char *id, XLogRecPtr commit_lsn, uint64 ordinal, EventPart part)
{
	memcpy(id, "0000000000000000-0000000000-0", EVENT_ID_LENGTH + 1);
	write_hex(id, commit_lsn, LSN_DIGITS);
	write_hex(id + LSN_DIGITS + 1, ordinal, ORDINAL_DIGITS);
	write_hex(id + EVENT_ID_LENGTH - 1, part, 1);
}

void
put_event_id_header(StringInfo out, XLogRecPtr commit_lsn, uint64 ordinal, EventPart part)
{
	put_bytes(out, EVENT_ID_HEADER, sizeof(EVENT_ID_HEADER));
	write_event_id(put_reserve(out, EVENT_ID_LENGTH + 1), commit_lsn, ordinal, part);
	out->len += EVENT_ID_LENGTH + 1;
}
