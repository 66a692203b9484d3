/*
 * How much may await acknowledgement.
 *
 * Each topic's messages go in requests of their own. With many topics those are full only if the
 * queue is long, so by default it grows with the tables that have changes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/outbox.h"
#include "worker/queue_size.h"

#define BYTES_PER_TABLE (256 * 1024)
#define USUAL_BYTES (16 * 1024 * 1024)
#define MOST_TABLES 1024

/* Room for the later of two flushes that are being written, and for the two after them. */
#define BYTES_FOR_OVERLAP (64 * 1024 * 1024)

static int chosen; /* or zero */
static int least;
static List *tables = NIL;

static void
apply(void)
{
	outbox_set_limit(chosen > 0 ? chosen : Max(list_length(tables) * BYTES_PER_TABLE, least));
}

void
queue_size_configure(const Options *options, const Abilities *abilities)
{
	least = abilities->overlaps_flushes ? BYTES_FOR_OVERLAP : USUAL_BYTES;
	chosen = options->queue_size;
	apply();
}

void
queue_size_see_table(Oid relid)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

	if (list_length(tables) < MOST_TABLES)
		tables = list_append_unique_oid(tables, relid);
	MemoryContextSwitchTo(outer);
	apply();
}
