/* The replication slots of runs. */
#include "postgres.h"

#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/logical.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/resowner.h"

#include "catalog/store.h"
#include "compat.h"
#include "worker/slot.h"

#define ALLOW_LIST "output_plugin_libraries"

/*
 * Recent minor releases load only the output plugins on a list. Naming ours for this process
 * alone spares the user a setting, and gives other replication roles nothing.
 */
void
slot_allow_plugin(GucAction action)
{
	if (GetConfigOption(ALLOW_LIST, true, false))
		set_config_option(ALLOW_LIST, EXTENSION_NAME, PGC_SUSET, PGC_S_SESSION, action, true, 0,
						  false);
}

static void
create_at_present(const char *name)
{

	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	LogicalDecodingContext *context;

	/* Until it is made persistent, releasing the slot drops it. */
	compat_slot_create(name);
	context = CreateInitDecodingContext(EXTENSION_NAME, NIL, false, InvalidXLogRecPtr,
										XL_ROUTINE(.page_read = read_local_xlog_page,
												   .segment_open = wal_segment_open,
												   .segment_close = wal_segment_close),
										NULL, NULL, NULL);
	DecodingContextFindStartpoint(context);

	/* Passing a transaction that changed the catalog takes a subtransaction, which leaves these. */
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	FreeDecodingContext(context);
	ReplicationSlotPersist();
}

static Datum
name_datum(const char *text)
{
	return DirectFunctionCall1(namein, CStringGetDatum(text));
}

/* The other slot is left as it is, so that going back to its owner stays possible. */
static void
create_as_copy(const char *name, const char *from_slot)
{
	OidFunctionCall4(F_PG_COPY_LOGICAL_REPLICATION_SLOT_NAME_NAME_BOOL_NAME, name_datum(from_slot),
					 name_datum(name), BoolGetDatum(false), name_datum(EXTENSION_NAME));
}

/*
 * Needs a transaction that has not written. Without another slot to take the position from, it
 * waits for the transactions that are writing now.
 */
void
slot_create(const char *name, const char *from_slot)
{
	int level = NewGUCNestLevel();

	CheckLogicalDecodingRequirements();
	slot_allow_plugin(GUC_ACTION_SAVE);
	PG_TRY();
	{
		if (from_slot)
			create_as_copy(name, from_slot);
		else
			create_at_present(name);
	}
	PG_FINALLY();
	{
		if (MyReplicationSlot)
			ReplicationSlotRelease();
	}
	PG_END_TRY();
	AtEOXact_GUC(true, level);
}

/*
 * From PostgreSQL 17 on, standbys keep a copy of it. One that was itself copied does not yet
 * say so.
 */
void
slot_acquire(const char *name)
{
	compat_slot_acquire(name);
	SpinLockAcquire(&MyReplicationSlot->mutex);
	compat_slot_fail_over(MyReplicationSlot);
	SpinLockRelease(&MyReplicationSlot->mutex);
	ReplicationSlotMarkDirty();
}

/* Returns every slot of the server. One that is not a run's has zero for that. */
List *
slots_of_server(void)
{
	List *found = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];
		ReplicationSlot seen;
		RunSlot *entry;

		if (!slot->in_use)
			continue;
		SpinLockAcquire(&slot->mutex);
		seen = *slot;
		SpinLockRelease(&slot->mutex);

		entry = palloc(sizeof(RunSlot));
		*entry = (RunSlot){.database = seen.data.database,
						   .name = pstrdup(NameStr(seen.data.name)),
						   .active_pid = seen.active_pid,
						   .restart_lsn = seen.data.restart_lsn,
						   .confirmed_lsn = seen.data.confirmed_flush,
						   .invalidated = compat_slot_is_invalidated(&seen)};
		if (strcmp(NameStr(seen.data.plugin), EXTENSION_NAME) == 0)
			entry->run = run_id_of_slot(entry->name, entry->database);
		found = lappend(found, entry);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return found;
}

List *
slots_of_runs(Oid database)
{
	List *slots = slots_of_server();
	ListCell *cell;

	foreach (cell, slots)
		if (((RunSlot *) lfirst(cell))->run == 0 ||
			((RunSlot *) lfirst(cell))->database != database)
			slots = foreach_delete_current(slots, cell);
	return slots;
}

RunSlot *
slot_of_run(RunId run)
{
	List *slots = slots_of_runs(MyDatabaseId);
	ListCell *cell;

	foreach (cell, slots)
		if (((RunSlot *) lfirst(cell))->run == run)
			return lfirst(cell);
	return NULL;
}

/* For SLOT_LOST_MESSAGE. Returns NULL if the slot is sound. */
const char *
slot_fate(RunId run)
{
	const RunSlot *slot = slot_of_run(run);

	return slot == NULL ? "no longer exists" : slot->invalidated ? "was invalidated" : NULL;
}

/*
 * Returns false if another process is using the slot. This runs after commits and during aborts,
 * where an error would be fatal: so the slot is claimed by hand, which makes acquiring it certain,
 * and dropped as an ephemeral one, which only warns if it cannot be.
 */
bool
slot_drop_if_idle(const char *name)
{
	ReplicationSlot *slot;
	bool claimed = false;

	if (max_replication_slots == 0)
		return true;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	if (slot && MyReplicationSlot == NULL)
	{
		SpinLockAcquire(&slot->mutex);
		claimed = slot->active_pid == 0;
		if (claimed)
		{
			slot->active_pid = MyProcPid;
			slot->data.persistency = RS_EPHEMERAL;
		}
		SpinLockRelease(&slot->mutex);
	}
	LWLockRelease(ReplicationSlotControlLock);

	if (claimed)
	{
		compat_slot_acquire(name);
		ReplicationSlotRelease();
	}
	return claimed || slot == NULL;
}
