/* The start and the end of a full backfill, by which a destination sweeps stale rows. */
#ifndef CDC_MARKERS_H
#define CDC_MARKERS_H

#include "backfill/chunk.h"

/* Call during a visit. The job must have its members. */
extern void markers_send(Reader *reader, Job *job, const PipelineTable *rule, bool is_end);

#endif
