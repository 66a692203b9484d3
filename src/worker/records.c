/* What the controller writes down for its workers. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"

#include "worker/records.h"

/* Returns the number of rows. The statement may use any of the parameters below. */
static uint64
execute(const char *statement, const Progress *progress)
{
	Oid types[] = {INT8OID, TEXTOID, TEXTOID, BOOLOID, OIDOID, INT4OID, LSNOID};
	Datum values[] = {Int64GetDatum(progress->run),
					  CStringGetTextDatum(progress->error),
					  CStringGetTextDatum(progress->failed_event),
					  BoolGetDatum(progress->outcome == OUTCOME_SLOT_LOST),
					  ObjectIdGetDatum(progress->gap_relid),
					  Int32GetDatum(progress->gap),
					  LSNGetDatum(progress->left_at)};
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
update_run(const char *changes, const Progress *progress)
{
	return execute(psprintf("UPDATE cdc._run SET %s WHERE id = "
							"(SELECT id FROM cdc._run WHERE id = $1 FOR UPDATE SKIP LOCKED)",
							changes),
				   progress) > 0;
}

bool
records_write_outcome(const Progress *progress)
{
	return update_run(
		progress->outcome == OUTCOME_SLOT_CREATED
			? "slot_created = true"
			: "state = 'FAILED', error = $2, failed_event = nullif($3, ''), slot_lost = $4",
		progress);
}

bool
records_write_left_at(const Progress *progress)
{
	return update_run("left_at = $7", progress);
}

bool
records_clear_left_at(const Progress *progress)
{
	return update_run("left_at = NULL", progress);
}

/* Nobody else writes to this table, so this never waits, and it is also where old rows go. */
void
records_write_gap(const Progress *progress)
{
	execute("DELETE FROM cdc._gap g WHERE NOT EXISTS (SELECT FROM cdc._run r WHERE r.id = g.run) "
			"OR NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = g.tbl)",
			progress);
	execute("INSERT INTO cdc._gap VALUES ($1, $5, $6) "
			"ON CONFLICT (run, tbl, kind) DO UPDATE SET noted_at = DEFAULT",
			progress);
}
