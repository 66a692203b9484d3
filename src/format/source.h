/* The end of an envelope, from "source" on. Most of it is written once per transaction. */
#ifndef CDC_SOURCE_H
#define CDC_SOURCE_H

#include "lib/stringinfo.h"

#include "table/change.h"

typedef struct Source
{
	const Transaction *transaction;
	bool prepared;
	char *database; /* as JSON */

	/* What stands between the parts that vary from event to event. */
	StringInfoData before_sequence;
	StringInfoData before_table;
	StringInfoData before_lsn;
	StringInfoData before_op;
	StringInfoData clock;
	int clock_uses;
	char id_prefix[sizeof("0123456789ABCDEF-")];
} Source;

/* The parts that depend on the table alone. */
typedef struct SourceTable
{
	StringInfoData opening;
	StringInfoData names;
} SourceTable;

extern const char source_schema_fields[];

extern void source_init(Source *source, const char *database_name);
extern void source_begin(Source *source, const Transaction *transaction);
extern void source_table_init(SourceTable *table, const char *topic_prefix, const char *schema_name,
							  const char *table_name);
extern void source_put(StringInfo out, Source *source, const SourceTable *table,
					   const Change *change);
extern void source_put_event_id(StringInfo out, Source *source, const Change *change, int part);

#endif
