/* The output plugin's callbacks: they turn what decoding replays into Changes. */
#include "postgres.h"

#include "access/xact.h"
#include "replication/origin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/configuration.h"
#include "capture/plugin.h"
#include "capture/standalone.h"
#include "capture/wal_row.h"
#include "compat.h"

typedef struct Capture
{
	Configuration *configuration;
	PlanCache *plans;
	CaptureHost host;
	Source source;
	MemoryContext change_memory;

	Transaction transaction;
	uint64 ordinal;
	uint64 delivered_before; /* changes at the start of this transaction */
	bool sent_any;
} Capture;

static void
capture_startup(LogicalDecodingContext *context, OutputPluginOptions *output, bool creating_slot)
{
	bool own_transaction = !IsTransactionState();
	Capture *capture;

	output->output_type = standalone_output_type();
	if (creating_slot)
		return;

	if (own_transaction)
		StartTransactionCommand();
	MemoryContextSwitchTo(context->context);

	capture = palloc0(sizeof(Capture));
	capture->change_memory =
		AllocSetContextCreate(context->context, "cdc_decoder change", ALLOCSET_DEFAULT_SIZES);
	capture->configuration = configuration_create(context->output_plugin_options);
	capture->plans = plan_cache_create(capture->configuration);
	capture->host.sink = standalone_sink(context, capture->configuration->options->output);
	source_init(&capture->source, capture->configuration->database_name);
	context->output_plugin_private = capture;

	if (own_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(context->context);
}

const Pipeline *
plugin_pipeline(LogicalDecodingContext *context)
{
	return ((Capture *) context->output_plugin_private)->configuration->pipeline;
}

void
plugin_attach_host(LogicalDecodingContext *context, const CaptureHost *host)
{
	((Capture *) context->output_plugin_private)->host = *host;
}

static void
capture_begin(LogicalDecodingContext *context, ReorderBufferTXN *txn)
{
	Capture *capture = context->output_plugin_private;
	Transaction *transaction = &capture->transaction;
	char *origin = NULL;

	if (configuration_refresh(capture->configuration, txn))
	{
		plan_cache_invalidate_all(capture->plans);
		if (capture->host.reloaded)
			capture->host.reloaded(capture->configuration->pipeline);
	}
	plan_cache_drop_stale(capture->plans);

	/* The name is allocated in the transaction that replays this one. */
	if (txn->origin_id != InvalidRepOriginId && txn->origin_id != DoNotReplicateId)
		replorigin_by_oid(txn->origin_id, true, &origin);

	transaction->xid = txn->xid;
	transaction->commit_lsn = txn->final_lsn;
	transaction->commit_time = txn->xact_time.commit_time;
	transaction->origin = origin;
	transaction->origin_lsn = origin ? txn->origin_lsn : InvalidXLogRecPtr;
	source_begin(&capture->source, transaction);

	capture->ordinal = 0;
	capture->sent_any = false;
	capture->delivered_before =
		txn->final_lsn == capture->host.resume_commit_lsn ? capture->host.resume_ordinal : 0;
}

static void
capture_commit(LogicalDecodingContext *context, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	Capture *capture = context->output_plugin_private;

	if (capture->sent_any)
		capture->transaction.previous_end = txn->end_lsn;

	/* Lets a walsender answer its client while it has nothing to send. */
	OutputPluginUpdateProgress(context, !capture->sent_any);
}

/* Gives the change its ordinal. Returns the relation's plan, or NULL if it is not to be sent. */
static CapturedRelation *
admit(Capture *capture, Relation relation, Change *change)
{
	const Transaction *transaction = &capture->transaction;
	CapturedRelation *table;

	change->ordinal = ++capture->ordinal;
	if (change->ordinal <= capture->delivered_before)
		return NULL;

	table = plan_cache_get(capture->plans, relation);
	if (table->plan == NULL || plan_skips(table->plan->options, change->op))
		return NULL;
	if ((transaction->xid == table->rule.added_by ? change->lsn : transaction->commit_lsn) <
		table->rule.captured_from)
		return NULL;
	return table;
}

static void
send_change(Capture *capture, CapturedRelation *table, const Change *change)
{
	plan_apply(table->plan, change, &capture->source, capture->host.sink);
	capture->sent_any = true;
	if (capture->host.change_done)
		capture->host.change_done(&capture->transaction, change, table);
	else
		sink_empty(capture->host.sink);
}

static void
capture_change(LogicalDecodingContext *context, ReorderBufferTXN *txn, Relation relation,
			   ReorderBufferChange *decoded)
{
	Capture *capture = context->output_plugin_private;
	Change change = {.lsn = decoded->lsn,
					 .op = decoded->action == REORDER_BUFFER_CHANGE_INSERT	 ? OP_INSERT
						   : decoded->action == REORDER_BUFFER_CHANGE_UPDATE ? OP_UPDATE
																			 : OP_DELETE};
	CapturedRelation *table = admit(capture, relation, &change);
	MemoryContext outer;

	if (table == NULL)
		return;
	if (table->problem && change.op != OP_INSERT)
		plan_refuse(table->plan->shape, table->problem);

	outer = MemoryContextSwitchTo(capture->change_memory);
	wal_rows_read(table->rows, RelationGetDescr(relation),
				  compat_change_tuple(decoded->data.tp.oldtuple),
				  compat_change_tuple(decoded->data.tp.newtuple), &change);
	send_change(capture, table, &change);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(capture->change_memory);
}

static void
capture_truncate(LogicalDecodingContext *context, ReorderBufferTXN *txn, int nrelations,
				 Relation relations[], ReorderBufferChange *decoded)
{
	Capture *capture = context->output_plugin_private;
	MemoryContext outer = MemoryContextSwitchTo(capture->change_memory);

	for (int i = 0; i < nrelations; i++)
	{
		Change change = {.op = OP_TRUNCATE, .lsn = decoded->lsn};
		CapturedRelation *table = admit(capture, relations[i], &change);

		/* A partition's truncation must not pass for that of its whole table. */
		if (table && table->plan->shape->relid == RelationGetRelid(relations[i]))
			send_change(capture, table, &change);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextReset(capture->change_memory);
}

/*
 * There are no streaming or two-phase callbacks, so that only committed work arrives: a
 * destination cannot take a message back.
 */
void
plugin_fill_callbacks(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = capture_startup;
	callbacks->begin_cb = capture_begin;
	callbacks->change_cb = capture_change;
	callbacks->truncate_cb = capture_truncate;
	callbacks->commit_cb = capture_commit;
}
