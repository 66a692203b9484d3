/* An encoded message, and the sink that takes it. */
#include "postgres.h"

#include "format/json.h"
#include "format/message.h"

/* A buffer that one large row has blown up beyond this is given back. */
#define KEPT_BUFFER_BYTES (4 * 1024 * 1024)

void
sink_init(Sink *sink, void (*emit)(Sink *sink, const Message *message))
{
	initStringInfo(&sink->buffer);
	sink->generation = 1;
	sink->emit = emit;
}

void
sink_empty(Sink *sink)
{
	if (sink->buffer.maxlen > KEPT_BUFFER_BYTES)
	{
		sink->buffer.maxlen = KEPT_BUFFER_BYTES;
		sink->buffer.data = repalloc(sink->buffer.data, KEPT_BUFFER_BYTES);
	}
	resetStringInfo(&sink->buffer);
	sink->generation++;
}

/* Must not be called while another span is being written. */
Span
sink_place(Sink *sink, SharedText *shared)
{
	if (shared->placed_in != sink->generation)
	{
		shared->placed_in = sink->generation;
		shared->place = (Span){sink->buffer.len, shared->text.len};
		put_buffer(&sink->buffer, &shared->text);
	}
	return shared->place;
}

void
message_put_part(StringInfo out, const Sink *sink, const MessagePart *part)
{
	if (!part->present)
	{
		put_text(out, "null");
		return;
	}
	put_bytes(out, sink->buffer.data + part->prefix.offset, (int) part->prefix.length);
	put_bytes(out, sink->buffer.data + part->body.offset, (int) part->body.length);
}

void
message_put_headers(StringInfo out, const Sink *sink, const Message *message)
{
	const char *start = sink->buffer.data + message->headers.offset;
	const char *cursor = start;
	const char *name;
	const char *value;

	put_char(out, '{');
	while (frame_next_pair(&cursor, start + message->headers.length, &name, &value))
	{
		if (name != start)
			put_char(out, ',');
		json_put_utf8(out, name, (int) strlen(name));
		put_char(out, ':');
		json_put_utf8(out, value, (int) strlen(value));
	}
	put_char(out, '}');
}
