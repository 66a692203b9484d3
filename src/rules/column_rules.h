/* Which rule each column of a table is under. */
#ifndef CDC_COLUMN_RULES_H
#define CDC_COLUMN_RULES_H

#include "catalog/pipeline.h"
#include "table/shape.h"

/* Why a column is not simply under the rule that was set for it. */
typedef enum RuleReason
{
	REASON_NONE,
	REASON_NOT_INCLUDED,
	REASON_GENERATED,
	REASON_NOT_COMPRESSIBLE,
} RuleReason;

typedef struct ColumnVerdict
{
	RuleKind rule; /* RULE_PLAIN or stricter */
	RuleReason reason;
} ColumnVerdict;

extern ColumnVerdict *column_rules_resolve(const Pipeline *pipeline, Oid stored, const Shape *shape,
										   const Options *options);
extern Problem *column_rules_problem(const Pipeline *pipeline, const PipelineTable *table,
									 const Shape *shape, const ColumnVerdict *verdicts);
/* These raise an error if a secret is missing: for one rule, or for any that is in use. */
extern void secrets_require(const Pipeline *pipeline, RuleKind rule);
extern void secrets_require_all(const Pipeline *pipeline);

#endif
