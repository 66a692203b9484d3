/*
 * Today's configuration, for a process that is otherwise looking at the past.
 *
 * A table's shape is that of the change's own moment, but its rules are the present ones: a fix
 * then reaches the row that failed, and a new rule covers what still waits in the slot.
 *
 * Configuration calls invalidate one relation. That reaches a decoding process twice: at once,
 * through shared invalidation, and in the commit's WAL. The first keeps a lagging process current.
 * The second makes the change take effect exactly with its own transaction, which decoding may
 * reach before other sessions can see it.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/configuration.h"
#include "rules/column_rules.h"

/* Vacuum ignores the snapshots of a process that is so marked. Returns the earlier state. */
bool
mark_as_decoding(bool decoding)
{
	bool was_decoding = MyProc->statusFlags & PROC_IN_LOGICAL_DECODING;

	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags &= ~PROC_IN_LOGICAL_DECODING;
	MyProc->statusFlags |= decoding ? PROC_IN_LOGICAL_DECODING : 0;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	return was_decoding;
}

static void
load_pipeline(Configuration *configuration)
{
	bool was_decoding = mark_as_decoding(false);
	MemoryContext outer = MemoryContextSwitchTo(configuration->memory);

	MemoryContextReset(configuration->memory);
	configuration->pipeline =
		pipeline_load(configuration->pipeline_name, configuration->plugin_options);
	configuration->options = configuration->pipeline->options;
	secrets_require_all(configuration->pipeline);
	configuration->backfills = configuration->run ? backfills_load(configuration->run) : NIL;
	configuration->signal_relid = pipeline_signal_relid();
	MemoryContextSwitchTo(outer);
	mark_as_decoding(was_decoding);
}

/* Needs a transaction. Allocates in the current memory context. */
Configuration *
configuration_create(List *plugin_options)
{
	MemoryContext memory = CurrentMemoryContext;
	Configuration *configuration = palloc0(sizeof(Configuration));

	configuration->database_name = get_database_name(MyDatabaseId);
	configuration->plugin_options = plugin_options;
	configuration->options = pipeline_options(configuration->database_name, NULL, plugin_options);
	configuration->pipeline_name = configuration->options->pipeline;
	configuration->memory =
		AllocSetContextCreate(memory, "cdc_decoder configuration", ALLOCSET_DEFAULT_SIZES);
	if (configuration->pipeline_name)
	{
		load_pipeline(configuration);

		/* Nobody was listening for invalidations meanwhile. */
		configuration->stale = true;
	}

	return configuration;
}

/* Needs a transaction. From now on, the run's open backfills are loaded too. */
void
configuration_add_run(Configuration *configuration, RunId run)
{
	configuration->run = run;
	load_pipeline(configuration);
}

/* For the relation cache's invalidations. */
void
configuration_invalidate(Configuration *configuration, Oid relid)
{
	if (!OidIsValid(relid) || relid == configuration->signal_relid)
		configuration->stale = true;
}

static bool
changes_configuration(const ReorderBufferTXN *txn, Oid signal_relid)
{
	for (uint32 i = 0; i < txn->ninvalidations; i++)
		if (txn->invalidations[i].id == SHAREDINVALRELCACHE_ID &&
			txn->invalidations[i].rc.relId == signal_relid)
			return true;
	return false;
}

/* If the transaction, which may be NULL, is what outdates it, waits until others can see that. */
bool
configuration_is_outdated(Configuration *configuration, ReorderBufferTXN *txn)
{
	if (configuration->pipeline_name == NULL)
		return false;
	if (txn == NULL || !changes_configuration(txn, configuration->signal_relid))
		return configuration->stale;
	XactLockTableWait(txn->xid, NULL, NULL, XLTW_None);
	return true;
}

/*
 * Needs a historic snapshot, and no relation may be open: in a replay, that leaves the begin
 * callback. It frees the earlier pipeline and all its options.
 */
void
configuration_reload(Configuration *configuration)
{
	Snapshot historic;
	HTAB *command_ids;
	bool changed_meanwhile;

	/* The caches must not carry entries from one time into the other, in either direction. */
	historic = GetCatalogSnapshot(InvalidOid);
	command_ids = HistoricSnapshotGetTupleCids();
	TeardownHistoricSnapshot(false);
	InvalidateSystemCaches();

	configuration->stale = false;
	load_pipeline(configuration);
	changed_meanwhile = configuration->stale;

	InvalidateSystemCaches();
	SetupHistoricSnapshot(historic, command_ids);
	configuration->stale = changed_meanwhile;
}
