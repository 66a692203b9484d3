/* The topics that the shipper has met, each of which is made sure of before it is used. */
#include <search.h>
#include <sys/param.h>

#include "shipper/kafka/kafka.h"
#include "shipper/text.h"

#define RETRY_MS 1000
#define PROPAGATION_POLL_MS 10
#define PROPAGATION_PATIENCE_MS 3000

/* As often as the Java client looks for new partitions. */
#define REFRESH_MS 300000

/* Asking about several takes the metadata of all, which pays only if they are a fair share. */
#define KNOWN_PER_ASKED 200
#define MOST_AT_ONCE 200

static void *known_topics;
static size_t known_count;

/* Pointers to those that topics_settle() has to see to. */
static Text unsettled;

static int
compare_topics(const void *a, const void *b)
{
	const Topic *left = a;
	const Topic *right = b;

	return compare_bytes(left->name, left->length, right->name, right->length);
}

/* Kafka refuses a whole request that has over 10,000 partitions. */
static const char *
create_missing(Topic **topics, size_t count)
{
	const char *refusal = topics_create(topics, count);

	if (refusal == NULL || count == 1)
		return refusal;
	for (size_t i = 0; i < count; i++)
	{
		if (topics[i]->state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
			(refusal = topics_create(&topics[i], 1)) != NULL)
			return refusal;
		shipper_trouble(NULL);
	}
	return NULL;
}

static void
await_ready(Topic **topics, size_t count)
{
	int64_t patient_until = 0;
	const Topic *unready;

	while ((unready = topics_look_up(topics, count)) != NULL)
	{
		const char *trouble = NULL;

		/* What is already on its way goes on being acknowledged. */
		deliveries_collect();

		if (unready->state == RD_KAFKA_RESP_ERR__TRANSPORT)
			trouble = client_unreachable();
		else if (shipper_milliseconds(CLOCK_MONOTONIC) < patient_until)
			trouble = NULL;
		else if (unready->state != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
			trouble = shipper_format("cannot use topic \"%s\": %s", unready->name,
									 rd_kafka_err2str(unready->state));
		else if ((trouble = create_missing(topics, count)) == NULL)
			patient_until = shipper_milliseconds(CLOCK_MONOTONIC) + PROPAGATION_PATIENCE_MS;

		scratch_reset();
		shipper_trouble(trouble);
		shipper_pause(trouble ? RETRY_MS : PROPAGATION_POLL_MS);
	}
	for (size_t i = 0; i < count; i++)
		if (topics[i]->append_only && topics[i]->compacted)
			shipper_fail((Failure){.lasting = true, .hint = "Set its cleanup.policy to delete."},
						 shipper_format("topic \"%s\" is compacted, and so would lose the history",
										topics[i]->name));
	scratch_reset();
	shipper_trouble(NULL);
}

void
topics_settle(void)
{
	size_t count = unsettled.length / sizeof(Topic *);
	size_t at_once = count * KNOWN_PER_ASKED < known_count ? 1 : MOST_AT_ONCE;

	for (size_t done = 0; done < count; done += at_once)
		await_ready((Topic **) unsettled.data + done, MIN(at_once, count - done));
	unsettled.length = 0;
}

void
topic_doubt(Topic *topic)
{
	topic->refreshed_at = shipper_milliseconds(CLOCK_MONOTONIC);
	for (size_t i = 0; i < unsettled.length / sizeof(Topic *); i++)
		if (((Topic **) unsettled.data)[i] == topic)
			return;
	text_put(&unsettled, &topic, sizeof(Topic *));
}

/* Takes the name and the kind. The topic is never freed. */
Topic *
topic_open_named(Topic wanted)
{
	const char *name;
	Topic **found = tfind(&wanted, &known_topics, compare_topics);
	Topic *topic;

	if (found && shipper_milliseconds(CLOCK_MONOTONIC) - (*found)->refreshed_at > REFRESH_MS)
		topic_doubt(*found);
	if (found)
		return *found;

	name = shipper_format("%.*s", (int) wanted.length, wanted.name);
	wanted.handle = rd_kafka_topic_new(client, name, NULL);
	if (wanted.handle == NULL)
		shipper_fail((Failure){0}, shipper_format("cannot use topic \"%s\": %s", name,
												  rd_kafka_err2str(rd_kafka_last_error())));
	wanted.name = rd_kafka_topic_name(wanted.handle);
	wanted.number = known_count++;

	topic = shipper_alloc(sizeof(Topic));
	*topic = wanted;
	tree_add(&known_topics, topic, compare_topics);
	topic_doubt(topic);
	return topic;
}

Topic *
topic_open(const Batch *batch, const Message *message)
{
	return topic_open_named((Topic){.name = batch->data + message->topic.offset,
									.length = message->topic.length,
									.append_only = message->append_only});
}
