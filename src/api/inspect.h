/* Looking at one of a pipeline's tables as it is today. */
#ifndef CDC_INSPECT_H
#define CDC_INSPECT_H

#include "rules/plan.h"

typedef struct Inspection
{
	Relation table;
	List *members; /* OIDs of the table and all its partitions */
	const Pipeline *pipeline;
	PipelineTable rule;
} Inspection;

extern bool inspection_begin(Inspection *inspection, const char *pipeline, Oid relid);
extern Relation inspection_open_member(const Inspection *inspection, Oid relid, TablePlan **plan);
extern void inspection_end(Inspection *inspection);

#endif
