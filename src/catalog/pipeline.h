/* A pipeline's configuration, as loaded from the extension's tables. */
#ifndef CDC_PIPELINE_H
#define CDC_PIPELINE_H

#include "access/xlogdefs.h"
#include "nodes/bitmapset.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "catalog/destination.h"
#include "catalog/options.h"
#include "catalog/secrets.h"

/*
 * For what was added to a running pipeline: where, and by which transaction. Left out is what
 * committed before that position, or what that transaction wrote before it.
 */
typedef struct CaptureStart
{
	XLogRecPtr lsn;
	TransactionId added_by;
} CaptureStart;

/* From the loosest to the strictest. The first two reveal a column. */
typedef enum RuleKind
{
	RULE_INCLUDE,
	RULE_PLAIN,
	RULE_COMPRESS,
	RULE_ENCRYPT,
	RULE_HASH,
	RULE_EXCLUDE,
	RULE_KINDS
} RuleKind;

#define rule_protects(kind) ((kind) >= RULE_ENCRYPT)

extern const char *const rule_names[RULE_KINDS];

typedef struct ColumnRule
{
	RuleKind kind;
	char *name;
	Bitmapset *attnums; /* of the columns that have had that name under this rule */
} ColumnRule;

typedef struct PipelineTable
{
	Oid relid;
	List *column_rules;
	bool include_only;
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

/* A table that is found in a schema is held if it has a column of this name. */
typedef struct ProtectedName
{
	char *name;
	Oid only_in; /* invalid for every table */
} ProtectedName;

typedef struct Pipeline
{
	char *name;
	Destination destination;
	bool set_by_superuser; /* its destination was */
	const Options *options;
	HTAB *tables; /* of PipelineTable, for those that were added by name */
	List *schemas;
	List *excepted;		   /* OIDs of tables that no schema covers */
	List *protected_names; /* of ProtectedName */

	bool uses_rule[RULE_KINDS];
	Secret secrets[SECRET_KINDS];
} Pipeline;

extern Options *pipeline_options(const char *name, Jsonb *stored, List *overrides);
extern Options *pipeline_options_for(Destination *destination, Options *options);
extern Pipeline *pipeline_load(const char *name, List *overrides);
extern Pipeline *pipeline_load_part(const char *name, List *relids);
extern const PipelineTable *pipeline_table(const Pipeline *pipeline, Oid relid);
extern Oid pipeline_signal_relid(void);

#endif
