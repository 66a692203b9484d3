/* An encoded message, and the sink that takes it. */
#include "postgres.h"

#include "compat.h"
#include "format/gzip.h"
#include "format/json.h"
#include "format/message.h"

/* A buffer that one large row has blown up beyond this is given back. */
#define KEPT_BUFFER_BYTES (4 * 1024 * 1024)

/* No two fillings share a number, be they of different sinks. */
static uint64 last_generation = 0;

void
sink_init(Sink *sink, void (*emit)(Sink *sink, const Message *message))
{
	initStringInfo(&sink->buffer);
	sink->generation = ++last_generation;
	sink->emit = emit;
}

void
sink_configure(Sink *sink, const Options *options)
{
	sink->gzip_level = options->message_compression ? options->compression_level : 0;
}

/* Leaks into the current memory context. */
void
sink_emit(Sink *sink, const Message *message)
{
	StringInfo out = &sink->buffer;
	Message packed;
	StringInfo whole;
	bytea *compressed;
	int start = out->len;

	if (sink->gzip_level == 0 || !message->value.present)
	{
		sink->emit(sink, message);
		return;
	}

	whole = makeStringInfo();
	message_put_part(whole, sink, &message->value);
	compressed = gzip_compress(whole->data, whole->len, sink->gzip_level);
	put_bytes(out, VARDATA(compressed), (int) VARSIZE(compressed) - VARHDRSZ);
	packed = *message;
	packed.value =
		(MessagePart){.present = true, .binary = true, .body = sink_span_from(sink, start)};

	/* Room comes first, because the headers are copied within the buffer. */
	start = out->len;
	put_reserve(out, (int) message->headers.length);
	put_bytes(out, out->data + message->headers.offset, (int) message->headers.length);
	put_header(out, "__cdc.encoding", "gzip");
	packed.headers = sink_span_from(sink, start);
	sink->emit(sink, &packed);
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
	sink->generation = ++last_generation;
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

/* The same. From then on, the text must not change. */
void
sink_place_prefix(Sink *sink, SharedText *shared, MessagePart *part)
{
	static uint32 last_number = 0;

	if (unlikely(shared->number == 0) && last_number < (1 << PREFIX_NUMBER_BITS) - 1)
		shared->number = ++last_number;
	part->prefix = sink_place(sink, shared);
	part->prefix_number = shared->number;
}

Span
sink_write(Sink *sink, const char *text)
{
	int start = sink->buffer.len;

	put_text(&sink->buffer, text);
	return sink_span_from(sink, start);
}

/* Ends the payload that was written from "start" on. With schemas, the caller adds the prefix. */
void
sink_finish_part(Sink *sink, int start, bool schemas, MessagePart *part)
{
	if (schemas)
		put_char(&sink->buffer, '}');
	*part = (MessagePart){.present = true, .body = sink_span_from(sink, start)};
}

/* The same, for a schema that is not worth sharing. NULL is none. */
MessagePart
sink_finish_with_schema(Sink *sink, int start, const char *schema_members)
{
	MessagePart part;

	sink_finish_part(sink, start, schema_members != NULL, &part);
	if (schema_members)
	{
		start = sink->buffer.len;
		put_text(&sink->buffer, "{\"schema\":{");
		put_text(&sink->buffer, schema_members);
		put_text(&sink->buffer, "},\"payload\":");
		part.prefix = sink_span_from(sink, start);
	}
	return part;
}

void
put_header_name(StringInfo out, const char *name)
{
	put_bytes(out, name, (int) strlen(name) + 1);
}

void
put_header_end(StringInfo out)
{
	put_char(out, '\0');
}

void
put_header(StringInfo out, const char *name, const char *value)
{
	put_header_name(out, name);
	put_text(out, value);
	put_header_end(out);
}

void
message_put_part(StringInfo out, const Sink *sink, const MessagePart *part)
{
	if (!part->present)
	{
		put_text(out, "null");
		return;
	}
	if (part->binary)
	{
		json_put_base64(out, sink->buffer.data + part->body.offset, (int) part->body.length);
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
