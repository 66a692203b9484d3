/* A worker's main loop: reads the WAL, and drives the output plugin into the outbox. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "replication/decode.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backfill/jobs.h"
#include "backfill/survey.h"
#include "backfill/vantage.h"
#include "capture/plugin.h"
#include "format/side_topics.h"
#include "worker/gaps.h"
#include "worker/limits.h"
#include "worker/outbox.h"
#include "worker/process.h"
#include "worker/progress.h"
#include "worker/shared.h"
#include "worker/stream.h"
#include "worker/turns.h"
#include "worker/wal_wait.h"
#include "worker/flushes.h"
#include "worker/refusals.h"
#include "worker/standbys.h"
#include "compat.h"
#include "worker/maintenance.h"
#include "worker/queue_size.h"

/* While there is a backlog, the outbox is attended to at least this often. */
#define PAGES_PER_FLUSH 128

#define STANDBY_PATIENCE_MS 1000

static RunId run_id;
static LogicalDecodingContext *context;
static Link *shipper;
static Sink *sink;
static bool is_streaming = false;
static const Options *options;
static StringInfo shipper_hello;
static Outcome outcome = OUTCOME_RETRY;

/* There is something to do between two records. */
static bool wants_attention = false;

/* How many configuration changes the transaction that is being replayed has taken in. */
static uint64 changes_seen;
static uint64 changes_at_start;

Outcome
stream_outcome(void)
{
	return outcome;
}

static void
restart(void)
{
	outcome = OUTCOME_RESTART;
	proc_exit(0);
}

static void
end_run_if_over(Outcome ending)
{
	if (ending == OUTCOME_RETRY)
		return;
	vantage_abandon();
	flushes_now();
	outbox_finish();
	outcome = ending;
	proc_exit(0);
}

/*
 * Configuration is reloaded between transactions. A worker that is stuck inside one would never
 * get there, and the change may be the very thing that it is waiting for.
 */
static void
on_stall(void)
{
	vantage_abandon();
	if (pg_atomic_read_u64(&shared->changes) != changes_seen)
		restart();
}

static void
on_stored(const Mark *mark)
{
	turns_see_stored(&mark->checkpoint);
	limits_record_row_events(mark->complete_row_events);
}

static void
take_configuration(const Configuration *configuration)
{
	StringInfo hello = link_hello(configuration->pipeline);

	if (hello->len != shipper_hello->len ||
		memcmp(hello->data, shipper_hello->data, hello->len) != 0)
		restart();
	options = configuration->options;
	queue_size_configure(options, &shipper->abilities);
	jobs_take(configuration->backfills);
	limits_configure(options);
	flushes_configure(options);
	refusals_configure(options);
}

static void
count_change(CapturedRelation *relation, const Transaction *transaction, ChangeOp op)
{
	TableProgress *table = relation->host_data;
	pg_atomic_uint64 *count;

	if (table == NULL)
	{
		table = relation->host_data = progress_of_table(run_id, relation->rule.relid);
		queue_size_see_table(relation->rule.relid);
	}
	count = &table->counts[op == OP_UPDATE	   ? COUNT_UPDATES
						   : op == OP_DELETE   ? COUNT_DELETES
						   : op == OP_TRUNCATE ? COUNT_TRUNCATES
											   : COUNT_INSERTS];
	pg_atomic_write_u64(count, pg_atomic_read_u64(count) + 1);
	pg_atomic_write_u64(&table->last_commit_time, transaction->commit_time);
	outbox_count_row_event();
}

/* Call between transactions. Returns the milliseconds until the next one is due. */
static long
send_heartbeat_if_due(TimestampTz now)
{
	static TimestampTz last_sent = 0;
	long interval = options->heartbeat_interval;
	long remaining =
		TimestampDifferenceMilliseconds(now, TimestampTzPlusMilliseconds(last_sent, interval));
	MemoryContext outer;

	if (interval == 0)
		return LONG_MAX;
	if (remaining > 0)
		return remaining;

	outer = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder heartbeat", ALLOCSET_SMALL_SIZES));
	emit_heartbeat(options, MyReplicationSlot->data.confirmed_flush, sink);
	MemoryContextDelete(MemoryContextSwitchTo(outer));
	last_sent = now;
	return interval;
}

static void
event_done(const Transaction *transaction, uint64 ordinal)
{
	outbox_reach_change(transaction, ordinal);
	flushes_after_event();
}

