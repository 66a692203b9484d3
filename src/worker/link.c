/*
 * A shipper process, and the socket to it.
 *
 * A crash in any process that is attached to shared memory restarts the whole server. So client
 * libraries and their threads live in a program of their own, whose end is only an error here.
 */
#include "postgres.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "access/xlog.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/builtins.h"

#include "catalog/utf8.h"
#include "worker/link.h"
#include "compat.h"

#define SEND_BUFFER_BYTES (1024 * 1024)
#define READ_BYTES 8192
#define ANSWER_TIMEOUT_MS 30000

void
pairs_add(StringInfo pairs, const char *name, const char *value)
{
	appendBinaryStringInfo(pairs, name, (int) strlen(name) + 1);
	appendBinaryStringInfo(pairs, value, (int) strlen(value) + 1);
}

static void
add_credential(StringInfo pairs, const char *name, const Secret *secret)
{
	if (secret->trouble)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE), errmsg("the secret %s is missing", name),
				errdetail("%s", secret->trouble));
	if (secret->values)
		pairs_add(pairs, name, text_to_cstring(linitial(secret->values)));
}

static void
add_destination(StringInfo pairs, const Pipeline *pipeline)
{
	const Destination *destination = &pipeline->destination;
	ListCell *cell;

	pairs_add(pairs, "shipper", destination->shipper);
	pairs_add(pairs, "scheme", destination->scheme);
	pairs_add(pairs, "address", destination->address);
	if (destination->user)
		pairs_add(pairs, "user", utf8_copy(destination->user));
	if (destination->path)
		pairs_add(pairs, "path", utf8_copy(destination->path));
	foreach (cell, destination->parameters)
		pairs_add(pairs, ((DefElem *) lfirst(cell))->defname,
				  utf8_copy(defGetString(lfirst(cell))));
	if (pipeline->set_by_superuser)
		pairs_add(pairs, "set_by_superuser", "on");

	/* By which a destination knows that it is this very database. */
	pairs_add(pairs, "source", psprintf("%lld.%u", (long long) PgStartTime, MyDatabaseId));
}

/* All that a shipper is told of its pipeline. If this changes, it takes a new shipper. */
StringInfo
link_hello(const Pipeline *pipeline)
{
	StringInfo pairs = makeStringInfo();
	ListCell *cell;

	pairs_add(pairs, "version", CDC_VERSION);
	pairs_add(pairs, "pipeline", pipeline->name);
	add_destination(pairs, pipeline);
	foreach (cell, pipeline->options->for_shipper)
		pairs_add(pairs, ((DefElem *) lfirst(cell))->defname, defGetString(lfirst(cell)));
	for (int kind = 0; kind < SECRET_KINDS; kind++)
		if (secret_is_credential(kind))
			add_credential(pairs, secret_names[kind], &pipeline->secrets[kind]);

	/* The same in every run and after a failover, and no other pipeline's. */
	pairs_add(pairs, "identity",
			  psprintf("cdc_decoder.%s.%llu.%u", pipeline->name,
					   (unsigned long long) GetSystemIdentifier(), MyDatabaseId));
	/* No flush has files of two formats. */
	if (options_log_rows(pipeline->options))
		pairs_add(pairs, "logs_rows", "on");
	if (pipeline->options->delivery == EXACTLY_ONCE)
		pairs_add(pairs, "exactly_once", "on");
	return pairs;
}

/*
 * Returns an errno. The shipper gets a process group of its own, because the server signals a
 * worker's whole group, and a worker that is told to stop still wants its acknowledgements.
 */
static int
spawn(pid_t *pid, char *path, int socket, int ring)
{
	char *arguments[] = {path, NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&files);
	error = posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
	if (error == 0 && ring >= 0)
		error = posix_spawn_file_actions_adddup2(&files, ring, RING_DESCRIPTOR);
	if (error == 0)
		error = posix_spawn(pid, path, &files, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return error;
}

/*
 * Returns once the shipper is ready. Whatever happens, the caller must see to link_stop(). "ring"
 * is -1 if there will be no batches.
 */
void
link_start(Link *link, const Pipeline *pipeline, int ring)
{
	char *path = psprintf("%s/%s", pkglib_path, pipeline->destination.shipper);
	StringInfo hello = link_hello(pipeline);
	int buffer_size = SEND_BUFFER_BYTES;
	Frame ready;
	int sockets[2];
	int error;

	*link = (Link){0};
	initStringInfo(&link->input);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("could not create a socket: %m"));
	(void) setsockopt(sockets[0], SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof(buffer_size));

	error = spawn(&link->pid, path, sockets[1], ring);
	close(sockets[1]);
	if (error != 0)
	{
		link->pid = 0;
		close(sockets[0]);
		errno = error;
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE), errmsg("could not run \"%s\": %m", path),
			errhint("Install %s with the headers, and then build and install the extension again.",
					pipeline->destination.library));
	}
	link->socket = sockets[0];
	ReserveExternalFD();

	link_queue(link, FRAME_HELLO, hello->data, hello->len);
	ready = link_expect(link, FRAME_READY);
	frame_copy(&ready, &link->abilities, sizeof(Abilities));
}

