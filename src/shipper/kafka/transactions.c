/*
 * Exactly-once delivery: each Kafka transaction also holds the checkpoint.
 *
 * That goes to a compacted topic, under the producer's transactional id. A consumer group's offsets
 * would have done as well, had they not expired while a pipeline is paused.
 */
#include <stdlib.h>

#include "shipper/kafka/kafka.h"

#define ATTEMPT_MS 1000
#define RETRY_MS 20
#define PATIENT_ATTEMPTS 3
#define FIRST_WINDOW 64
#define WINDOW_GROWTH 64

static Topic *checkpoints;
static bool is_open;

static const char *
own_id(void)
{
	return shipper_setting("identity");
}

/* After any other error, the next shipper aborts the transaction and the worker repeats it. */
static void
insist(rd_kafka_error_t *(*call)(rd_kafka_t *, int), const char *what)
{
	int64_t patient_until =
		shipper_milliseconds(CLOCK_MONOTONIC) + (int64_t) PATIENT_ATTEMPTS * ATTEMPT_MS;
	rd_kafka_error_t *error;

	while ((error = call(client, ATTEMPT_MS)) != NULL)
	{
		const char *message =
			shipper_format("could not %s: %s", what, rd_kafka_error_string(error));

		if (!rd_kafka_error_is_retriable(error))
			shipper_fail((Failure){0}, message);
		if (shipper_milliseconds(CLOCK_MONOTONIC) >= patient_until)
			shipper_trouble(message);
		rd_kafka_error_destroy(error);
		deliveries_collect();
		shipper_pause(RETRY_MS);
	}
}

static rd_kafka_error_t *
begin_at_once(rd_kafka_t *producer, int timeout_ms)
{
	return rd_kafka_begin_transaction(producer);
}

/* Does nothing if one is open, or the pipeline has none. */
void
transaction_begin(void)
{
	if (checkpoints && !is_open)
		insist(begin_at_once, "begin a Kafka transaction");
	is_open = true;
}

/* Returns the record's offset, if the transaction holds nothing else. */
static int64_t
commit_with(const char *key, const char *value)
{
	int64_t offset;

	transaction_begin();
	offset = produce_alone(checkpoints, key, value);
	insist(rd_kafka_commit_transaction, "commit a Kafka transaction");
	is_open = false;
	return offset;
}

void
destination_commit(const char *checkpoint)
{
	if (checkpoints == NULL)
		shipper_fail((Failure){0}, "the shipper was told to commit, and has no transaction");
	commit_with(own_id(), checkpoint);
}

/* Left open, it would hold readers up until it expires. */
void
destination_abort(void)
{
	deliveries_await();
	insist(rd_kafka_abort_transaction, "abort a Kafka transaction");
	is_open = false;
}

/* Returns a copy of our last checkpoint between these offsets, or NULL. */
static char *
find_checkpoint(rd_kafka_topic_t *topic, int64_t offset, int64_t end)
{
	char *found = NULL;

	rd_kafka_consume_start(topic, 0, offset);
	while (offset < end)
	{
		rd_kafka_message_t *message = rd_kafka_consume(topic, 0, PATIENT_ATTEMPTS * ATTEMPT_MS);

		if (message == NULL || message->err)
			shipper_fail(
				(Failure){0},
				shipper_format("could not read topic \"%s\": %s", checkpoints->name,
							   message ? rd_kafka_message_errstr(message)
									   : "no answer, or another producer's transaction is open"));
		if (message->key_len == strlen(own_id()) &&
			memcmp(message->key, own_id(), message->key_len) == 0)
		{
			free(found);
			found = message->payload ? strndup(message->payload, message->len) : NULL;
		}
		offset = message->offset;
		rd_kafka_message_destroy(message);
	}
	rd_kafka_consume_stop(topic, 0);
	return found;
}

/*
 * Pipelines of one name in several databases share the topic, and the open transaction of one
 * hides what the others have committed since. A record of our own shows how far we have to read.
 */
const char *
destination_take_over(void)
{
	const char *name = shipper_format("__cdc.checkpoints.%s", shipper_setting("pipeline"));
	rd_kafka_t *consumer;
	rd_kafka_topic_t *topic;
	char *found = NULL;
	int64_t end;

	checkpoints =
		topic_open_named((Topic){.name = name, .length = strlen(name), .of_checkpoints = true});
	topics_settle();
	insist(rd_kafka_init_transactions, "set up Kafka transactions");
	end = commit_with(shipper_format("%s begins", own_id()), NULL);

	consumer = client_create_consumer();
	topic = rd_kafka_topic_new(consumer, checkpoints->name, NULL);
	for (int64_t window = FIRST_WINDOW, from = end; found == NULL && from > 0;
		 window *= WINDOW_GROWTH)
	{
		from = end > window ? end - window : 0;
		found = find_checkpoint(topic, from, end);
	}
	rd_kafka_topic_destroy(topic);
	rd_kafka_destroy(consumer);
	return found;
}
