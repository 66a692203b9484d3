/* Which partition each message of a batch goes to, and in what order they are produced. */
#include <sys/param.h>

#include "shipper/kafka/kafka.h"

#define RUNS 64
#define PREFETCH_AHEAD 8

#define REQUESTS_PER_MS 2
#define LONGEST_PACE_MS 8

/* Far less than it takes a broker to forget a producer. */
#define REMEMBERED_MS 60000

typedef struct Routed
{
	const Message *message;
	Topic *topic;
	int32_t partition;
	struct Routed *next;
} Routed;

static Buffer key_buffer;
static Buffer routes_buffer;
static uint32_t batches;

/* Of the batch at hand; nearly the number of its partitions. */
static int runs_used;

static Batch *paced;
static int64_t paced_until;

/*
 * A partition that does not know a producer takes any batch as its first. Were the true first one
 * refused, as by a leader that is not yet ready, it would be lost, and yet reported as delivered
 * (KAFKA-15591). So such a partition gets one message, and no more until it has stored that.
 */
static bool
is_introduction(Topic *topic, int32_t partition, int64_t now)
{
	bool is_known = topic->known_until[partition] > now;

	topic->known_until[partition] = now + REMEMBERED_MS;
	return !is_known;
}

static void
produce_to_all(Batch *batch, Message message, Topic *topic)
{
	topic_doubt(topic);
	topics_settle();
	message.key.present = topic->needs_keys;
	for (int32_t partition = 0; partition < topic->partitions; partition++)
		produce(batch, &message, topic, partition);
	deliveries_await();
}

/* As the Java client chooses, so that a key stays in the partition that it had with Debezium. */
static int32_t
choose_partition(const Batch *batch, const Message *message, const Topic *topic)
{
	const char *key = batch_join(batch, &message->key, &key_buffer);

	if (message->routing == ROUTE_TO_FIRST)
		return 0;
	if (key == NULL)
		return (int32_t) (batches % topic->partitions);
	return rd_kafka_msg_partitioner_murmur2(topic->handle, key, message_part_length(&message->key),
											topic->partitions, NULL, NULL);
}

/*
 * Produces the messages from "next" up to one that goes to all partitions, and returns its index.
 *
 * They go partition by partition, each in its own order. librdkafka walks a partition's messages
 * several times and frees them together; allocated in one run, they cost far fewer cache misses.
 */
static size_t
produce_in_runs(Batch *batch, size_t next)
{
	Routed *routed = (Routed *) buffer_reserve(&routes_buffer, batch->nmessages * sizeof(Routed));
	Routed *first[RUNS] = {NULL};
	Routed *last[RUNS];
	Topic *topic = NULL;
	int64_t now = shipper_milliseconds(CLOCK_MONOTONIC);
	bool introduced = false;

	for (; next < batch->nmessages && batch->messages[next].routing != ROUTE_TO_ALL;
		 next++, routed++)
	{
		const Message *message = &batch->messages[next];
		const Message *ahead = &batch->messages[MIN(next + PREFETCH_AHEAD, batch->nmessages - 1)];
		size_t run;

		/* Another processor has just written them. */
		__builtin_prefetch(batch->data + ahead->key.body.offset);
		__builtin_prefetch(batch->data + ahead->headers.offset);
		if (topic == NULL || message->topic.offset != message[-1].topic.offset)
			topic = topic_open(batch, message);
		*routed = (Routed){message, topic, choose_partition(batch, message, topic), NULL};
		if (is_introduction(topic, routed->partition, now))
		{
			produce(batch, message, topic, routed->partition);
			introduced = true;
			continue;
		}
		run = (topic->number + routed->partition + 1) % RUNS;
		runs_used += first[run] == NULL;
		*(first[run] ? &last[run]->next : &first[run]) = routed;
		last[run] = routed;
	}
	if (introduced)
		deliveries_await();
	for (size_t run = 0; run < RUNS; run++)
		for (routed = first[run]; routed; routed = routed->next)
			produce(batch, routed->message, routed->topic, routed->partition);
	return next;
}

static void
release_paced(void)
{
	if (paced)
		paced->pending--;
	paced = NULL;
}

void
destination_send(Batch *batch)
{
	release_paced();
	transaction_begin();
	batches++;
	runs_used = 0;
	for (size_t i = 0; i < batch->nmessages; i++)
		if (i == 0 || batch->messages[i].topic.offset != batch->messages[i - 1].topic.offset)
			topic_open(batch, &batch->messages[i]);
	topics_settle();
	for (size_t next = 0; (next = produce_in_runs(batch, next)) < batch->nmessages; next++)
	{
		const Message *message = &batch->messages[next];

		produce_to_all(batch, *message, topic_open(batch, message));
	}

	paced = batch;
	paced->pending++;
	paced_until =
		shipper_milliseconds(CLOCK_MONOTONIC) + MIN(runs_used / REQUESTS_PER_MS, LONGEST_PACE_MS);
}

/*
 * Each partition of a batch costs a request, however few its messages. A worker that has caught up
 * waits for its last batch, so by acknowledging that a little later we get fewer and fuller ones.
 * Returns the milliseconds until it is to be called again, or -1.
 */
int
routing_pace(void)
{
	int64_t remaining = paced ? paced_until - shipper_milliseconds(CLOCK_MONOTONIC) : 0;

	if (remaining > 0)
		return (int) remaining;
	release_paced();
	return -1;
}
