/* The batches that a worker has sent, and its shipper has not yet acknowledged. */
#ifndef CDC_IN_FLIGHT_H
#define CDC_IN_FLIGHT_H

#include "worker/receipts.h"

/* Roughly what a client library allocates for a message, beside its bytes. */
#define MESSAGE_OVERHEAD 400

typedef struct Batch
{
	Mark mark;
	Tally tally;
	Span in_ring; /* empty if it went through the socket */
	bool counts;  /* once it is stored, with all before it */
} Batch;

static inline uint64
batch_weight(const Batch *batch)
{
	return batch->tally.bytes + (batch->tally.events + 1) * MESSAGE_OVERHEAD;
}

extern void in_flight_add(const Batch *batch);
extern Batch in_flight_take(uint32 count, int *counting);
extern void in_flight_move_last_mark(const Mark *mark);
extern bool in_flight_is_empty(void);
extern uint64 in_flight_weight(void);
extern Span in_flight_oldest_in_ring(void);

#endif
