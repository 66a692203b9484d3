/*
 * Memory for values that begin with a schema, which librdkafka needs in one piece.
 *
 * The schema is most of such a value. So the memory of one that has been delivered is kept, with
 * the schema in it, for the next of its table. That spares the copy, and its bytes do not travel
 * between two processors' caches again.
 */
#include <stdlib.h>

#include "shipper/kafka/kafka.h"

#define LISTS 64
#define MOST_KEPT_BYTES (24 * 1024 * 1024)

/* A larger one is most of its value. */
#define LARGEST_KEPT_BODY 8192

/* So that it holds the next body too, more often than not. */
#define SPARE_BYTES 64

typedef struct Joined
{
	struct Joined *next;
	uint32_t prefix_number; /* zero if it is not to be kept */
	uint32_t size;
	char bytes[];
} Joined;

static Joined *kept[LISTS];
static size_t kept_bytes;

static Joined *
take_kept(uint32_t prefix_number)
{
	Joined **list = &kept[prefix_number % LISTS];
	Joined *joined = *list;

	if (joined)
	{
		*list = joined->next;
		kept_bytes -= joined->size;
	}
	return joined;
}

static char *
join(const Batch *batch, const MessagePart *part)
{
	uint32_t number = part->body.length <= LARGEST_KEPT_BODY ? part->prefix_number : 0;
	Joined *joined = number != 0 ? take_kept(number) : NULL;
	const Joined *next;

	if (joined == NULL || joined->prefix_number != number ||
		joined->size < message_part_length(part))
	{
		uint32_t size = message_part_length(part) + SPARE_BYTES;

		free(joined);
		joined = shipper_alloc(sizeof(Joined) + size);
		*joined = (Joined){.prefix_number = number, .size = size};
		memcpy(joined->bytes, batch->data + part->prefix.offset, part->prefix.length);
	}
	memcpy(joined->bytes + part->prefix.length, batch->data + part->body.offset, part->body.length);

	next = kept[number % LISTS];
	if (number != 0 && next && next->prefix_number == number)
	{
		prefetch_to_write(next->bytes + part->prefix.length, next->size - part->prefix.length);
		__builtin_prefetch(next->next);
	}
	return joined->bytes;
}

/* Too much is kept once other tables have become the busy ones, so then all of it goes. */
static void
keep(Joined *joined)
{
	Joined **list = &kept[joined->prefix_number % LISTS];

	if (joined->prefix_number == 0)
	{
		free(joined);
		return;
	}
	joined->next = *list;
	*list = joined;
	kept_bytes += joined->size;
	if (kept_bytes > MOST_KEPT_BYTES)
		for (uint32_t i = 0; i < LISTS; i++)
			while (kept[i])
				free(take_kept(i));
}

/* Returns the bytes, which last until they are released; or NULL if the value is absent. */
char *
value_join(const Batch *batch, const MessagePart *part)
{
	return part->present && part->prefix.length > 0 ? join(batch, part)
													: batch_join(batch, part, NULL);
}

void
value_release(const Batch *batch, char *value)
{
	bool is_in_batch = (uintptr_t) value - (uintptr_t) batch->data <= batch->size;

	if (value && !is_in_batch)
		keep((Joined *) (value - offsetof(Joined, bytes)));
}
