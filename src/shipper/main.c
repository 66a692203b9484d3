/*
 * The main loop of every shipper: reads the worker's frames from the socket that is its standard
 * input, hands batches to the destination, and acknowledges them in order.
 *
 * It sets no limit of its own, because the worker bounds what is unacknowledged. It has nothing to
 * save, because the slot is not confirmed past that either. It leaves through _exit(), since exit
 * handlers would race with a client library's threads.
 */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "shipper/shipper.h"
#include "shipper/checkpoint.h"

#define WORKER STDIN_FILENO
#define REPEAT_MS 2000
#define REPLY_BYTES (4 * TEXT_BYTES)
#define KEPT_HEAP_BYTES (32 * 1024 * 1024)

typedef struct Reply
{
	FrameHeader header;
	char payload[REPLY_BYTES];
} Reply;

_Thread_local void (*shipper_on_failure)(const char *message);

static Settings settings;
static Batch *oldest_batch;
static Batch *newest_batch;

/* The status is zero when the worker has gone, since a postmaster with PID 1 may reap us. */
static void
transfer(void *bytes, size_t size, bool sending)
{
	while (size > 0)
	{
		ssize_t done = sending ? send(WORKER, bytes, size, MSG_NOSIGNAL)
							   : recv(WORKER, bytes, size, MSG_WAITALL);

		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0 && errno == ENOTSOCK)
		{
			(void) fputs("This program is started by the cdc_decoder extension.\n", stderr);
			_exit(EXIT_FAILURE);
		}
		if (done <= 0)
			_exit(EXIT_SUCCESS);
		bytes = (char *) bytes + done;
		size -= done;
	}
}

static void
reply_add(Reply *reply, const void *bytes, size_t size)
{
	if (size > sizeof(reply->payload) - reply->header.length)
		abort();
	memcpy(reply->payload + reply->header.length, bytes, size);
	reply->header.length += size;
}

static void
reply_add_pair(Reply *reply, const char *name, const char *value)
{
	if (value == NULL)
		return;
	reply_add(reply, name, strlen(name) + 1);
	reply_add(reply, value, strnlen(value, TEXT_BYTES));
	reply_add(reply, "", 1);
}

static void
reply_send(Reply *reply)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&turn);
	transfer(reply, sizeof(FrameHeader) + reply->header.length, true);
	pthread_mutex_unlock(&turn);
}

static void
acknowledge(void)
{
	uint32_t stored = 0;

	while (oldest_batch && oldest_batch->pending == 0)
	{
		Batch *batch = oldest_batch;

		oldest_batch = batch->next;
		free(batch->allocated);
		free(batch);
		stored++;
	}
	if (stored > 0)
	{
		Reply reply = {.header.type = FRAME_STORED};

		reply_add(&reply, &stored, sizeof(stored));
		reply_send(&reply);
	}
}

void
shipper_fail(Failure failure, const char *message)
{
	Reply reply = {.header.type = FRAME_FAILED};

	if (shipper_on_failure)
		shipper_on_failure(message);
	if (gettid() == getpid())
		acknowledge();
	reply_add_pair(&reply, "message", message);
	reply_add_pair(&reply, "hint", failure.hint);
	if (failure.event)
	{
		reply_add_pair(&reply, "event", failure.event);
		reply_add_pair(&reply, "print", shipper_format("%lld", (long long) failure.print));
		reply_add_pair(&reply, "size", shipper_format("%zu", failure.size));
	}
	reply_add_pair(&reply, "lasting", failure.lasting ? "true" : NULL);
	reply_send(&reply);
	_exit(EXIT_FAILURE);
}

Failure
shipper_blame(const Batch *batch, const Message *message, const char *hint)
{
	const Span spans[] = {message->topic, message->key.prefix, message->key.body};
	Failure failure = {true, hint, batch_event(batch, message), PRINT_START, message_size(message)};

	for (int i = 0; i < (message->key.present ? 3 : 1); i++)
		failure.print = print_add(failure.print, batch->data + spans[i].offset, spans[i].length);
	return failure;
}

