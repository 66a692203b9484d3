/* A pipeline's configuration, as loaded from the extension's tables. */
#ifndef CDC_PIPELINE_H
#define CDC_PIPELINE_H

#include "access/xlogdefs.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "catalog/destination.h"
#include "catalog/options.h"

/*
 * For what was added to a running pipeline: where, and by which transaction. Left out is what
 * committed before that position, or what that transaction wrote before it.
 */
typedef struct CaptureStart
{
	XLogRecPtr lsn;
	TransactionId added_by;
} CaptureStart;

typedef struct PipelineTable
{
	Oid relid;
	const Options *options;
	CaptureStart start;
	bool found; /* in one of the pipeline's schemas, rather than added by name */
} PipelineTable;

typedef struct PipelineSchema
{
	char *name;
	Oid namespace;		/* invalid if there is no such schema today */
	List *except_names; /* of C strings */
	CaptureStart start;
} PipelineSchema;

typedef struct Pipeline
{
	char *name;
	Destination destination;
	const Options *options;
	HTAB *tables; /* of PipelineTable, for those that were added by name */
	List *schemas;
	List *excepted; /* OIDs of tables that no schema covers */
} Pipeline;

extern Options *pipeline_options(const char *name, Jsonb *stored, List *overrides);
extern Pipeline *pipeline_load(const char *name, List *overrides);
extern const PipelineTable *pipeline_table(const Pipeline *pipeline, Oid relid);
extern Oid pipeline_signal_relid(void);

#endif
