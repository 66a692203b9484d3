/* What the controller writes down for its workers. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"

#include "worker/notes.h"
#include "worker/records.h"

/* Returns the number of rows. The statement may use any of the parameters below. */
static uint64
execute(const char *statement, const Progress *progress, const char *json)
{
	Oid types[] = {INT8OID, TEXTOID, TEXTOID, LSNOID, TEXTOID};
	Datum values[] = {Int64GetDatum(progress->run), CStringGetTextDatum(progress->error),
					  CStringGetTextDatum(progress->failed_event), LSNGetDatum(progress->left_at),
					  CStringGetTextDatum(json)};
	uint64 rows;

	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_execute_with_args(statement, lengthof(types), types, values, NULL, false, 0) < 0)
		elog(ERROR, "could not execute: %s", statement);
	rows = SPI_processed;
	PopActiveSnapshot();
	SPI_finish();
	return rows;
}

/* Returns false if a user's transaction holds the run's row, for which we must not wait. */
static bool
update_run(const char *changes, const char *condition, const Progress *progress)
{
	return execute(psprintf("UPDATE cdc._run SET %s WHERE id = "
							"(SELECT id FROM cdc._run WHERE id = $1 AND %s FOR UPDATE SKIP LOCKED)",
							changes, condition),
				   progress, "") > 0;
}

#define FAILURE "state = 'FAILED', error = $2, failed_event = nullif($3, '')"

bool
records_write_outcome(const Progress *progress)
{
	static const char *const changes[] = {
		[OUTCOME_SLOT_CREATED] = "slot_created = true",
		[OUTCOME_FAILED] = FAILURE,
		[OUTCOME_SLOT_LOST] = FAILURE ", slot_lost = true",

		/* A backfill may have been asked for meanwhile. */
		[OUTCOME_FINISHED] = "state = CASE WHEN EXISTS (SELECT FROM cdc._tracked_backfill "
							 "WHERE run = $1 AND is_open) THEN state ELSE 'FINISHED' END",
		[OUTCOME_TIME_LIMIT] = "state = 'TIME_LIMIT_REACHED'",
		[OUTCOME_EVENT_LIMIT] = "state = 'EVENT_LIMIT_REACHED'",
	};

	return update_run(changes[progress->outcome], "state = 'RUNNING'", progress);
}

/* A run that someone is just ending, or has ended, is left as it is. */
void
records_write_loss(RunId run, const char *error)
{
	Progress progress = {.run = run};

	progress_set_error(&progress, error, NULL);
	update_run(FAILURE ", slot_lost = true", "NOT cdc._has_ended(state)", &progress);
}

bool
records_write_left_at(const Progress *progress)
{
	return update_run("left_at = $4", "true", progress);
}

bool
records_clear_left_at(const Progress *progress)
{
	return update_run("left_at = NULL", "true", progress);
}

void
records_write_notes(RunId run, List *notes)
{
	Progress progress = {.run = run};
	ListCell *cell;

	foreach (cell, notes)
		execute(psprintf("SELECT cdc.%s($1, $5::jsonb)", ((Note *) lfirst(cell))->function),
				&progress, ((Note *) lfirst(cell))->json);
}

void
records_collect_garbage(void)
{
	execute("SELECT cdc._collect_garbage()", &(Progress){0}, "");
}