/* Returns its wait status. A shipper has nothing to save, and this ends a frozen one too. */
static int
reap(Link *link)
{
	char scratch[MAXPGPATH];
	int status = 0;

	kill(link->pid, SIGKILL);
	while (waitpid(link->pid, &status, 0) < 0 && errno == EINTR)
		;
	snprintf(scratch, sizeof(scratch), SCRATCH_DIRECTORY, (int) link->pid);
	if (access(scratch, F_OK) == 0)
		rmtree(scratch, true);
	close(link->socket);
	ReleaseExternalFD();
	link->pid = 0;
	return status;
}

void
link_stop(Link *link)
{
	if (link->pid != 0)
		reap(link);
}

/* The payload must stay in place until link_write() has returned true. */
void
link_queue(Link *link, FrameType type, const char *payload, uint32 length)
{
	Assert(link->out_remaining == 0);
	link->out_header = (FrameHeader){type, length};
	link->out_payload = payload;
	link->out_remaining = sizeof(FrameHeader) + length;
}

/* Returns true when nothing is left to write. A broken socket shows in link_read(). */
bool
link_write(Link *link)
{
	while (link->out_remaining > 0)
	{
		size_t of_payload = Min(link->out_remaining, link->out_header.length);
		size_t of_header = link->out_remaining - of_payload;
		struct iovec parts[] = {
			{(char *) (&link->out_header + 1) - of_header, of_header},
			{unconstify(char *, link->out_payload) + link->out_header.length - of_payload,
			 of_payload}};
		struct msghdr message = {.msg_iov = parts, .msg_iovlen = lengthof(parts)};
		ssize_t written = sendmsg(link->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (written < 0)
			return false;
		link->out_remaining -= written;
	}
	return true;
}

/* For a frame that is one struct. */
void
frame_copy(const Frame *frame, void *to, size_t size)
{
	if (frame->length != size)
		elog(ERROR, "a frame of type %d from the shipper has the wrong size", frame->type);
	memcpy(to, frame->payload, size);
}

int64
frame_number(const Frame *frame, const char *name)
{
	const char *value = frame_find_pair(frame->payload, frame->length, name);

	return value ? strtoll(value, NULL, 10) : 0;
}

/* Returns a copy, or NULL. A shipper's text is in no known encoding, so only ASCII is kept. */
char *
frame_text(const Frame *frame, const char *name)
{
	const char *value = frame_find_pair(frame->payload, frame->length, name);
	char *copy = value ? pstrdup(value) : NULL;

	for (char *c = copy; c && *c; c++)
		if (IS_HIGHBIT_SET(*c))
			*c = '?';
	return copy;
}

static void
raise_failure(Link *link, const Frame *frame)
{
	char *hint = frame_text(frame, "hint");
	char *event = frame_text(frame, "event");

	link->failure_is_lasting = frame_text(frame, "lasting") != NULL;
	strlcpy(link->failed_event, event ? event : "", sizeof(link->failed_event));
	link->failed_print = frame_number(frame, "print");
	link->failed_size = frame_number(frame, "size");
	reap(link);
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("%s", frame_text(frame, "message")),
			hint ? errhint("%s", hint) : 0);
}

static bool
take_frame(StringInfo input, Frame *frame)
{
	size_t available = input->len - input->cursor;
	FrameHeader header;

	if (available < sizeof(header))
		return false;
	memcpy(&header, input->data + input->cursor, sizeof(header));
	if (available - sizeof(header) < header.length)
		return false;
	*frame = (Frame){header.type, input->data + input->cursor + sizeof(header), header.length};
	input->cursor += (int) (sizeof(header) + header.length);
	return true;
}

/*
 * Returns false if no whole frame has arrived. The frame is good until the next call. Raises an
 * error if the shipper has failed or ended.
 */
bool
link_read(Link *link, Frame *frame)
{
	StringInfo input = &link->input;

	while (!take_frame(input, frame))
	{
		ssize_t received;

		input->len -= input->cursor;
		memmove(input->data, input->data + input->cursor, input->len);
		input->cursor = 0;
		enlargeStringInfo(input, READ_BYTES);

		received = recv(link->socket, input->data + input->len, READ_BYTES, MSG_DONTWAIT);
		if (received < 0 && (errno == EAGAIN || errno == EINTR))
			return false;
		if (received <= 0)
		{
			int status = reap(link);

			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("the shipper ended unexpectedly: %s", wait_result_to_str(status)));
		}
		input->len += (int) received;
	}
	if (frame->type == FRAME_FAILED)
		raise_failure(link, frame);
	return true;
}

/* Until there is something to read, room to write what is queued, or the latch is set. */
void
link_wait(Link *link, long timeout_ms, uint32 wait_event)
{
	int events = WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | WL_SOCKET_READABLE |
				 (link->out_remaining > 0 ? WL_SOCKET_WRITEABLE : 0);

	CHECK_FOR_INTERRUPTS();
	(void) WaitLatchOrSocket(MyLatch, events, link->socket, timeout_ms, wait_event);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Sends what is queued and waits for the answer, passing over other frames. */
Frame
link_expect(Link *link, FrameType type)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ANSWER_TIMEOUT_MS);
	long remaining;
	Frame frame;

	while ((remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)) > 0)
	{
		link_write(link);
		while (link_read(link, &frame))
			if (frame.type == type)
				return frame;
			else if (link->is_patient)
				deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ANSWER_TIMEOUT_MS);
		link_wait(link, remaining, WAIT_EVENT("Destination"));
	}
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("the shipper does not answer"));
}
