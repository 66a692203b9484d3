/* Where and when an event comes from. Most of it is written once per transaction. */
#ifndef CDC_SOURCE_H
#define CDC_SOURCE_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "table/change.h"

#define EVENT_ID_LENGTH 29

/* How many events of one table the transaction has had. */
typedef struct Collection
{
	char *name; /* UTF-8 */
	int64 events;
} Collection;

typedef struct Source
{
	const Transaction *transaction;
	const char *database_name;

	/* Only with transaction metadata. */
	bool counting;
	int64 events;
	List *collections;

	/* The rest is private. */
	uint64 serial;
	MemoryContext collection_memory;
	char *database; /* as JSON */

	/* What stands between the parts that vary from event to event. */
	bool prepared;
	StringInfoData before_sequence;
	StringInfoData before_table;
	StringInfoData before_lsn;
	StringInfoData ending;
	StringInfoData clock;
	int clock_uses;
} Source;

/* The parts that depend on the table alone. */
typedef struct SourceTable
{
	char *collection_name;

	/* The rest is private. */
	StringInfoData opening;
	StringInfoData names;
	Collection *collection;
	uint64 counted_in;
} SourceTable;

/* The schemas of the fields "source" and "transaction". */
extern const char source_schema_fields[];

extern int64 unix_micros(TimestampTz time);

extern void source_init(Source *source, const char *database_name);
extern void source_begin(Source *source, const Transaction *transaction, bool counting);
extern void source_table_init(SourceTable *table, const char *topic_prefix, const char *schema_name,
							  const char *table_name);

extern void source_count(Source *source, SourceTable *table);
extern void source_put(StringInfo out, Source *source, const SourceTable *table, XLogRecPtr lsn);
extern void source_put_transaction_id(StringInfo out, const Source *source, XLogRecPtr lsn);
extern void source_put_clock(StringInfo out, Source *source);
extern void write_event_id(char *id, XLogRecPtr commit_lsn, uint64 ordinal, EventPart part);
extern void put_event_id_header(StringInfo out, XLogRecPtr commit_lsn, uint64 ordinal,
								EventPart part);

#endif
