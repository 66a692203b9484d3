/* A worker's main loop: reads the WAL, and drives the output plugin into the outbox. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "catalog/pg_control.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "replication/decode.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "capture/plugin.h"
#include "format/side_topics.h"
#include "worker/outbox.h"
#include "worker/process.h"
#include "worker/progress.h"
#include "worker/shared.h"
#include "worker/stream.h"
#include "worker/wal_wait.h"

/* While there is a backlog, the outbox is attended to at least this often. */
#define PAGES_PER_FLUSH 128

#define CONTROLLER_PATIENCE_MS 1000

static RunId run_id;
static Link *shipper;
static Sink *sink;
static Compactor *compactor;
static bool draining = false;
static const Options *options;
static StringInfo shipper_hello;
static bool restarting = false;

/* How many configuration changes the transaction that is being replayed has taken in. */
static uint64 changes_seen;
static uint64 changes_at_start;

bool
stream_wants_restart(void)
{
	return restarting;
}

static void
restart(void)
{
	restarting = true;
	proc_exit(0);
}

/*
 * Configuration is reloaded between transactions. A worker that is stuck inside one would never
 * get there, and the change may be the very thing that it is waiting for.
 */
static void
restart_if_reconfigured(void)
{
	if (pg_atomic_read_u64(&shared->changes) != changes_seen)
		restart();
}

static void
take_configuration(const Pipeline *pipeline)
{
	StringInfo hello = link_hello(pipeline);

	if (hello->len != shipper_hello->len ||
		memcmp(hello->data, shipper_hello->data, hello->len) != 0)
		restart();
	options = pipeline->options;
	outbox_set_limit(options->queue_size);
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
}

static bool
gap_is_recorded(const Progress *progress, void *arg)
{
	return !OidIsValid(progress->gap_relid);
}

/* The slot must not pass a gap that a crash could make us forget. */
static void
note_gap(Oid relid, Gap gap)
{
	Progress *progress = progress_lock(run_id);

	progress->gap_relid = relid;
	progress->gap = gap;
	progress_unlock(progress);
	do
		shared_wake_controller();
	while (!progress_await(run_id, gap_is_recorded, NULL, CONTROLLER_PATIENCE_MS));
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

/* cdc.wait() writes such a record, and waits for all that comes before it. */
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

/* The server's own reader would poll every millisecond, and attend to nothing meanwhile. */
static void
wait_for_wal(XLogRecPtr wanted)
{
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		long until_heartbeat = send_heartbeat_if_due(now);
		long until_flush = flush_compacted_if_due(now);
		long timeout_ms;

		if (GetFlushRecPtr(NULL) >= wanted)
			return;
		outbox_reach_time(now);
		outbox_flush();

		/* What holds the shipper up may be a message that today's configuration would not make. */
		if (outbox_is_troubled() && pg_atomic_read_u64(&shared->changes) != changes_at_start)
			restart();

		timeout_ms = wal_wait_begin(wanted);
		if (timeout_ms > 0)
			link_wait(shipper, Min(timeout_ms, Min(until_heartbeat, until_flush)));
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

static LogicalDecodingContext *
begin_decoding(const Run *run)
{
	Checkpoint start = starting_checkpoint();
	List *plugin_options =
		list_make1(makeDefElem("pipeline", (Node *) makeString(run->pipeline), -1));
	CaptureHost host = {.resume_commit_lsn = start.commit_lsn,
						.resume_ordinal = start.ordinal,
						.count_change = count_change,
						.event_done = event_done,
						.note_gap = note_gap,
						.reloaded = take_configuration};
	LogicalDecodingContext *context;
	const Pipeline *pipeline;
	Progress *progress;

	CheckLogicalDecodingRequirements();
	context =
		CreateDecodingContext(InvalidXLogRecPtr, plugin_options, false,
							  XL_ROUTINE(.page_read = read_page, .segment_open = wal_segment_open,
										 .segment_close = wal_segment_close),
							  NULL, NULL, NULL);
	pipeline = plugin_pipeline(context);

	shipper_hello = link_hello(pipeline);
	link_start(shipper, pipeline);
	progress = progress_lock(run_id);
	progress->shipper_pid = shipper->pid;
	progress_unlock(progress);

	host.sink = sink = outbox_open(run_id, shipper, start, restart_if_reconfigured);
	StartTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	host.compactor = compactor =
		compactor_create(sink, get_database_name(MyDatabaseId), after_compacted_change);
	CommitTransactionCommand();
	outbox_hold_back_while(&compactor_held(compactor)->rows);
	take_configuration(pipeline);
	plugin_attach_host(context, &host);

	XLogBeginRead(context->reader, MyReplicationSlot->data.restart_lsn);
	InvalidateSystemCaches();
	return context;
}

void
stream_run(const Run *run, Link *link)
{
	LogicalDecodingContext *context;

	run_id = run->id;
	shipper = link;
	changes_at_start = changes_seen = pg_atomic_read_u64(&shared->changes);
	wal_wait_listen();
	context = begin_decoding(run);

	for (;;)
	{
		char *problem = NULL;

		if (XLogReadRecord(context->reader, &problem) == NULL)
			elog(ERROR, "could not read the WAL: %s", problem ? problem : "no record found");
		changes_seen = pg_atomic_read_u64(&shared->changes);
		LogicalDecodingProcessRecord(context, context->reader);
		outbox_reach_position(context->reader->EndRecPtr);
		if (asks_for_flush(context->reader))
			flush_compacted();
		CHECK_FOR_INTERRUPTS();
	}
}
