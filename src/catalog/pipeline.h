/* A pipeline's configuration, as loaded from the extension's tables. */
#ifndef CDC_PIPELINE_H
#define CDC_PIPELINE_H

#include "access/xlogdefs.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "catalog/destination.h"
#include "catalog/options.h"

typedef struct PipelineTable
{
	Oid relid;
	const Options *options;

	/*
	 * For a table that was added to a running pipeline: where, and by which transaction. Left
	 * out is what committed before that position, or what that transaction wrote before it.
	 */
	XLogRecPtr captured_from;
	TransactionId added_by;
} PipelineTable;

typedef struct Pipeline
{
	char *name;
	Destination destination;
	const Options *options;
	HTAB *tables; /* of PipelineTable */
} Pipeline;

extern Options *pipeline_options(const char *name, Jsonb *stored, List *overrides);
extern Pipeline *pipeline_load(const char *name, List *overrides);
extern const PipelineTable *pipeline_table(const Pipeline *pipeline, Oid relid);
extern Oid pipeline_signal_relid(void);

#endif