void
shipper_lacks(const char *captured_as, bool backfills)
{
	Reply reply = {.header.type = FRAME_LACKS};

	reply_add_pair(&reply, "captured_as", captured_as);
	reply_add_pair(&reply, "backfills", backfills ? "on" : NULL);
	reply_send(&reply);
}

const char *
shipper_setting(const char *name)
{
	return frame_find_pair(settings.pairs, settings.length, name);
}

void
shipper_trouble(const char *message)
{
	static char current[TEXT_BYTES];
	static int64_t told_at;
	int64_t now = shipper_milliseconds(CLOCK_MONOTONIC);

	/* The worker takes a long silence for a hang. */
	if (strcmp(message ? message : "", current) != 0 ||
		((message || oldest_batch) && now - told_at >= REPEAT_MS))
	{
		Reply reply = {.header.type = FRAME_TROUBLE};

		told_at = now;
		(void) snprintf(current, sizeof(current), "%s", message ? message : "");
		reply_add_pair(&reply, "message", message);
		reply_send(&reply);
	}
}

void
shipper_pause(int milliseconds)
{
	struct pollfd worker = {.fd = WORKER, .events = POLLRDHUP};

	acknowledge();
	if (poll(&worker, 1, milliseconds) > 0)
		_exit(EXIT_SUCCESS);
}

static void
require(bool well_formed)
{
	if (!well_formed)
		shipper_fail((Failure){0}, "the shipper received a malformed frame");
}

/* Returns the payload, which the caller frees. */
static char *
receive_frame(FrameHeader *header)
{
	char *payload;

	transfer(header, sizeof(*header), false);
	require(header->length <= FRAME_MAX_LENGTH);
	payload = shipper_alloc(header->length);
	transfer(payload, header->length, false);
	return payload;
}

static bool
span_within(Span span, size_t size)
{
	return span.offset <= size && span.length <= size - span.offset;
}

static bool
message_within(const Message *message, size_t size)
{
	return span_within(message->topic, size) && span_within(message->headers, size) &&
		   span_within(message->key.prefix, size) && span_within(message->key.body, size) &&
		   span_within(message->value.prefix, size) && span_within(message->value.body, size);
}

static void
take_batch(char *payload, size_t length, void *allocated)
{
	Batch *batch = shipper_alloc(sizeof(Batch));
	BatchTrailer trailer;

	require(length >= sizeof(trailer));
	length -= sizeof(trailer);
	memcpy(&trailer, payload + length, sizeof(trailer));
	require(trailer.nmessages <= length / sizeof(Message));
	length -= trailer.nmessages * sizeof(Message);
	require(length % _Alignof(Message) == 0);

	/* It counts as pending itself until all its messages are taken on. */
	*batch = (Batch){.allocated = allocated,
					 .data = payload,
					 .size = length,
					 .messages = (const Message *) (payload + length),
					 .nmessages = trailer.nmessages,
					 .arrived_at = shipper_milliseconds(CLOCK_REALTIME),
					 .pending = 1};
	for (size_t i = 0; i < batch->nmessages; i++)
		require(message_within(&batch->messages[i], length));

	if (oldest_batch)
		newest_batch->next = batch;
	else
		oldest_batch = batch;
	newest_batch = batch;
	destination_send(batch);
	if (trailer.ending == BATCH_COMMITS)
		destination_commit(checkpoint_format(&trailer.checkpoint));
	else if (trailer.ending == BATCH_ABORTS)
		destination_abort();
	else if (trailer.ending == BATCH_STEPS)
		destination_step();
	batch->pending--;
}

void
shipper_report(const char *item, const char *detail, const char *fix)
{
	Reply reply = {.header.type = FRAME_REPLY};

	reply_add_pair(&reply, "item", item);
	reply_add_pair(&reply, "detail", detail);
	reply_add_pair(&reply, "fix", fix);
	reply_send(&reply);
}

