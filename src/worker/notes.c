/*
 * What a worker, which cannot write to tables, has the controller record.
 *
 * A note stays in shared memory until its transaction has committed, so it outlasts both processes.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "compat.h"
#include "worker/notes.h"
#include "worker/progress.h"
#include "worker/shared.h"
#include "backfill/vantage.h"
#include "worker/process.h"
#include "worker/standbys.h"

#define CONTROLLER_PATIENCE_MS 1000

typedef struct PostedNote
{
	dsa_pointer next;
	char note[FLEXIBLE_ARRAY_MEMBER];
} PostedNote;

static size_t
note_size(const Note *note)
{
	return offsetof(Note, json) + strlen(note->json) + 1;
}

/* Frees the text. */
static Note *
note_create(const char *function, char *json)
{
	Note *note = palloc0(offsetof(Note, json) + strlen(json) + 1);

	strlcpy(note->function, function, sizeof(note->function));
	memcpy(note->json, json, strlen(json) + 1);
	pfree(json);
	return note;
}

static void
add_key(StringInfo json, const char *name, const bytea *key)
{
	if (key == NULL)
		return;
	appendStringInfo(json, ",\"%s\":\"\\\\x", name);
	enlargeStringInfo(json, 2 * (int) VARSIZE_ANY_EXHDR(key));
	json->len += (int) hex_encode(VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key), json->data + json->len);
	appendStringInfoChar(json, '"');
}

static void
add_text(StringInfo json, const char *name, const char *text)
{
	if (text == NULL)
		return;
	appendStringInfo(json, ",\"%s\":", name);
	escape_json(json, text);
}

Note *
note_of_gap(const Gap *gap)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json,
					 "{\"tbl\":%u,\"kind\":%d,\"at\":\"%X/%X\",\"sorted_by\":%u,"
					 "\"mend\":%d,\"is_over\":%d,\"spoils\":%d",
					 gap->table, gap->kind, LSN_FORMAT_ARGS(gap->at), gap->sorted_by,
					 gap_is_mended_by_itself(gap), gap->is_over, gap_spoils_backfill(gap));
	if (OidIsValid(gap->part))
		appendStringInfo(&json, ",\"part\":%u", gap->part);
	add_key(&json, "key", gap->key);
	appendStringInfoChar(&json, '}');
	return note_create("_record_gap", json.data);
}

Note *
note_of_chunk(const Job *job, const char *problem, int report_interval)
{
	static const char *const states[] = {[JOB_RUNNING] = "RUNNING",
										 [JOB_FINISHED] = "FINISHED",
										 [JOB_CANCELLED] = "CANCELLED",
										 [JOB_FAILED] = "FAILED"};
	const Backfill *backfill = &job->backfill;
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(
		&json,
		"{\"id\":%lld,\"state\":\"%s\",\"begins_at\":\"%X/%X\",\"streamed_from\":%llu,"
		"\"member\":%u,\"sorted_by\":%u,\"rows_done\":%lld,\"rows_sent\":%lld,"
		"\"milliseconds\":%lld,\"report_interval\":%d,\"chunk_lsn\":\"%X/%X\"",
		(long long) backfill->id, states[job->state], LSN_FORMAT_ARGS(backfill->begins_at),
		(unsigned long long) U64FromFullTransactionId(backfill->streamed_from),
		backfill->cursor.member, backfill->cursor.sorted_by, (long long) backfill->rows_done,
		(long long) backfill->rows_sent, (long long) backfill->milliseconds, report_interval,
		LSN_FORMAT_ARGS(job->chunk_lsn));
	add_key(&json, "streamed_too", backfill->streamed_too);
	add_key(&json, "next_key", backfill->cursor.next_key);
	add_key(&json, "last_key", backfill->cursor.last_key);
	add_text(&json, "problem", problem);
	appendStringInfoChar(&json, '}');
	return note_create("_record_chunk", json.data);
}

