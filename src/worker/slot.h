/* The replication slots of runs. */
#ifndef CDC_SLOT_H
#define CDC_SLOT_H

#include "utils/guc.h"

#include "catalog/run.h"

#define SLOT_LOST_MESSAGE "replication slot \"%s\" %s, so changes have been lost"
#define SLOT_LOST_HINT "cdc.start() begins a new run, with a new backfill."

typedef struct RunSlot
{
	RunId run;
	Oid database;
	char *name;
	XLogRecPtr restart_lsn;
	XLogRecPtr confirmed_lsn;
	int active_pid;
	bool invalidated;
} RunSlot;

extern void slot_allow_plugin(GucAction action);
extern void slot_create(const char *name, const char *from_slot);
extern void slot_acquire(const char *name);
extern List *slots_of_server(void);
extern List *slots_of_runs(Oid database);
extern RunSlot *slot_of_run(RunId run);
extern const char *slot_fate(RunId run);
extern bool slot_drop_if_idle(const char *name);

#endif
