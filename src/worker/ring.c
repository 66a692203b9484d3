/*
 * Memory in which a worker leaves batches for its shipper, which saves three copies of each.
 *
 * It is no part of the server's shared memory, and the worker never reads it. So nothing that a
 * shipper does to it can do harm.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker/ring.h"

/*
 * Returns a descriptor for the shipper, which the caller closes. The memory lasts with the
 * process.
 */
int
ring_create(Ring *ring)
{
	int file = memfd_create("cdc_decoder batches", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	*ring = (Ring){.memory = MAP_FAILED};
	if (file >= 0 && ftruncate(file, RING_BYTES) == 0 &&
		fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		ring->memory = mmap(NULL, RING_BYTES, PROT_WRITE, MAP_SHARED, file, 0);
	if (ring->memory == MAP_FAILED)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not make memory to share with the shipper: %m"));
	return file;
}

/* Returns an empty span if there is no room within so many bytes of its start. */
Span
ring_put(Ring *ring, const char *bytes, uint32 length, uint64 within)
{
	uint32 size = Min(within, RING_BYTES);
	uint32 start = ring->oldest.offset;
	bool is_wrapped = ring->oldest.length > 0 && ring->end <= start;
	Span span = {ring->oldest.length > 0 ? ring->end : 0, length};

	/* Wrapping early keeps the part that is in use small enough for the processor's cache. */
	if (!is_wrapped && length <= start &&
		(ring->end - start <= start / 2 || span.offset + length > size))
		span.offset = 0;
	else if (span.offset + length > (is_wrapped ? start : size))
		return (Span){0};

	memcpy(ring->memory + span.offset, bytes, length);
	ring->end = MAXALIGN(span.offset + length);
	if (ring->oldest.length == 0)
		ring->oldest = span;
	return span;
}

/* With an empty span, all is freed. */
void
ring_free_before(Ring *ring, Span oldest)
{
	ring->oldest = oldest;
}
