/* Today's configuration, for a process that is otherwise looking at the past. */
#ifndef CDC_CONFIGURATION_H
#define CDC_CONFIGURATION_H

#include "replication/reorderbuffer.h"

#include "catalog/backfill.h"
#include "catalog/pipeline.h"

typedef struct Configuration
{
	char *database_name;
	const Pipeline *pipeline; /* NULL if every table is captured */
	const Options *options;
	List *backfills;

	/* The rest is private. */
	RunId run;
	List *plugin_options;
	const char *pipeline_name;
	MemoryContext memory;
	Oid signal_relid;
	bool stale;
} Configuration;

extern bool mark_as_decoding(bool decoding);

extern Configuration *configuration_create(List *plugin_options);
extern void configuration_add_run(Configuration *configuration, RunId run);
extern bool configuration_is_outdated(Configuration *configuration, ReorderBufferTXN *txn);
extern void configuration_reload(Configuration *configuration);
extern void configuration_invalidate(Configuration *configuration, Oid relid);

#endif
