/* The output plugin's callbacks: they turn what decoding replays into Changes. */
#include "postgres.h"

#include "access/xact.h"
#include "replication/origin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "capture/configuration.h"
#include "capture/plugin.h"
#include "capture/standalone.h"
#include "capture/wal_row.h"
#include "catalog/utf8.h"
#include "compat.h"
#include "format/side_topics.h"

typedef struct Capture
{
	Configuration *configuration;
	PlanCache *plans;
	CaptureHost host;
	Source source;

	/* Between begin_event() and end_event(). */
	MemoryContext event_memory;
	MemoryContext outer_memory;

	/* Takes the events that were delivered before, when they still have to be counted. */
	Sink discard;

	Transaction transaction;
	XLogRecPtr first_lsn;
	uint64 ordinal;
	uint64 delivered_before; /* events at the start of this transaction */
	bool sent_any;
} Capture;

static void
discard_message(Sink *sink, const Message *message)
{
}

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
	capture->event_memory =
		AllocSetContextCreate(context->context, "cdc_decoder event", ALLOCSET_DEFAULT_SIZES);
	capture->configuration = configuration_create(context->output_plugin_options);
	capture->plans = plan_cache_create(capture->configuration);
	capture->host.sink = standalone_sink(context, capture->configuration->options->output);
	sink_configure(capture->host.sink, capture->configuration->options);
	sink_init(&capture->discard, discard_message);
	source_init(&capture->source, capture->configuration->database_name);
	context->output_plugin_private = capture;

	if (own_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(context->context);
}

const Configuration *
plugin_configuration(LogicalDecodingContext *context)
{
	return ((Capture *) context->output_plugin_private)->configuration;
}

PlanCache *
plugin_plans(LogicalDecodingContext *context)
{
	return ((Capture *) context->output_plugin_private)->plans;
}

/* Needs a transaction. The configuration is loaded anew. */
void
plugin_attach_host(LogicalDecodingContext *context, const CaptureHost *host)
{
	Capture *capture = context->output_plugin_private;

	capture->host = *host;
	configuration_add_run(capture->configuration, host->run);
	context->reorder->output_rewrites = true;
	sink_configure(host->sink, capture->configuration->options);
	plan_cache_set_compactor(capture->plans, host->compactor);
}

static void
begin_transaction(Capture *capture, Transaction transaction)
{
	transaction.previous_end = capture->transaction.previous_end;
	capture->transaction = transaction;
	source_begin(&capture->source, &capture->transaction,
				 capture->configuration->options->transaction_metadata &&
					 TransactionIdIsValid(transaction.xid));

	capture->ordinal = 0;
	capture->sent_any = false;
	capture->delivered_before = transaction.commit_lsn == capture->host.resume_commit_lsn
									? capture->host.resume_ordinal
									: 0;
}

/* Returns where the messages of the event with the current ordinal go. */
static Sink *
begin_event(Capture *capture)
{
	Sink *sink =
		capture->ordinal <= capture->delivered_before ? &capture->discard : capture->host.sink;

	capture->outer_memory = MemoryContextSwitchTo(capture->event_memory);
	if (capture->source.counting && !capture->sent_any)
		emit_transaction_begin(capture->configuration->options, &capture->source,
							   capture->first_lsn, sink);
	capture->sent_any = true;
	return sink;
}

static void
end_event(Capture *capture, Sink *sink)
{
	if (sink != &capture->discard && capture->host.event_done)
		capture->host.event_done(&capture->transaction, capture->ordinal);
	else
		sink_empty(sink);
	MemoryContextSwitchTo(capture->outer_memory);
	MemoryContextReset(capture->event_memory);
}

/* Takes up today's configuration: before a transaction, or with NULL during a visit. */
void
plugin_refresh(LogicalDecodingContext *context, ReorderBufferTXN *txn)
{
	Capture *capture = context->output_plugin_private;

	if (configuration_is_outdated(capture->configuration, txn))
	{
		if (capture->host.compactor)
			compactor_flush(capture->host.compactor);
		configuration_reload(capture->configuration);
		sink_configure(capture->host.sink, capture->configuration->options);
		plan_cache_forget_configuration(capture->plans);
		if (capture->host.reloaded)
			capture->host.reloaded(capture->configuration);
	}
	plan_cache_drop_stale(capture->plans);
}

