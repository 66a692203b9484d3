/* Which of a pipeline's tables, if any, a relation's rows belong to. */
#ifndef CDC_COVERAGE_H
#define CDC_COVERAGE_H

#include "catalog/pipeline.h"

extern List *coverage_lineage(Oid relid);
extern List *coverage_ancestry(Oid relid);
extern bool coverage_find(const Pipeline *pipeline, List *lineage, PipelineTable *rule);
extern List *coverage_candidates(void);

#endif
