/*
 * A look at the catalog as it was at the stream's position, between two WAL records.
 *
 * It is set up as the server sets up a replay, so the caches and the plans stay good for both.
 */
#include "postgres.h"

#include "access/xact.h"
#include "replication/snapbuild.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "capture/visit.h"
#include "compat.h"

static MemoryContext outer_memory;
static ResourceOwner outer_owner;
static bool nested;

/* What is allocated or locked from here on goes with visit_end(). */
void
visit_begin(LogicalDecodingContext *context)
{
	outer_memory = CurrentMemoryContext;
	outer_owner = CurrentResourceOwner;
	nested = IsTransactionState();
	if (nested)
		BeginInternalSubTransaction("visit");
	else
		StartTransactionCommand();
	SetupHistoricSnapshot(compat_builder_snapshot(context->snapshot_builder), NULL);
}

/* Also after an error. */
void
visit_end(void)
{
	TeardownHistoricSnapshot(false);
	if (nested)
		RollbackAndReleaseCurrentSubTransaction();
	else
		AbortCurrentTransaction();
	MemoryContextSwitchTo(outer_memory);
	CurrentResourceOwner = outer_owner;
}
