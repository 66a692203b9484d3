/* The batches that a worker has sent, and its shipper has not yet acknowledged. */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/in_flight.h"

static List *batches = NIL;
static uint64 weight = 0;

/* Of those that are acknowledged, but do not count yet. */
static Tally uncommitted;

static void
add_tally(Tally *sum, Tally more)
{
	*sum = (Tally){sum->events + more.events, sum->bytes + more.bytes,
				   sum->dead_letters + more.dead_letters};
}

void
in_flight_add(const Batch *batch)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

	batches = lappend(batches, memcpy(palloc(sizeof(Batch)), batch, sizeof(Batch)));
	MemoryContextSwitchTo(outer);
	weight += batch_weight(batch);
}

/*
 * Removes the oldest, and tells how many of them count. Returns the mark of the last that does, and
 * the tally of all that is stored with it.
 */
Batch
in_flight_take(uint32 count, int *counting)
{
	Batch stored = {0};

	if (count == 0 || count > (uint32) list_length(batches))
		elog(ERROR, "the shipper acknowledged batches that were not sent");

	*counting = 0;
	for (int i = 0; i < (int) count; i++)
	{
		Batch *batch = list_nth(batches, i);

		weight -= batch_weight(batch);
		add_tally(&uncommitted, batch->tally);
		if (batch->counts)
		{
			stored.mark = batch->mark;
			add_tally(&stored.tally, uncommitted);
			uncommitted = (Tally){0};
			(*counting)++;
		}
		pfree(batch);
	}
	batches = list_delete_first_n(batches, (int) count);
	return stored;
}

void
in_flight_move_last_mark(const Mark *mark)
{
	((Batch *) llast(batches))->mark = *mark;
}

bool
in_flight_is_empty(void)
{
	return batches == NIL;
}

uint64
in_flight_weight(void)
{
	return weight;
}

/* It is empty if none lies there. */
Span
in_flight_oldest_in_ring(void)
{
	ListCell *cell;

	foreach (cell, batches)
		if (((Batch *) lfirst(cell))->in_ring.length > 0)
			return ((Batch *) lfirst(cell))->in_ring;
	return (Span){0};
}
