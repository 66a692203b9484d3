/* A run: one life of a pipeline, from cdc.start() on, with a replication slot of its own. */
#ifndef CDC_RUN_H
#define CDC_RUN_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef int64 RunId;

typedef struct Run
{
	RunId id;
	char *pipeline;
	char *slot_name;
	char *from_slot;   /* whose position the slot is to begin at, or NULL */
	bool slot_created; /* from then on, a missing slot means lost changes */
	bool slot_lost;
	XLogRecPtr left_at; /* the slot's position when it was paused or failed, or invalid */
	TimestampTz started_at;
	char *state;
	bool active; /* it is to have a worker */
	bool ended;	 /* for good, so it is to have no slot */
} Run;

extern List *runs_load(void);
extern uint64 run_load_row_events(RunId id);
extern Run *runs_find(List *runs, RunId id);

extern RunId run_new_id(void);
extern char *run_slot_name(RunId id, const char *pipeline);
extern RunId run_id_of_slot(const char *slot_name, Oid database);

extern bool run_lock(RunId id, bool wait);

#endif
