/* The plugin's output when it is used on its own, through SQL or a replication connection. */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "capture/standalone.h"
#include "format/json.h"

typedef struct StandaloneSink
{
	Sink sink;
	LogicalDecodingContext *context;
	OutputForm form;
} StandaloneSink;

/* The output is always UTF-8, which cannot be passed off as text of another encoding. */
OutputPluginOutputType
standalone_output_type(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII
			   ? OUTPUT_PLUGIN_TEXTUAL_OUTPUT
			   : OUTPUT_PLUGIN_BINARY_OUTPUT;
}

static void
put_record(StringInfo out, const Sink *sink, const Message *message)
{
	put_text(out, "{\"topic\":");
	json_put_utf8(out, sink->buffer.data + message->topic.offset, (int) message->topic.length);
	put_text(out, ",\"key\":");
	message_put_part(out, sink, &message->key);
	put_text(out, ",\"headers\":");
	message_put_headers(out, sink, message);
	put_text(out, ",\"value\":");
	message_put_part(out, sink, &message->value);
	put_char(out, '}');
}

static void
write_message(Sink *sink, const Message *message)
{
	StandaloneSink *self = (StandaloneSink *) sink;

	/* Without its key, a tombstone would say nothing. */
	if (self->form == OUTPUT_VALUE && !message->value.present)
		return;

	OutputPluginPrepareWrite(self->context, true);
	if (self->form == OUTPUT_RECORD)
		put_record(self->context->out, sink, message);
	else
		message_put_part(self->context->out, sink, &message->value);
	put_end(self->context->out);
	OutputPluginWrite(self->context, true);
}

Sink *
standalone_sink(LogicalDecodingContext *context, OutputForm form)
{
	StandaloneSink *self = palloc0(sizeof(StandaloneSink));

	sink_init(&self->sink, write_message);
	self->context = context;
	self->form = form;
	return &self->sink;
}
