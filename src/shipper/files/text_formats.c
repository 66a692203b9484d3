/* JSONL and CSV, plain or in gzip. */
#include <stdlib.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "shipper/files/files.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY 8
#define GZIP_STEP (1024 * 1024)

static void
compress_into(Text *packed, Bytes plain)
{
	z_stream stream = {0};
	int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
							  Z_DEFAULT_STRATEGY);

	while (status == Z_OK)
	{
		size_t rest = plain.size - stream.total_in;

		stream.next_in = (const Bytef *) plain.data + stream.total_in;
		stream.avail_in = MIN(rest, GZIP_STEP);
		stream.next_out = (Bytef *) text_reserve(packed, GZIP_STEP);
		stream.avail_out = GZIP_STEP;
		status = deflate(&stream, rest <= GZIP_STEP ? Z_FINISH : Z_NO_FLUSH);
		packed->length = stream.total_out;
	}
	if (status != Z_STREAM_END)
		shipper_fail((Failure){0}, shipper_format("cannot compress a file: %s", zError(status)));
	deflateEnd(&stream);
}

static void
store_text(const char *location, const RowList *contents, const Description *description)
{
	Text packed = {0};

	if (wants_gzip())
		compress_into(&packed, BYTES_OF(contents->bytes));
	store_put(location, wants_gzip() ? BYTES_OF(packed) : BYTES_OF(contents->bytes));
	free(packed.data);
}

/* A tombstone says nothing that its delete has not. */
static void
add_line(RowList *contents, const Batch *batch, const Message *message,
		 const Description *description)
{
	const MessagePart *value = &message->value;

	if (!value->present)
		return;
	text_put(&contents->bytes, batch->data + value->prefix.offset, value->prefix.length);
	text_put(&contents->bytes, batch->data + value->body.offset, value->body.length);
	text_put(&contents->bytes, "\n", 1);
}

/* As in PostgreSQL's CSV, only a null is empty without quotes. */
static void
add_field(Text *out, Value value, bool is_last)
{
	bool needs_quotes = value.length == 0;

	for (int i = 0; i < value.length; i++)
		needs_quotes |= value.bytes[i] == ',' || value.bytes[i] == '"' || value.bytes[i] == '\n' ||
						value.bytes[i] == '\r';
	if (needs_quotes)
		text_quote(out, '"', value.bytes, value.length);
	else if (value.length > 0)
		text_put(out, value.bytes, value.length);
	text_put(out, is_last ? "\n" : ",", 1);
}

static void
add_record(RowList *contents, const Batch *batch, const Message *message,
		   const Description *description)
{
	Row row = row_of(batch, message, description);
	int count = description->ncolumns;

	if (contents->bytes.length == 0)
		for (int i = 0; i < count; i++)
			add_field(
				&contents->bytes,
				(Value){description->columns[i].name, (int) strlen(description->columns[i].name)},
				i == count - 1);
	for (int i = 0; i < count; i++)
		add_field(&contents->bytes, row.values[i], i == count - 1);
}

const FileFormat jsonl_format = {"jsonl", add_line, store_text, true};
const FileFormat csv_format = {"csv", add_record, store_text, true};
