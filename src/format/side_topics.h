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

extern void emit_transaction_begin(const Options *options, const Source *source, XLogRecPtr lsn,
								   Sink *sink);
extern void emit_transaction_end(const Options *options, const Source *source, XLogRecPtr lsn,
								 uint64 ordinal, Sink *sink);
extern void emit_logical_message(const Options *options, Source *source,
								 const LogicalMessage *logical, Sink *sink);
extern void emit_heartbeat(const Options *options, XLogRecPtr position, Sink *sink);

#endif
