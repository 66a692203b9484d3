/*
 * JetStream as a destination: publishes a window of messages, and waits until all are stored.
 *
 * A stream may refuse one message and store the next, and the refused one would then come again
 * after its successor. So a window never holds two messages of the same key.
 */
#include <pthread.h>
#include <stdio.h>

#include "shipper/busy.h"
#include "shipper/nats/nats.h"

#define WINDOW_MESSAGES 4096
#define WINDOW_BYTES (4 * 1024 * 1024)
#define KEY_SLOTS (4 * WINDOW_MESSAGES)

#define KEY_HEADER "__cdc.key"
#define HEADER_FRAMING "NATS/1.0\r\n\r\n"

static struct
{
	size_t messages;
	size_t bytes;
	uint64_t keys[KEY_SLOTS]; /* their prints; zero is none */
	Text batches;			  /* pointers to those that are all published */
	bool is_fresh;			  /* a batch has come since destination_serve() */
} window;

/* The first, from the library's thread. */
static pthread_mutex_t refusal_lock = PTHREAD_MUTEX_INITIALIZER;
static char refusal[512];

static void
on_error(jsCtx *from, jsPubAckErr *error, void *unused)
{
	pthread_mutex_lock(&refusal_lock);
	if (refusal[0] == '\0')
		(void) snprintf(refusal, sizeof(refusal),
						"NATS did not store a message for subject \"%s\": %s",
						natsMsg_GetSubject(error->Msg),
						error->ErrText ? error->ErrText : natsStatus_GetText(error->Err));
	pthread_mutex_unlock(&refusal_lock);
}

static void
begin_work(void)
{
	busy_begin(shipper_format("NATS at %s is slow to answer", shipper_setting("address")));
}

static void
settle(void)
{
	jsPubOptions options;

	jsPubOptions_Init(&options);
	options.MaxWait = REQUEST_MS;

	/* This sends at once what the library would hold for a millisecond. */
	client_require(natsConnection_FlushTimeout(connection, REQUEST_MS), "publish to");
	client_require(js_PublishAsyncComplete(jetstream, &options), "publish to");
	pthread_mutex_lock(&refusal_lock);
	if (refusal[0])
		shipper_fail((Failure){0}, refusal);
	pthread_mutex_unlock(&refusal_lock);

	for (size_t i = 0; i < window.batches.length / sizeof(Batch *); i++)
		((Batch **) window.batches.data)[i]->pending--;
	window.batches.length = window.messages = window.bytes = 0;
	memset(window.keys, 0, sizeof(window.keys));
}

/* Returns false if the window has that key already. */
static bool
enter_key(uint64_t print)
{
	size_t slot = (print ^ print >> 32) % KEY_SLOTS;

	for (print |= 1; window.keys[slot] != 0; slot = (slot + 1) % KEY_SLOTS)
		if (window.keys[slot] == print)
			return false;
	window.keys[slot] = print;
	return true;
}

static void
make_room(const Batch *batch, const Message *message)
{
	bool is_ordered = message->key.present || message->routing == ROUTE_TO_FIRST;
	uint64_t print = print_add(
		print_add(PRINT_START, batch->data + message->topic.offset, message->topic.length),
		batch->data + message->key.body.offset, message->key.body.length);

	if (window.messages < WINDOW_MESSAGES && window.bytes < WINDOW_BYTES &&
		message->routing != ROUTE_TO_ALL && (!is_ordered || enter_key(print)))
		return;
	settle();
	enter_key(print);
}

/* Returns the bytes that it takes. */
static size_t
add_header(natsMsg *published, const char *name, const char *value)
{
	client_require(natsMsgHeader_Set(published, name, value), "make a message for");
	return strlen(name) + strlen(value) + strlen(": \r\n");
}

static size_t
add_headers(natsMsg *published, const Batch *batch, const Message *message)
{
	static Text text;
	const char *cursor = batch->data + message->headers.offset;
	const char *end = cursor + message->headers.length;
	size_t size = strlen(HEADER_FRAMING);
	const char *name;
	const char *value;

	while (frame_next_pair(&cursor, end, &name, &value))
	{
		size += add_header(published, name, value);
		if (strcmp(name, EVENT_ID_HEADER) != 0)
			continue;

		/* Another pipeline's events in the same stream may have the same ids. */
		text.length = 0;
		text_add(&text, "%s@%s", value, shipper_setting("identity"));
		size += add_header(published, "Nats-Msg-Id", text.data);
	}
	if (!message->key.present)
		return size;
	text.length = 0;
	text_put(&text, batch->data + message->key.prefix.offset, message->key.prefix.length);
	text_put(&text, batch->data + message->key.body.offset, message->key.body.length);
	return size + add_header(published, KEY_HEADER, text.data);
}

static void
publish(const Batch *batch, const Message *message, const Subject *subject)
{
	static Buffer value;
	size_t size = message->value.present ? message_part_length(&message->value) : 0;
	natsMsg *published;

	client_require(natsMsg_Create(&published, subject->name, NULL,
								  batch_join(batch, &message->value, &value), (int) size),
				   "make a message for");
	size += add_headers(published, batch, message);
	if (size > subject->max_bytes)
	{
		settle();
		shipper_fail(
			shipper_blame(
				batch, message,
				"Raise the server's max_payload and the stream's max_msg_size, or compress the large column."),
			shipper_format(
				"a message for subject \"%s\" is larger than the %zu bytes that NATS takes",
				subject->name, subject->max_bytes));
	}

	make_room(batch, message);
	client_require(js_PublishMsgAsync(jetstream, &published, NULL), "publish to");
	window.messages++;
	window.bytes += size;
	if (message->routing == ROUTE_TO_ALL)
		settle();
}

void
destination_send(Batch *batch)
{
	const Subject *subject = NULL;

	begin_work();
	for (const Message *message = batch->messages; message < batch->messages + batch->nmessages;
		 message++)
	{
		if (subject == NULL || message->topic.offset != message[-1].topic.offset)
			subject = subject_open(scratch_format("%.*s", (int) message->topic.length,
												  batch->data + message->topic.offset));
		publish(batch, message, subject);
	}
	batch->pending++;
	text_put(&window.batches, &batch, sizeof(Batch *));
	window.is_fresh = true;
	scratch_reset();
	busy_end();
}

/* The window stays open for as long as batches follow each other. */
int
destination_serve(void)
{
	bool was_fresh = window.is_fresh;

	window.is_fresh = false;
	if (natsConnection_IsClosed(connection))
		client_require(NATS_CONNECTION_CLOSED, "reach");
	if (!was_fresh && window.batches.length > 0)
	{
		begin_work();
		settle();
		busy_end();
	}
	return was_fresh ? 0 : -1;
}

/* The limit is checked here, where the headers' size is known. */
int
destination_open(Settings settings, Abilities *abilities)
{
	if (shipper_setting("exactly_once"))
		shipper_fail(
			(Failure){
				.lasting = true,
				.hint =
					"Reset the option delivery. A stream drops repeats by itself, within its duplicate window."},
			"NATS has no transactions for exactly-once delivery");
	*abilities = (Abilities){.max_message_bytes = FRAME_MAX_LENGTH};
	return client_open(on_error);
}
