/* The messages that belong to no table. Each of these leaks into the current memory context. */
#ifndef CDC_SIDE_TOPICS_H
#define CDC_SIDE_TOPICS_H

#include "catalog/options.h"
#include "format/message.h"
#include "format/source.h"

/* What pg_logical_emit_message() wrote. */
typedef struct LogicalMessage
{
	XLogRecPtr lsn;
	uint64 ordinal;
	const char *prefix;
	const char *content;
	Size size;
} LogicalMessage;

/* The start or the end of a full backfill. */
typedef struct BackfillMarker
{
	bool is_end;
	int64 id;
	const char *schema_name;
	const char *table_name;
	List *topics;
	XLogRecPtr stale_before; /* as in an event id */
	int64 rows;
} BackfillMarker;

/* What stands for an event that could not be delivered. It holds no values but the key's. */
typedef struct DeadLetter
{
	const char *event;
	TableLabel table;
	const char *topic; /* NULL if there was no message */
	const char *key;   /* JSON in UTF-8, or NULL */
	int64 size;
	const char *reason;
} DeadLetter;

extern void emit_dead_letter(const Options *options, const DeadLetter *letter, Sink *sink);
extern void emit_transaction_begin(const Options *options, const Source *source, XLogRecPtr lsn,
								   Sink *sink);
extern void emit_transaction_end(const Options *options, const Source *source, XLogRecPtr lsn,
								 uint64 ordinal, Sink *sink);
extern void emit_logical_message(const Options *options, Source *source,
								 const LogicalMessage *logical, Sink *sink);
extern void emit_backfill_marker(const Options *options, const Source *source, uint64 ordinal,
								 const BackfillMarker *marker, Sink *sink);
extern void emit_heartbeat(const Options *options, XLogRecPtr position, Sink *sink);

#endif
