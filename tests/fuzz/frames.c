/* A fuzz target: the input is all that a shipper reads from its worker, after the handshake. */
#include <setjmp.h>
#include <sys/socket.h>
#include <unistd.h>

static jmp_buf ended;
static const char *input;
static size_t input_left;

#define _exit(status) longjmp(ended, 1)
#define send(socket, bytes, size, flags) ((ssize_t) (size))
#define recv(socket, bytes, size, flags) take_input(bytes, size)
#define main shipper_main

static ssize_t take_input(void *bytes, size_t size);

#include "shipper/main.c" /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile uint64_t sink;

static ssize_t
take_input(void *bytes, size_t size)
{
	size = size < input_left ? size : input_left;
	memcpy(bytes, input, size);
	input += size;
	input_left -= size;
	return (ssize_t) size;
}

static void
read_span(const Batch *batch, Span span)
{
	sink = print_add(sink, batch->data + span.offset, span.length);
}

static void
read_pairs(const char *cursor, size_t length)
{
	const char *end = cursor + length;
	const char *name;
	const char *value;

	while (frame_next_pair(&cursor, end, &name, &value))
		sink += strlen(name) + strlen(value);
}

/* This destination reads every byte that it is shown. */
void
destination_send(Batch *batch)
{
	for (const Message *message = batch->messages; message < batch->messages + batch->nmessages;
		 message++)
	{
		read_span(batch, message->topic);
		read_span(batch, message->key.prefix);
		read_span(batch, message->key.body);
		read_span(batch, message->value.prefix);
		read_span(batch, message->value.body);
		read_pairs(batch->data + message->headers.offset, message->headers.length);
	}
}

void
destination_check(Settings topics)
{
	read_pairs(topics.pairs, topics.length);
}

void
destination_commit(const char *checkpoint)
{
	Checkpoint parsed;

	if (!checkpoint_parse(checkpoint, &parsed) && parsed.version == CHECKPOINT_VERSION)
		abort();
}

void
destination_step(void)
{
}

void
destination_abort(void)
{
}

/* The rest of the input is the checkpoint that it holds. */
const char *
destination_take_over(void)
{
	return shipper_format("%.*s", (int) input_left, input);
}

int
destination_open(Settings settings, Abilities *abilities)
{
	return -1;
}

int
destination_serve(void)
{
	return -1;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = (const char *) data;
	input_left = size;
	if (setjmp(ended) != 0)
		return 0;
	for (;;)
	{
		FrameHeader header = {0};

		/* A frame that promises more than there is would only cost memory. */
		memcpy(&header, input, input_left < sizeof(header) ? 0 : sizeof(header));
		if (header.length > input_left)
			return 0;
		serve_worker();
		acknowledge();
	}
}
