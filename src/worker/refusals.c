/*
 * What a worker does about an event that cannot be delivered: fail, send a dead letter, or skip it.
 *
 * Only a message that is plainly too large is known at once. An error in encoding, or the
 * destination's refusal, ends the worker. That is recorded, and the next worker acts on it when it
 * gets there, so nothing has to be undone.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/utf8.h"
#include "format/side_topics.h"
#include "worker/gaps.h"
#include "worker/notes.h"
#include "worker/outbox.h"
#include "worker/refusals.h"
#include "table/retry.h"

/* Positions and clocks make a message that comes again differ by a few bytes. */
#define SIZE_TOLERANCE 32

#define SHOWN_KEY_BYTES 200

/* All of an id but the message's number within its change. */
#define CHANGE_ID_LENGTH (EVENT_ID_LENGTH - 2)

static RunId run_id;
static XLogReaderState *wal;
static uint64 max_bytes;
static const Options *options;
static List *known = NIL;

static bool sending_dead_letter = false;
static char *failed_event = NULL;

/* The change during whose encoding the last error was raised. */
static Refusal suspect;
static char suspect_event[EVENT_ID_LENGTH + 1];

void
refusals_configure(const Options *given)
{
	options = given;
}

/* Only such a one comes again under another id. No commit lies at an odd position. */
static bool
is_read(const char *event)
{
	return strchr("13579BDF", event[strcspn(event, "-") - 1]) != NULL;
}

static bool
matches(const Refusal *refusal, const Refusal *seen)
{
	int order = strcmp(seen->event, refusal->event);

	return refusal->of_change == seen->of_change &&
		   (order == 0 || (order > 0 && is_read(refusal->event) && is_read(seen->event) &&
						   refusal->print == seen->print && seen->print != 0 &&
						   labs(refusal->size - seen->size) <= SIZE_TOLERANCE));
}

static void
use_up(Refusal *refusal)
{
	refusal->used_at = wal->EndRecPtr;
	notes_post(run_id, note_of_refusal(refusal));
}

/*
 * For a worker that has caught up, with no backfill open and no rows held. What it has not
 * met will not come.
 */
void
refusals_expire(void)
{
	ListCell *cell;

	foreach (cell, known)
		if (XLogRecPtrIsInvalid(((Refusal *) lfirst(cell))->used_at) &&
			!XLogRecPtrIsInvalid(wal->EndRecPtr))
			use_up(lfirst(cell));
}

/* Each is met once. It takes the event's present id. */
static Refusal *
meet(const Refusal *seen)
{
	ListCell *cell;

	foreach (cell, known)
	{
		Refusal *refusal = lfirst(cell);

		if (!XLogRecPtrIsInvalid(refusal->used_at) || !matches(refusal, seen))
			continue;
		use_up(refusal);
		refusal->event = MemoryContextStrdup(TopMemoryContext, seen->event);
		return refusal;
	}
	return NULL;
}

static bool
change_is_skipped(const char *event)
{
	ListCell *cell;

	foreach (cell, known)
		if (((Refusal *) lfirst(cell))->skipped &&
			strncmp(((Refusal *) lfirst(cell))->event, event, CHANGE_ID_LENGTH) == 0)
			return true;
	return false;
}

static void
fail(Refusal refusal, const DeadLetter *letter)
{
	const char *table = letter->table.name;

	refusal.used_at = InvalidXLogRecPtr;
	notes_post(run_id, note_of_refusal(&refusal));
	failed_event = MemoryContextStrdup(TopMemoryContext, letter->event);
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("cannot deliver event %s of %s %s, with key %s and %lld bytes", letter->event,
			   table ? "table" : "topic", table ? table : letter->topic,
			   letter->key ? utf8_for_message(letter->key, SHOWN_KEY_BYTES) : "null",
			   (long long) letter->size),
		errdetail_internal("%s", refusal.reason),
		errhint(
			"Mend that and call cdc.resume(), or set on_error to dead_letter and resume, or pass it with cdc.skip_event()."));
}

static void
dispose_of(const Refusal *refusal, DeadLetter letter, Sink *sink)
{
	letter.reason = refusal->reason;
	if (!refusal->skipped && options->on_error == ON_ERROR_FAIL)
		fail(*refusal, &letter);
	if (letter.table.name)
		gaps_record_of_refusal(letter.table);
	if (refusal->skipped)
	{
		ereport(LOG, errmsg("event %s was skipped", letter.event));
		return;
	}
	if (letter.key && strlen(letter.key) > max_bytes / 8)
		letter.key = NULL;
	sending_dead_letter = true;
	emit_dead_letter(options, &letter, sink);
	sending_dead_letter = false;
	outbox_count_dead_letter();
}

