/* Makes workers and slots, which know no transactions, follow the transaction that configures. */
#ifndef CDC_RUN_ACTIONS_H
#define CDC_RUN_ACTIONS_H

#include "catalog/run.h"

typedef enum RunAction
{
	WAKE_AT_COMMIT, /* only the controller has to act */
	STOP_AT_COMMIT,
	DROP_AT_COMMIT, /* stops the worker as well */
	DROP_AT_ABORT,
} RunAction;

extern void run_actions_init(void);
extern void run_actions_add(RunAction action, RunId run, const char *slot_name);
extern void run_actions_announce_at_commit(void);
extern bool run_actions_pending(void);
extern uint64 run_actions_count(void);

#endif
