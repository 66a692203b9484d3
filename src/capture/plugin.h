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
	Sink *sink;
	Compactor *compactor;

	/* So many changes of the transaction that commits here were delivered before. */
	XLogRecPtr resume_commit_lsn;
	uint64 resume_ordinal;

	void (*count_change)(CapturedRelation *relation, const Transaction *transaction, ChangeOp op);

	/* All of an event's messages are in the sink. This may wait, or end the process. */
	void (*event_done)(const Transaction *transaction, uint64 ordinal);

	/* Returns once the gap is durably recorded. */
	void (*note_gap)(Oid relid, Gap gap);

	/* The configuration was loaded anew, between two transactions. */
	void (*reloaded)(const Pipeline *pipeline);
} CaptureHost;

extern void plugin_fill_callbacks(OutputPluginCallbacks *callbacks);

/* What the context has loaded. It is good until the next reload. */
extern const Pipeline *plugin_pipeline(LogicalDecodingContext *context);
extern void plugin_attach_host(LogicalDecodingContext *context, const CaptureHost *host);

#endif