static void
take_over(void)
{
	Reply reply = {.header.type = FRAME_CHECKPOINT};
	const char *stored = destination_take_over();
	Checkpoint checkpoint = {0};

	if (stored && !checkpoint_parse(stored, &checkpoint))
		shipper_fail((Failure){.lasting = true, .hint = LATER_VERSION_HINT},
					 "the checkpoint in the destination cannot be read");
	shipper_trouble(NULL);
	reply_add(&reply, &checkpoint, sizeof(checkpoint));
	reply_send(&reply);
}

static void
take_batch_in_ring(const char *payload, size_t length)
{
	static char *ring;
	Span span;

	if (ring == NULL)
		ring = mmap(NULL, RING_BYTES, PROT_READ, MAP_SHARED, RING_DESCRIPTOR, 0);
	require(ring != MAP_FAILED && length == sizeof(span));
	memcpy(&span, payload, sizeof(span));
	require(span_within(span, RING_BYTES) && span.offset % _Alignof(Message) == 0);
	take_batch(ring + span.offset, span.length, NULL);
}

static void
serve_worker(void)
{
	FrameHeader header;
	char *payload = receive_frame(&header);

	if (header.type == FRAME_BATCH)
	{
		take_batch(payload, header.length, payload);
		return;
	}

	if (header.type == FRAME_BATCH_IN_RING)
		take_batch_in_ring(payload, header.length);
	else if (header.type == FRAME_TAKE_OVER)
		take_over();
	else
	{
		require(header.type == FRAME_CHECK || (header.type == FRAME_UPKEEP && destination_upkeep));
		(header.type == FRAME_CHECK ? destination_check
									: destination_upkeep)((Settings){payload, header.length});
		shipper_report(NULL, NULL, NULL);
	}
	free(payload);
}

/* Returns the destination's descriptor. */
static int
shake_hands(void)
{
	Reply reply = {.header.type = FRAME_READY};
	Abilities abilities = {0};
	FrameHeader header;
	const char *version;
	int descriptor;

	settings.pairs = receive_frame(&header);
	settings.length = header.length;
	version = shipper_setting("version");
	require(header.type == FRAME_HELLO && version != NULL);
	if (strcmp(version, CDC_VERSION) != 0)
		shipper_fail((Failure){.hint = "Restart the server to load the installed version."},
					 shipper_format("the shipper has version %s, but the server has loaded %s",
									CDC_VERSION, version));

	descriptor = destination_open(settings, &abilities);
	reply_add(&reply, &abilities, sizeof(abilities));
	reply_send(&reply);
	return descriptor;
}

int
main(void)
{
	struct pollfd inputs[2] = {{.fd = WORKER, .events = POLLIN}, {.events = POLLIN}};

	/* Before PostgreSQL 16, the server's files stay open across exec. */
	closefrom(RING_DESCRIPTOR + 1);

	/* The server's environment and files hold its own credentials, which are not a pipeline's. */
	for (char **entry = environ; *entry;)
		if (strncmp(*entry, "PG", 2) == 0 || strncmp(*entry, "MYSQL_", 6) == 0)
			unsetenv(shipper_format("%.*s", (int) strcspn(*entry, "="), *entry));
		else
			entry++;
	setenv("HOME", "/nonexistent", true);
	signal(SIGPIPE, SIG_IGN);

	/* Batches come and go all the time; each trip to the kernel would cost its page faults. */
	mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES / 4);
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);

	/* Small blocks are merged as they are freed, so that the next ones lie in a row again. */
	mallopt(M_MXFAST, 0);

	inputs[1].fd = shake_hands();
	for (;;)
	{
		int timeout = destination_serve();

		acknowledge();
		if (poll(inputs, 2, timeout) > 0 && inputs[0].revents)
			serve_worker();
	}
}
