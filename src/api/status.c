/* What the status views read from shared memory. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/result.h"
#include "catalog/gap.h"
#include "worker/process.h"
#include "worker/progress.h"
#include "worker/shared.h"
#include "catalog/store.h"

SQL_FUNCTION(cdc_is_preloaded);
SQL_FUNCTION(cdc_run_progress);
SQL_FUNCTION(cdc_table_progress);
SQL_FUNCTION(cdc_gap_description);
SQL_FUNCTION(cdc_version_problem);

Datum
cdc_is_preloaded(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(shared != NULL);
}

Datum
cdc_version_problem(PG_FUNCTION_ARGS)
{
	const char *problem = store_version_problem();

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

Datum
cdc_run_progress(PG_FUNCTION_ARGS)
{
	Progress progress = progress_read(PG_GETARG_INT64(0));
	ResultRow row = {0};

	result_add_unless_zero(&row, Int32GetDatum(progress.worker_pid));
	result_add_unless_zero(&row, Int32GetDatum(progress.shipper_pid));
	result_add_unless_zero(&row, TimestampTzGetDatum(progress.complete_as_of));
	result_add(&row, Int64GetDatum((int64) progress.events));
	result_add(&row, Int64GetDatum((int64) progress.bytes));
	result_add(&row, Int64GetDatum((int64) progress.dead_letters));
	result_add(
		&row, Float8GetDatum(progress_rate(&progress, progress.event_rate, GetCurrentTimestamp())));
	result_add(&row,
			   Float8GetDatum(progress_rate(&progress, progress.byte_rate, GetCurrentTimestamp())));
	result_add_text(&row, progress.wal_warning[0] ? progress.wal_warning : NULL);
	result_add_text(&row, progress.error[0] ? progress.error
						  : progress.worker_pid == 0 && shared_controller_is_starved()
							  ? NO_WORKER_SLOT_MESSAGE
							  : NULL);
	return result_record(fcinfo, &row);
}

/* (run, table) */
Datum
cdc_table_progress(PG_FUNCTION_ARGS)
{
	TableProgress table = progress_read_table(PG_GETARG_INT64(0), PG_GETARG_OID(1));
	ResultRow row = {0};

	for (int i = 0; i < TABLE_COUNTERS; i++)
		result_add(&row, Int64GetDatum((int64) pg_atomic_read_u64(&table.counts[i])));
	result_add_unless_zero(
		&row, TimestampTzGetDatum((TimestampTz) pg_atomic_read_u64(&table.last_commit_time)));
	return result_record(fcinfo, &row);
}

Datum
cdc_gap_description(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(gap_description(PG_GETARG_INT32(0))));
}