/* With "resumes", a new worker goes on from there, and what is not stored by then never will be. */
Note *
note_of_checkpoint(const Checkpoint *stored, bool resumes)
{
	return note_create("_record_checkpoint",
					   psprintf("{\"lsn\":\"%X/%X\",\"chunk_lsn\":\"%X/%X\",\"resumes\":%d}",
								LSN_FORMAT_ARGS(stored->lsn), LSN_FORMAT_ARGS(stored->chunk_lsn),
								resumes));
}

Note *
note_of_refusal(const Refusal *refusal)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(
		&json,
		"{\"print\":%lld,\"size\":%lld,\"of_change\":%d,\"skipped\":%d,\"used_at\":\"%X/%X\",\"event\":",
		(long long) refusal->print, (long long) refusal->size, refusal->of_change, refusal->skipped,
		LSN_FORMAT_ARGS(refusal->used_at));
	escape_json(&json, refusal->event);
	appendStringInfoString(&json, ",\"reason\":");
	escape_json(&json, refusal->reason);
	appendStringInfoChar(&json, '}');
	return note_create("_record_refusal", json.data);
}

/* "result" is the shipper's JSON. The other two may be NULL. */
Note *
note_of_maintenance(const char *copy, const char *result, const char *error)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"result\":%s", result);
	add_text(&json, "copy", copy);
	add_text(&json, "error", error);
	appendStringInfoChar(&json, '}');
	return note_create("_record_maintenance", json.data);
}

Note *
note_of_row_events(uint64 count)
{
	return note_create("_record_row_events", psprintf("%llu", (unsigned long long) count));
}

static PostedNote *
posted(dsa_pointer pointer)
{
	return dsa_get_address(progress_area(), pointer);
}

/* Frees the note. */
void
notes_post(RunId run, Note *note)
{
	dsa_pointer pointer = dsa_allocate0(progress_area(), sizeof(PostedNote) + note_size(note));
	Progress *progress;

	memcpy(posted(pointer)->note, note, note_size(note));
	pfree(note);

	progress = progress_lock(run);
	if (DsaPointerIsValid(progress->first_note))
		posted(progress->last_note)->next = pointer;
	else
		progress->first_note = pointer;
	progress->last_note = pointer;
	progress_unlock(progress);
	shared_wake_controller();
}

static bool
all_are_recorded(const Progress *progress, void *arg)
{
	return !DsaPointerIsValid(progress->first_note);
}

/* Returns false if some are still to be recorded after that time. */
bool
notes_await(RunId run, long timeout_ms)
{
	return progress_await(run, all_are_recorded, NULL, timeout_ms);
}

/* Returns once they are committed, and standbys have had their time to get them. */
void
notes_settle(RunId run)
{
	XLogRecPtr recorded_at;

	while (!notes_await(run, CONTROLLER_PATIENCE_MS))
	{
		vantage_abandon();
		shared_wake_controller();
	}
	recorded_at = GetFlushRecPtr(NULL);
	for (int naps = 0; !standbys_have(recorded_at) && naps < CONTROLLER_PATIENCE_MS; naps++)
		process_sleep(1);
}

/* Returns copies. */
List *
notes_peek(RunId run)
{
	List *notes = NIL;
	Progress *progress;

	if (!DsaPointerIsValid(progress_read(run).first_note))
		return NIL;
	progress = progress_lock(run);
	for (dsa_pointer at = progress->first_note; DsaPointerIsValid(at); at = posted(at)->next)
	{
		const Note *note = (const Note *) posted(at)->note;

		notes = lappend(notes, memcpy(palloc(note_size(note)), note, note_size(note)));
	}
	progress_unlock(progress);
	return notes;
}

void
notes_remove(RunId run, int count)
{
	Progress *progress = progress_lock(run);

	for (int i = 0; i < count; i++)
		progress_drop_note(progress);
	progress->notes_recorded += count;
	progress_unlock(progress);
}
