/* The replication slots of runs. */
#ifndef CDC_SLOT_H
#define CDC_SLOT_H

#include "utils/guc.h"

#include "catalog/run.h"

typedef struct RunSlot
{
	RunId run;
	char *name;
	int active_pid;
	bool invalidated;
} RunSlot;

extern void slot_allow_plugin(GucAction action);
extern void slot_create(const char *name, const char *from_slot);
extern List *slots_of_runs(void);
extern RunSlot *slot_of_run(RunId run);
extern bool slot_drop_if_idle(const char *name);

#endif
