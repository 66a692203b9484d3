/*
 * Memory in which a worker leaves batches for its shipper. They are freed in the order they
 * came.
 */
#ifndef CDC_RING_H
#define CDC_RING_H

#include "shipper/frame.h"

typedef struct Ring
{
	char *memory;
	Span oldest; /* empty if nothing is in use */
	uint32 end;
} Ring;

extern int ring_create(Ring *ring);
extern Span ring_put(Ring *ring, const char *bytes, uint32 length, uint64 within);
extern void ring_free_before(Ring *ring, Span oldest);

#endif