static void
capture_begin(LogicalDecodingContext *context, ReorderBufferTXN *txn)
{
	Capture *capture = context->output_plugin_private;
	char *origin = NULL;

	plugin_refresh(context, txn);

	/* The name is allocated in the transaction that replays this one. */
	if (txn->origin_id != InvalidRepOriginId && txn->origin_id != DoNotReplicateId)
		replorigin_by_oid(txn->origin_id, true, &origin);

	capture->first_lsn = txn->first_lsn;
	begin_transaction(capture,
					  (Transaction){.xid = txn->xid,
									.commit_lsn = txn->final_lsn,
									.commit_time = txn->xact_time.commit_time,
									.origin = origin ? utf8_copy(origin) : NULL,
									.origin_lsn = origin ? txn->origin_lsn : InvalidXLogRecPtr});
}

static void
capture_commit(LogicalDecodingContext *context, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	Capture *capture = context->output_plugin_private;

	if (capture->sent_any && capture->source.counting)
	{
		Sink *sink;

		capture->ordinal++;
		sink = begin_event(capture);
		emit_transaction_end(capture->configuration->options, &capture->source, txn->end_lsn,
							 capture->ordinal, sink);
		end_event(capture, sink);
	}
	if (capture->sent_any)
		capture->transaction.previous_end = txn->end_lsn;

	/* Lets a walsender answer its client while it has nothing to send. */
	OutputPluginUpdateProgress(context, !capture->sent_any);
}

static void
note_gap(Capture *capture, CapturedRelation *relation, GapKind kind, Relation stored,
		 HeapTuple tuple)
{
	if (capture->host.note_gap)
		capture->host.note_gap(relation, kind, stored, tuple);
	else if (!(relation->gaps_noted & 1 << kind))
	{
		relation->gaps_noted |= 1 << kind;
		gap_warn(relation->plan->shape->stored_name, kind);
	}
}

/* Gives the change its ordinal. Returns the relation's plan, or NULL if it is not to be sent. */
static CapturedRelation *
admit(Capture *capture, Relation stored, Change *change)
{
	const Transaction *transaction = &capture->transaction;
	CapturedRelation *relation;
	const CaptureStart *start;
	const Problem *problem;

	change->ordinal = ++capture->ordinal;
	if (change->ordinal <= capture->delivered_before && !capture->source.counting)
		return NULL;

	relation = plan_cache_get(capture->plans, stored);
	start = &relation->rule.start;
	if (relation->plan == NULL ||
		(plan_ignores(relation->rule.options, change->op) &&
		 !(change->evades_backfill && relation->plan->problem == NULL)) ||
		(transaction->xid == start->added_by ? change->lsn : transaction->commit_lsn) < start->lsn)
		return NULL;

	problem = relation->plan->problem;
	if (problem == NULL || (problem->spares_updates && change->op == OP_UPDATE) ||
		(problem->spares_deletes && change->op == OP_DELETE))
		return relation;

	if (relation_is_held(relation) || (relation->rule.found && change->op == OP_DELETE))
	{
		note_gap(capture, relation, GAP_HELD, stored, NULL);
		return NULL;
	}
	if (!problem->stops_inserts && (change->op == OP_INSERT || change->op == OP_TRUNCATE))
		return relation;

	/* No DDL helps here: the change is in the WAL as it is. */
	if (problem->stops_inserts || !(relation->rule.options->skip & SKIP_UNIDENTIFIED))
		plan_refuse(
			relation->plan->shape,
			problem_create(
				false, psprintf("When the change was made: %s", problem->detail),
				problem->stops_inserts
					? problem->hint
					: "Add \"unidentified\" to the table's option skip, to leave out just such changes."));
	note_gap(capture, relation, GAP_HELD, stored, NULL);
	return NULL;
}

static Sink *
begin_change(Capture *capture, CapturedRelation *relation)
{
	if (unlikely(!relation->was_met) && capture->host.meet_plan)
		capture->host.meet_plan(relation->plan);
	relation->was_met = true;
	return begin_event(capture);
}