static uint64
print_span(uint64 print, const Sink *sink, Span span)
{
	return print_add(print, sink->buffer.data + span.offset, span.length);
}

/* Without its schema, and the brace that closes both. */
static char *
key_text(const Sink *sink, const MessagePart *key)
{
	return key->present ? pnstrdup(sink->buffer.data + key->body.offset,
								   key->body.length - (key->prefix.length > 0))
						: NULL;
}

static bool
examine(Sink *sink, const Message *message, bool too_large)
{
	const char *event = sink->buffer.data + message->headers.offset + sizeof(EVENT_ID_HEADER);
	Refusal seen = {.event = pstrdup(event),
					.print = print_span(PRINT_START, sink, message->topic),
					.size = (int64) message_size(message)};
	const Refusal *refusal;

	if (message->key.present)
		seen.print =
			print_span(print_span(seen.print, sink, message->key.prefix), sink, message->key.body);
	refusal = meet(&seen);
	if (refusal == NULL && !too_large)
		return true;

	seen.skipped = change_is_skipped(seen.event);
	seen.reason =
		refusal
			? refusal->reason
			: psprintf(
				  "It is too large: the option kafka.message.max.bytes allows %llu bytes. Raise that and the topic's max.message.bytes, or %s.",
				  (unsigned long long) max_bytes,
				  sink->table.name ? "compress or exclude the large column"
								   : "turn the option logical_messages off");
	dispose_of(&seen,
			   (DeadLetter){.event = seen.event,
							.table = sink->table,
							.topic = pnstrdup(sink->buffer.data + message->topic.offset,
											  message->topic.length),
							.key = key_text(sink, &message->key),
							.size = seen.size},
			   sink);
	return false;
}

/* For each message. Leaks into the current memory context. */
bool
refusals_admit(Sink *sink, const Message *message)
{
	bool too_large = message_size(message) + message->headers.length > max_bytes;

	return (known == NIL && !too_large) || sending_dead_letter || examine(sink, message, too_large);
}

static Refusal
describe_change(const Change *change, const Outlet *outlet, char *event)
{
	write_event_id(event, outlet->source->transaction->commit_lsn, change->ordinal, PART_FIRST);
	return (Refusal){.event = event, .of_change = true, .print = change->address};
}

static bool
admit_change(const TablePlan *plan, const Change *change, const Outlet *outlet)
{
	char event[EVENT_ID_LENGTH + 1];
	Refusal seen = describe_change(change, outlet, event);
	const Refusal *refusal = meet(&seen);
	const Row *row = change->after ? change->after : change->before;

	if (refusal == NULL)
		return true;
	seen.skipped = refusal->skipped;
	seen.reason = refusal->reason;
	dispose_of(&seen,
			   (DeadLetter){.event = event,
							.table = {plan->shape->captured_as, plan->shape->stored_name},
							.key = row ? plan_describe_key(plan, row) : NULL,
							.size = row ? plan_row_bytes(plan, row) : 0},
			   outlet->sink);
	return false;
}

static void
suspect_change(const Change *change, const Outlet *outlet)
{
	suspect = describe_change(change, outlet, suspect_event);
}

/* Needs a transaction. What it loads stays in the current memory context. */
const ChangeGuard *
refusals_init(RunId run, XLogReaderState *reader, uint64 max_message_bytes)
{
	static ChangeGuard guard = {.failed = suspect_change};

	run_id = run;
	wal = reader;
	max_bytes = max_message_bytes;
	known = refusals_load(run);
	guard.admits = known != NIL ? admit_change : NULL;
	return &guard;
}

/* Returns true if the error is one event's, and the next worker will know what to do about it. */
bool
refusals_hand_on(const Link *shipper, const ErrorData *error, const char *failure)
{
	Refusal refusal = suspect;
	ListCell *cell;

	if (shipper->failed_event[0])
		refusal = (Refusal){.event = pstrdup(shipper->failed_event),
							.print = shipper->failed_print,
							.size = shipper->failed_size};
	else if (failed_event || refusal.event == NULL || !error_would_recur(error->sqlerrcode))
		return false;

	/* It was dealt with and failed all the same, or it cannot be found again. */
	foreach (cell, known)
		if (strcmp(((Refusal *) lfirst(cell))->event, refusal.event) == 0 ||
			(XLogRecPtrIsInvalid(((Refusal *) lfirst(cell))->used_at) &&
			 matches(lfirst(cell), &refusal)))
			return false;

	refusal.reason = pstrdup(failure);
	refusal.reason[0] = (char) pg_ascii_toupper(refusal.reason[0]);
	notes_post(run_id, note_of_refusal(&refusal));
	return true;
}

const char *
refusals_failed_event(void)
{
	return failed_event;
}
