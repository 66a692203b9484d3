/* Memory, short texts and the clock, for every shipper. */
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "shipper/shipper.h"

#define TEXT_BUFFERS 8
#define KEPT_BUFFER_BYTES (1024 * 1024)

const char *
shipper_format(const char *format, ...)
{
	static _Thread_local char buffers[TEXT_BUFFERS][TEXT_BYTES];
	static _Thread_local unsigned calls;
	char *text = buffers[calls++ % TEXT_BUFFERS];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(text, TEXT_BYTES, format, arguments);
	va_end(arguments);
	return text;
}

void
shipper_out_of_memory(void)
{
	shipper_fail((Failure){0}, "the shipper is out of memory");
}

void *
shipper_alloc(size_t size)
{
	void *memory = malloc(size > 0 ? size : 1);

	if (memory == NULL)
		shipper_out_of_memory();
	return memory;
}

char *
buffer_reserve(Buffer *buffer, size_t size)
{
	/* What one large message took is given back. */
	if (buffer->data == NULL || size > buffer->size ||
		(buffer->size > KEPT_BUFFER_BYTES && size <= KEPT_BUFFER_BYTES))
	{
		free(buffer->data);
		*buffer = (Buffer){shipper_alloc(size), size};
	}
	return buffer->data;
}

char *
batch_join(const Batch *batch, const MessagePart *part, Buffer *buffer)
{
	char *joined;

	if (!part->present)
		return NULL;
	if (part->prefix.length == 0)
		return batch->data + part->body.offset;
	joined = buffer_reserve(buffer, message_part_length(part));
	memcpy(joined, batch->data + part->prefix.offset, part->prefix.length);
	memcpy(joined + part->prefix.length, batch->data + part->body.offset, part->body.length);
	return joined;
}

const char *
batch_event(const Batch *batch, const Message *message)
{
	return frame_find_pair(batch->data + message->headers.offset, message->headers.length,
						   EVENT_ID_HEADER);
}

int64_t
shipper_milliseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void *
tree_add(void **tree, void *item, int (*compare)(const void *, const void *))
{
	void **node = tsearch(item, tree, compare);

	if (node == NULL)
		shipper_out_of_memory();
	return *node;
}

int
compare_bytes(const char *left, size_t left_length, const char *right, size_t right_length)
{
	if (left_length != right_length)
		return left_length < right_length ? -1 : 1;
	return memcmp(left, right, left_length);
}