/* See wal_mark(). */
static bool
asks_for_flush(XLogReaderState *record)
{
	return XLogRecGetRmid(record) == RM_XLOG_ID &&
		   (XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_NOOP &&
		   XLogRecGetDataLen(record) == 1 && *XLogRecGetData(record);
}

/* What compaction holds is left to the next worker, since a new rule may be why this one stops. */
void
stream_drain(long timeout_ms)
{
	if (is_streaming)
		outbox_drain(timeout_ms);
}

/* Returns the milliseconds until something is. */
static long
see_what_is_due(TimestampTz now)
{
	long turn = turns_due_in(now);
	long limit = limits_due_in(now);
	long due = Min(turn, limit);

	wants_attention = due == 0;
	return due;
}

/* The server's own reader would poll every millisecond, and attend to nothing meanwhile. */
static void
wait_for_wal(XLogRecPtr wanted)
{
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		long until_heartbeat = send_heartbeat_if_due(now);
		long until_maintenance =
			maintenance_attend(run_id, plugin_configuration(context)->pipeline, now);
		long until_flush = flushes_if_due(now);
		long until_due;
		long timeout_ms;

		if (GetFlushRecPtr(NULL) >= wanted)
		{
			see_what_is_due(now);
			return;
		}
		outbox_reach_time(now);
		outbox_flush_all();
		if (!jobs_are_open() && until_flush == LONG_MAX)
			refusals_expire();

		/* What holds the shipper up may be a message that today's configuration would not make. */
		if (outbox_is_troubled() && pg_atomic_read_u64(&shared->changes) != changes_at_start)
			restart();

		/* It takes a record to get out of the reader. */
		until_due = see_what_is_due(now);
		if (wants_attention)
			wal_mark(false);
		else if (outbox_rest())
			continue;

		timeout_ms = wal_wait_begin(wanted);
		until_due = Min(until_due, until_maintenance);
		if (timeout_ms > 0)
			link_wait(shipper, Min(Min(timeout_ms, until_due), Min(until_heartbeat, until_flush)),
					  WAIT_EVENT("Wal"));
		wal_wait_end();
		process_reload_settings();
	}
}

static int
read_page(XLogReaderState *reader, XLogRecPtr page, int length, XLogRecPtr record, char *buffer)
{
	static unsigned pages_read = 0;

	if (++pages_read % PAGES_PER_FLUSH == 0)
	{
		outbox_flush();
		process_reload_settings();
		if (!IsTransactionState())
			pgstat_report_stat(false);
	}
	wait_for_wal(page + length);
	return read_local_xlog_page(reader, page, length, record, buffer);
}

/* A commit that they have wakes us. For all else there is only polling. */
static void
wait_for_standbys(XLogRecPtr lsn)
{
	TimestampTz began = GetCurrentTimestamp();

	while (!standbys_have(lsn))
	{
		TimestampTz now = GetCurrentTimestamp();
		long waited = TimestampDifferenceMilliseconds(began, now);

		/* A backfill's turn must not last, and in its transaction we would miss a new setting. */
		if (waited > STANDBY_PATIENCE_MS && IsTransactionState())
			restart();
		flushes_if_due(now);
		outbox_flush_all();
		if (waited > STANDBY_PATIENCE_MS)
			progress_report(run_id,
							"changes are held back until the synchronous standbys have them");
		wal_wait_for_commit();
		link_wait(shipper, Min(1 + waited / 8, STANDBY_PATIENCE_MS), WAIT_EVENT("Standby"));
		wal_wait_end();
		process_reload_settings();
	}
}

/* Returns an invalid id unless the record is the commit of a transaction in this database. */
static TransactionId
parse_commit(XLogReaderState *record, xl_xact_parsed_commit *commit)
{
	uint8 kind = XLogRecGetInfo(record) & XLOG_XACT_OPMASK;

	if (XLogRecGetRmid(record) != RM_XACT_ID ||
		(kind != XLOG_XACT_COMMIT && kind != XLOG_XACT_COMMIT_PREPARED))
		return InvalidTransactionId;
	ParseCommitRecord(XLogRecGetInfo(record), (xl_xact_commit *) XLogRecGetData(record), commit);
	if (commit->dbId != MyDatabaseId)
		return InvalidTransactionId;
	return kind == XLOG_XACT_COMMIT ? XLogRecGetXid(record) : commit->twophase_xid;
}