static void
send_change(Capture *capture, CapturedRelation *relation, const Change *change, Sink *sink)
{
	Outlet outlet = {&capture->source, sink, capture->host.compactor, capture->host.guard};

	plan_apply(relation->plan, change, &outlet);
	if (sink != &capture->discard && capture->host.count_change)
		capture->host.count_change(relation, &capture->transaction, change->op);
	end_event(capture, sink);
}

static void
capture_change(LogicalDecodingContext *context, ReorderBufferTXN *txn, Relation stored,
			   ReorderBufferChange *decoded)
{
	Capture *capture = context->output_plugin_private;
	Change change = {.lsn = decoded->lsn,
					 .op = decoded->action == REORDER_BUFFER_CHANGE_INSERT	 ? OP_INSERT
						   : decoded->action == REORDER_BUFFER_CHANGE_UPDATE ? OP_UPDATE
																			 : OP_DELETE};
	HeapTuple new_tuple = compat_change_tuple(decoded->data.tp.newtuple);
	CapturedRelation *relation;
	Sink *sink;

	if (unlikely(txn->ninvalidations > 0) && capture->host.see_row)
		capture->host.see_row(stored);
	change.evades_backfill = change.op == OP_UPDATE && capture->host.is_read_by_address &&
							 capture->host.is_read_by_address(stored);
	if (OidIsValid(stored->rd_rel->relrewrite) ||
		(relation = admit(capture, stored, &change)) == NULL)
		return;

	sink = begin_change(capture, relation);
	wal_rows_read(relation->rows, RelationGetDescr(stored),
				  compat_change_tuple(decoded->data.tp.oldtuple), new_tuple, &change);
	if (change.after && change.after->unavailable &&
		!wal_rows_fill(relation->rows, plan_columns_to_fill(relation->plan, &change)))
		note_gap(capture, relation, GAP_VALUE_UNREAD, stored, new_tuple);
	send_change(capture, relation, &change, sink);
}

static bool
is_among(Oid relid, Relation relations[], int nrelations)
{
	for (int i = 0; i < nrelations; i++)
		if (RelationGetRelid(relations[i]) == relid)
			return true;
	return false;
}

static void
capture_truncate(LogicalDecodingContext *context, ReorderBufferTXN *txn, int nrelations,
				 Relation relations[], ReorderBufferChange *decoded)
{
	Capture *capture = context->output_plugin_private;

	for (int i = 0; i < nrelations; i++)
	{
		Change change = {.op = OP_TRUNCATE, .lsn = decoded->lsn};
		CapturedRelation *relation = admit(capture, relations[i], &change);

		/* A partition's truncation must not pass for that of its whole table. */
		if (relation && relation->plan->shape->relid == relation->relid)
			send_change(capture, relation, &change, begin_change(capture, relation));
		else if (relation && !is_among(relation->plan->shape->relid, relations, nrelations))
			note_gap(capture, relation, GAP_PARTITION_TRUNCATED, relations[i], NULL);
	}
}

static void
capture_message(LogicalDecodingContext *context, ReorderBufferTXN *txn, XLogRecPtr lsn,
				bool transactional, const char *prefix, Size size, const char *content)
{
	Capture *capture = context->output_plugin_private;
	MemoryContext outer = CurrentMemoryContext;
	bool own_transaction = !IsTransactionState();
	LogicalMessage message = {lsn, 0, prefix, content, size};
	Sink *sink;

	/* The position is the end of its record, where a commit may begin: ids must not clash. */
	if (!transactional)
		begin_transaction(
			capture, (Transaction){.commit_lsn = lsn - 1, .commit_time = GetCurrentTimestamp()});
	message.ordinal = ++capture->ordinal;
	if (!capture->configuration->options->logical_messages)
		return;

	if (own_transaction)
		StartTransactionCommand();
	sink = begin_event(capture);
	emit_logical_message(capture->configuration->options, &capture->source, &message, sink);
	end_event(capture, sink);
	if (own_transaction)
		AbortCurrentTransaction();
	MemoryContextSwitchTo(outer);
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
	callbacks->message_cb = capture_message;
	callbacks->commit_cb = capture_commit;
}
