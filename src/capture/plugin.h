/* The output plugin, and how a worker drives it. */
#ifndef CDC_PLUGIN_H
#define CDC_PLUGIN_H

#include "replication/logical.h"

#include "capture/plan_cache.h"
#include "catalog/gap.h"
#include "format/message.h"

/* Takes the place of the plugin's ordinary output. */
typedef struct CaptureHost
{
	RunId run;
	Sink *sink;
	Compactor *compactor;
	const ChangeGuard *guard;

	/* So many changes of the transaction that commits here were delivered before. */
	XLogRecPtr resume_commit_lsn;
	uint64 resume_ordinal;

	void (*count_change)(CapturedRelation *relation, const Transaction *transaction, ChangeOp op);

	/* All of an event's messages are in the sink. This may wait, or end the process. */
	void (*event_done)(const Transaction *transaction, uint64 ordinal);

	/*
	 * The destination lacks something of the table. For an unread value, the tuple is the new
	 * row.
	 */
	void (*note_gap)(CapturedRelation *relation, GapKind kind, Relation stored, HeapTuple tuple);

	/* A plan is about to have its first change. This is between two events. */
	void (*meet_plan)(const TablePlan *plan);

	/* By a backfill that is under way. */
	bool (*is_read_by_address)(Relation stored);

	/* For a transaction that changes the catalog. It also gets the rows that ALTER TABLE writes. */
	void (*see_row)(Relation stored);

	/* The configuration was loaded anew, between two transactions. */
	void (*reloaded)(const Configuration *configuration);
} CaptureHost;

extern void plugin_fill_callbacks(OutputPluginCallbacks *callbacks);

/* What these point to is good until the next reload. */
extern const Configuration *plugin_configuration(LogicalDecodingContext *context);
extern PlanCache *plugin_plans(LogicalDecodingContext *context);
extern void plugin_attach_host(LogicalDecodingContext *context, const CaptureHost *host);
extern void plugin_refresh(LogicalDecodingContext *context, ReorderBufferTXN *txn);

#endif
