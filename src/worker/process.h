/* What our background workers have in common: how they start, and how they are restarted. */
#ifndef CDC_PROCESS_H
#define CDC_PROCESS_H

#include "datatype/timestamp.h"
#include "postmaster/bgworker.h"

#define NO_WORKER_SLOT_MESSAGE "no background worker slot is free. Raise max_worker_processes."

/* A background worker as its supervisor sees it. All zero before the first start. */
typedef struct Child
{
	BackgroundWorkerHandle *handle;
	TimestampTz started_at;
	TimestampTz not_before;
	int quick_exits;
} Child;

typedef enum ChildStart
{
	CHILD_STARTED,
	CHILD_BACKING_OFF,
	CHILD_NO_SLOT,
} ChildStart;

extern BackgroundWorker process_describe(const char *role, const char *function, Oid database);
extern void process_begin(Oid database);
extern void process_reload_settings(void);
extern void process_sleep(long timeout_ms);

extern bool child_is_running(Child *child);
extern void child_forgive(Child *child);
extern ChildStart child_start(Child *child, BackgroundWorker *worker, long *timeout_ms);

#endif
