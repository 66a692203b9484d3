/* What our background workers have in common: how they start, and how they are restarted. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/store.h"
#include "format/settings.h"
#include "worker/process.h"
#include "compat.h"

#define FIRST_DELAY_MS 100
#define MAX_DOUBLINGS 6
#define NO_SLOT_DELAY_MS 1000

/* A process that lived this long was not failing to start. */
#define HEALTHY_LIFE_MS 10000

/* What a database's owner may have set for ordinary sessions, and would get in our way. */
static const struct
{
	const char *name;
	const char *value;
} session_settings[] = {
	{"deadlock_timeout", "100ms"}, /* so that we give way, and not a user */
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"lock_timeout", "0"},
	{"role", "none"},
	{"synchronous_commit", "local"},
	{"transaction_timeout", "0"},
};

/* "role" completes the name that pg_stat_activity shows. */
BackgroundWorker
process_describe(const char *role, const char *function, Oid database)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_main_arg = ObjectIdGetDatum(database)};

	snprintf(worker.bgw_type, sizeof(worker.bgw_type), "%s %s", EXTENSION_NAME, role);
	strlcpy(worker.bgw_name, worker.bgw_type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_library_name, EXTENSION_NAME, sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

/* SIGTERM ends the process at the next check for interrupts, through its exit callbacks. */
void
process_begin(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	/* Not every version has each of these. */
	for (size_t i = 0; i < lengthof(session_settings); i++)
		if (GetConfigOption(session_settings[i].name, true, false))
			SetConfigOption(session_settings[i].name, session_settings[i].value, PGC_SUSET,
							PGC_S_OVERRIDE);
	settings_pin_for_session();
}

/* Does nothing inside a transaction. */
void
process_reload_settings(void)
{
	if (ConfigReloadPending && !IsTransactionState())
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* Until the latch is set. A negative timeout is none. */
void
process_sleep(long timeout_ms)
{
	(void) WaitLatch(MyLatch,
					 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout_ms >= 0 ? WL_TIMEOUT : 0),
					 timeout_ms, WAIT_EVENT("Idle"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	process_reload_settings();
}

/* On finding that it has ended, works out how long the next start has to wait. */
bool
child_is_running(Child *child)
{
	TimestampTz now;
	pid_t pid;

	if (child->handle == NULL)
		return false;
	if (GetBackgroundWorkerPid(child->handle, &pid) != BGWH_STOPPED)
		return true;

	pfree(child->handle);
	child->handle = NULL;
	now = GetCurrentTimestamp();
	if (TimestampDifferenceExceeds(child->started_at, now, HEALTHY_LIFE_MS))
		child->quick_exits = 0;
	child->not_before = TimestampTzPlusMilliseconds(now, FIRST_DELAY_MS << child->quick_exits);
	child->quick_exits = Min(child->quick_exits + 1, MAX_DOUBLINGS);
	return false;
}

/* Its end was no fault, so the next start need not wait. */
void
child_forgive(Child *child)
{
	child->not_before = 0;
	child->quick_exits = 0;
}

/*
 * The caller's latch is set when the child starts and ends. If it cannot start now, the timeout
 * (negative for none) is lowered to when it is worth trying again.
 */
ChildStart
child_start(Child *child, BackgroundWorker *worker, long *timeout_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	long delay = TimestampDifferenceMilliseconds(now, child->not_before);
	ChildStart result = CHILD_BACKING_OFF;

	if (delay == 0)
	{
		MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

		worker->bgw_notify_pid = MyProcPid;
		result =
			RegisterDynamicBackgroundWorker(worker, &child->handle) ? CHILD_STARTED : CHILD_NO_SLOT;
		MemoryContextSwitchTo(outer);
		child->started_at = now;
		delay = NO_SLOT_DELAY_MS;
	}
	if (result != CHILD_STARTED && (*timeout_ms < 0 || delay < *timeout_ms))
		*timeout_ms = delay;
	return result;
}