static void
decode_record(void)
{
	XLogReaderState *record = context->reader;
	xl_xact_parsed_commit commit;
	char *problem = NULL;
	TransactionId xid;

	if (XLogReadRecord(record, &problem) == NULL)
		elog(ERROR, "could not read the WAL: %s", problem ? problem : "no record found");
	if (unlikely(!standbys_have(record->EndRecPtr)))
		wait_for_standbys(record->EndRecPtr);
	changes_seen = pg_atomic_read_u64(&shared->changes);

	xid = parse_commit(record, &commit);
	if (TransactionIdIsValid(xid))
	{
		if (limits_exclude_commit(record->ReadRecPtr, commit.xact_time))
			end_run_if_over(OUTCOME_TIME_LIMIT);
		vantage_see_commit(xid, commit.subxacts, commit.nsubxacts);
		survey_begin(context, xid, &commit);
	}
	LogicalDecodingProcessRecord(context, record);
	if (TransactionIdIsValid(xid))
		survey_end(gaps_record);
	MemoryContextSwitchTo(TopMemoryContext);

	outbox_reach_position(record->EndRecPtr);
	if (asks_for_flush(record))
		flushes_now();
	else if (TransactionIdIsValid(xid))
		flushes_after_commit();
	if (TransactionIdIsValid(xid) && limits_have_all_events())
		end_run_if_over(limits_outcome(record->EndRecPtr, commit.xact_time));
	CHECK_FOR_INTERRUPTS();
}

/* Returns from where to go on. */
static Checkpoint
connect_to_destination(const Run *run)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "cdc_decoder start", ALLOCSET_DEFAULT_SIZES);
	Pipeline *pipeline;
	Checkpoint start;

	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	pipeline = pipeline_load_part(run->pipeline, NIL);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	shipper_hello = link_hello(pipeline);

	if (!receipts_resume(
			run_id,
			outbox_connect(run_id, shipper, pipeline,
						   (OutboxHooks){refusals_admit, on_stall, on_stored, gaps_record_of_copy}),
			&start))
	{
		outcome = OUTCOME_SLOT_LOST;
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the destination has changes that this server does not"),
			errdetail(
				"Another server has taken over, or this one was promoted or restored without them."),
			errhint("On the right server, cdc.start() begins a new run, with a new backfill."));
	}
	MemoryContextDelete(memory);
	turns_resume(run_id, &start, shipper->abilities.has_transactions);
	return start;
}

static void
begin_decoding(const Run *run, Checkpoint start)
{
	List *plugin_options =
		list_make1(makeDefElem("pipeline", (Node *) makeString(run->pipeline), -1));
	CaptureHost host = {.run = run_id,
						.resume_commit_lsn = start.commit_lsn,
						.resume_ordinal = start.ordinal,
						.count_change = count_change,
						.event_done = event_done,
						.note_gap = gaps_record_of_change,
						.meet_plan = flushes_meet_plan,
						.is_read_by_address = jobs_read_by_address,
						.see_row = survey_see_row,
						.reloaded = take_configuration};
	const Configuration *configuration;

	CheckLogicalDecodingRequirements();
	context =
		CreateDecodingContext(InvalidXLogRecPtr, plugin_options, false,
							  XL_ROUTINE(.page_read = read_page, .segment_open = wal_segment_open,
										 .segment_close = wal_segment_close),
							  NULL, NULL, NULL);
	configuration = plugin_configuration(context);

	host.sink = sink = outbox_open(start);
	host.compactor = flushes_init(sink, configuration->database_name);
	limits_init(run, start);
	gaps_init(run_id, context);

	StartTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	host.guard = refusals_init(run_id, context->reader, shipper->abilities.max_message_bytes);
	turns_init(context, &host, decode_record);
	plugin_attach_host(context, &host);
	take_configuration(configuration);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);

	XLogBeginRead(context->reader, MyReplicationSlot->data.restart_lsn);
	InvalidateSystemCaches();
	is_streaming = true;
}

static void
attend(void)
{
	TimestampTz now = GetCurrentTimestamp();

	end_run_if_over(limits_outcome(context->reader->EndRecPtr, now));
	wants_attention = turns_due_in(now) == 0 && limits_due_in(now) > 0;
	if (wants_attention)
		turns_take();
}

void
stream_run(const Run *run, Link *link)
{
	run_id = run->id;
	shipper = link;
	changes_at_start = changes_seen = pg_atomic_read_u64(&shared->changes);
	wal_wait_listen();
	begin_decoding(run, connect_to_destination(run));

	for (;;)
	{
		decode_record();
		while (unlikely(wants_attention))
			attend();
	}
}
