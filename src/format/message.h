/* An encoded message, and the sink that takes it. */
#ifndef CDC_MESSAGE_H
#define CDC_MESSAGE_H

#include "lib/stringinfo.h"

#include "catalog/options.h"
#include "shipper/frame.h"

#define COMPRESSED_HEADER "__cdc.compressed"

/*
 * Text that many messages repeat: a topic's name, or a schema. It is copied into the sink's
 * buffer only once for each filling of that buffer.
 */
typedef struct SharedText
{
	StringInfoData text;
	uint64 placed_in; /* the sink's generation */
	Span place;
	uint32 number; /* as a prefix */
} SharedText;

/* Whose message it is. The name is NULL for one of no table. */
typedef struct TableLabel
{
	Oid relid;
	const char *name;
} TableLabel;

/*
 * Encoders write straight into the sink's buffer, and then hand over a Message whose spans
 * point there. A sink may empty the buffer only between one change and the next.
 */
typedef struct Sink
{
	StringInfoData buffer;
	uint64 generation; /* not zero; raised whenever the buffer is emptied */
	void (*emit)(struct Sink *sink, const Message *message);
	TableLabel table; /* of the message that is being emitted */
	uint32 round;	  /* raised by each flush of held rows */
	int gzip_level;	  /* for whole values; zero is none */
} Sink;

extern void sink_init(Sink *sink, void (*emit)(Sink *sink, const Message *message));
extern void sink_configure(Sink *sink, const Options *options);
extern void sink_emit(Sink *sink, const Message *message);
extern void sink_empty(Sink *sink);

static inline Span
sink_span_from(const Sink *sink, int start)
{
	return (Span){start, sink->buffer.len - start};
}

extern Span sink_place(Sink *sink, SharedText *shared);
extern void sink_place_prefix(Sink *sink, SharedText *shared, MessagePart *part);
extern Span sink_write(Sink *sink, const char *text);
extern void sink_finish_part(Sink *sink, int start, bool schemas, MessagePart *part);
extern MessagePart sink_finish_with_schema(Sink *sink, int start, const char *schema_members);

/* A header is its name, and a value that put_header_end() closes. */
extern void put_header_name(StringInfo out, const char *name);
extern void put_header_end(StringInfo out);
extern void put_header(StringInfo out, const char *name, const char *value);

/* For sinks that show messages as JSON. A part that is absent is null, and one in gzip base64. */
extern void message_put_part(StringInfo out, const Sink *sink, const MessagePart *part);
extern void message_put_headers(StringInfo out, const Sink *sink, const Message *message);

#endif
