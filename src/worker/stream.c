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

/* While there is a backlog, the outbox is attended to at least this often. */
#define PAGES_PER_FLUSH 128

static RunId run_id;
static LogicalDecodingContext *context;
static Link *shipper;
static Sink *sink;
static Compactor *compactor;
static bool draining = false;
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
	compactor_flush(compactor);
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
on_stored(uint64 row_events)
{
	turns_report_stored();
	limits_record_row_events(row_events);
}

static void
take_configuration(const Configuration *configuration)
{
	StringInfo hello = link_hello(configuration->pipeline);

	if (hello->len != shipper_hello->len ||
		memcmp(hello->data, shipper_hello->data, hello->len) != 0)
		restart();
	options = configuration->options;
	outbox_set_limit(options->queue_size);
	jobs_take(configuration->backfills);
	limits_configure(options);
}

static void
count_change(CapturedRelation *relation, const Transaction *transaction, ChangeOp op)
{
	TableProgress *table = relation->host_data;
	pg_atomic_uint64 *count;

	if (table == NULL)
		table = relation->host_data = progress_of_table(run_id, relation->rule.relid);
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
after_compacted_change(void)
{
	if (!draining)
		outbox_flush_if_full();
}

static void
flush_compacted(void)
{
	if (compactor_held(compactor)->rows == 0)
		return;
	compactor_flush(compactor);
	outbox_flush();
}

static void
event_done(const Transaction *transaction, uint64 ordinal)
{
	const Held *held = compactor_held(compactor);

	outbox_reach_change(transaction, ordinal);
	if (held->rows >= options->flush_rows || held->bytes >= options->flush_bytes)
		flush_compacted();
}

/* Returns the milliseconds until a flush is due. */
static long
flush_compacted_if_due(TimestampTz now)
{
	const Held *held = compactor_held(compactor);
	long remaining = TimestampDifferenceMilliseconds(
		now, TimestampTzPlusMilliseconds(held->since, options->flush_interval));

	if (held->rows > 0 && remaining > 0)
		return remaining;
	flush_compacted();
	return LONG_MAX;
}

/* Whoever calls wal_mark() waits for all that comes before it. */
static bool
asks_for_flush(XLogReaderState *record)
{
	return XLogRecGetRmid(record) == RM_XLOG_ID &&
		   (XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_NOOP;
}

/* What compaction holds is left to the next worker, since a new rule may be why this one stops. */
void
stream_drain(long timeout_ms)
{
	draining = true;
	if (compactor)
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
		long until_flush = flush_compacted_if_due(now);
		long until_due;
		long timeout_ms;

		if (GetFlushRecPtr(NULL) >= wanted)
		{
			see_what_is_due(now);
			return;
		}
		outbox_reach_time(now);
		outbox_flush();

		/* What holds the shipper up may be a message that today's configuration would not make. */
		if (outbox_is_troubled() && pg_atomic_read_u64(&shared->changes) != changes_at_start)
			restart();

		/* It takes a record to get out of the reader. */
		until_due = see_what_is_due(now);
		if (wants_attention)
			wal_mark();

		timeout_ms = wal_wait_begin(wanted);
		if (timeout_ms > 0)
			link_wait(shipper, Min(Min(timeout_ms, until_due), Min(until_heartbeat, until_flush)));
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

/* The slot knows whole transactions. An earlier worker may have left how far into the next. */
static Checkpoint
starting_checkpoint(void)
{
	Checkpoint checkpoint = progress_read(run_id).checkpoint;

	checkpoint.version = CHECKPOINT_VERSION;
	checkpoint.run = run_id;
	checkpoint.lsn = MyReplicationSlot->data.confirmed_flush;
	return checkpoint;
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
		flush_compacted();
	if (TransactionIdIsValid(xid) && limits_have_all_events())
		end_run_if_over(limits_outcome(record->EndRecPtr, commit.xact_time));
	CHECK_FOR_INTERRUPTS();
}

static void
begin_decoding(const Run *run)
{
	Checkpoint start = starting_checkpoint();
	List *plugin_options =
		list_make1(makeDefElem("pipeline", (Node *) makeString(run->pipeline), -1));
	CaptureHost host = {.run = run_id,
						.resume_commit_lsn = start.commit_lsn,
						.resume_ordinal = start.ordinal,
						.count_change = count_change,
						.event_done = event_done,
						.note_gap = gaps_record_of_change,
						.wants_whole_rows = jobs_read_by_address,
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

	shipper_hello = link_hello(configuration->pipeline);
	outbox_connect(run_id, shipper, configuration->pipeline);

	host.sink = sink = outbox_open(start, (OutboxHooks){on_stall, on_stored});
	host.compactor = compactor =
		compactor_create(sink, configuration->database_name, after_compacted_change);
	outbox_hold_back_while(&compactor_held(compactor)->rows);
	limits_init(run, start);
	gaps_init(run_id, context);
	turns_init(run_id, context, &host, decode_record);

	StartTransactionCommand();
	plugin_attach_host(context, &host);
	take_configuration(configuration);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);

	XLogBeginRead(context->reader, MyReplicationSlot->data.restart_lsn);
	InvalidateSystemCaches();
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
	begin_decoding(run);

	for (;;)
	{
		decode_record();
		while (unlikely(wants_attention))
			attend();
	}
}
