/* Finds topics, and creates those that are missing. */
#include <search.h>
#include <stdlib.h>

#include "shipper/kafka/kafka.h"

#define REQUEST_TIMEOUT_MS 2000
#define ADMIN_TIMEOUT_MS 10000
#define RETRY_MS 1000
#define PROPAGATION_POLL_MS 10
#define PROPAGATION_PATIENCE_MS 3000
/* As often as the Java client looks for new partitions. */
#define REFRESH_MS 300000

#define KAFKA_DEFAULT_BATCH_LIMIT 1048588
#define ERROR_BYTES 512

/* Only a full segment is compacted. */
#define CHECKPOINT_SEGMENT_BYTES "16777216"

static void *known_topics;

static int
compare_topics(const void *a, const void *b)
{
	const Topic *left = a;
	const Topic *right = b;

	if (left->length != right->length)
		return left->length < right->length ? -1 : 1;
	return memcmp(left->name, right->name, left->length);
}

/* -1 leaves the choice to the broker. */
static int
number_setting(const char *name)
{
	const char *value = shipper_setting(name);

	return value ? (int) strtol(value, NULL, 10) : -1;
}

static rd_kafka_AdminOptions_t *
admin_options(void)
{
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);

	rd_kafka_AdminOptions_set_request_timeout(options, ADMIN_TIMEOUT_MS, NULL, 0);
	return options;
}

/* Returns the answer to the one request made with these, and destroys both. */
static rd_kafka_event_t *
admin_result(rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue)
{
	rd_kafka_event_t *result = rd_kafka_queue_poll(queue, -1);

	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_queue_destroy(queue);
	return result;
}

/* Returns why the topic could not be created, or NULL. */
static const char *
create_topic(const Topic *wanted)
{
	const char *name = wanted->name;
	char error[ERROR_BYTES];
	rd_kafka_NewTopic_t *request =
		rd_kafka_NewTopic_new(name, wanted->of_checkpoints ? 1 : number_setting("topic_partitions"),
							  number_setting("topic_replication_factor"), error, sizeof(error));
	rd_kafka_AdminOptions_t *options = admin_options();
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_event_t *result;
	const char *refusal = NULL;

	if (request == NULL)
		shipper_fail((Failure){.lasting = true},
					 shipper_format("cannot create topic \"%s\": %s", name, error));
	if (wanted->append_only)
		rd_kafka_NewTopic_set_config(request, "cleanup.policy", "delete");
	if (wanted->of_checkpoints)
	{
		rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
		rd_kafka_NewTopic_set_config(request, "segment.bytes", CHECKPOINT_SEGMENT_BYTES);
	}
	rd_kafka_CreateTopics(client, &request, 1, options, queue);
	rd_kafka_NewTopic_destroy(request);
	result = admin_result(options, queue);

	if (rd_kafka_event_error(result))
		refusal = rd_kafka_event_error_string(result);
	else
	{
		size_t count;
		const rd_kafka_topic_result_t *topic = rd_kafka_CreateTopics_result_topics(
			rd_kafka_event_CreateTopics_result(result), &count)[0];
		rd_kafka_resp_err_t code = rd_kafka_topic_result_error(topic);

		if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
			refusal = rd_kafka_topic_result_error_string(topic);
	}
	if (refusal)
		refusal =
			shipper_format("topic \"%s\" does not exist and cannot be created: %s", name, refusal);
	rd_kafka_event_destroy(result);
	return refusal;
}

static void
take_configuration(Topic *topic, const rd_kafka_ConfigResource_t *described)
{
	size_t count;
	const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(described, &count);

	for (size_t i = 0; i < count; i++)
	{
		const char *name = rd_kafka_ConfigEntry_name(entries[i]);
		const char *value = rd_kafka_ConfigEntry_value(entries[i]);

		if (strcmp(name, "cleanup.policy") == 0)
			topic->needs_keys = topic->compacted = strstr(value, "compact") != NULL;
		else if (strcmp(name, "max.message.bytes") == 0)
			topic->batch_limit = strtoul(value, NULL, 10);
	}
}

/* Any broker can answer. Left to itself, librdkafka would wait for a controller. */
static void
read_configuration(Topic *topic, int32_t broker)
{
	rd_kafka_ConfigResource_t *request =
		rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic->name);
	rd_kafka_AdminOptions_t *options = admin_options();
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_event_t *result;
	size_t count;

	rd_kafka_AdminOptions_set_broker(options, broker, NULL, 0);
	rd_kafka_DescribeConfigs(client, &request, 1, options, queue);
	rd_kafka_ConfigResource_destroy(request);
	result = admin_result(options, queue);

	topic->needs_keys = rd_kafka_event_error(result) != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
	topic->batch_limit = KAFKA_DEFAULT_BATCH_LIMIT;
	if (!rd_kafka_event_error(result))
		take_configuration(topic, rd_kafka_DescribeConfigs_result_resources(
									  rd_kafka_event_DescribeConfigs_result(result), &count)[0]);
	rd_kafka_event_destroy(result);
}

/* Returns why the topic is not ready for use, if it is not. */
rd_kafka_resp_err_t
topic_look_up(Topic *topic)
{
	const rd_kafka_metadata_t *metadata = client_metadata(topic->handle, REQUEST_TIMEOUT_MS);
	rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TRANSPORT;

	if (metadata == NULL)
		return code;
	if (metadata->topic_cnt == 1 && metadata->broker_cnt > 0)
	{
		topic->partitions = metadata->topics[0].partition_cnt;
		code = metadata->topics[0].err || topic->partitions > 0
				   ? metadata->topics[0].err
				   : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	}
	if (!code)
		read_configuration(topic, metadata->brokers[0].id);
	rd_kafka_metadata_destroy(metadata);
	return code;
}

void
topic_refresh(Topic *topic)
{
	const char *name = topic->name;
	int32_t had = topic->partitions;
	int64_t patient_until = 0;
	rd_kafka_resp_err_t code;

	while ((code = topic_look_up(topic)) != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		const char *trouble = NULL;

		/* What is already on its way goes on being acknowledged. */
		deliveries_collect();

		if (code == RD_KAFKA_RESP_ERR__TRANSPORT)
			trouble = client_unreachable();
		else if (shipper_milliseconds(CLOCK_MONOTONIC) < patient_until)
			trouble = NULL;
		else if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
			trouble = shipper_format("cannot use topic \"%s\": %s", name, rd_kafka_err2str(code));
		else if ((trouble = create_topic(topic)) == NULL)
			patient_until = shipper_milliseconds(CLOCK_MONOTONIC) + PROPAGATION_PATIENCE_MS;

		shipper_trouble(trouble);
		shipper_pause(trouble ? RETRY_MS : PROPAGATION_POLL_MS);
	}
	if (topic->append_only && topic->compacted)
		shipper_fail(
			(Failure){.lasting = true, .hint = "Set its cleanup.policy to delete."},
			shipper_format("topic \"%s\" is compacted, and so would lose the history", name));
	shipper_trouble(NULL);
	if (topic->partitions != had)
	{
		free(topic->known_until);
		topic->known_until = memset(shipper_alloc(topic->partitions * sizeof(int64_t)), 0,
									topic->partitions * sizeof(int64_t));
	}
	topic->refreshed_at = shipper_milliseconds(CLOCK_MONOTONIC);
}

/* Takes the name and the kind. The topic is never freed. */
Topic *
topic_open_named(Topic wanted)
{
	static size_t count;
	const char *name;
	Topic **found = tfind(&wanted, &known_topics, compare_topics);
	Topic *topic;

	if (found && shipper_milliseconds(CLOCK_MONOTONIC) - (*found)->refreshed_at > REFRESH_MS)
		topic_refresh(*found);
	if (found)
		return *found;

	name = shipper_format("%.*s", (int) wanted.length, wanted.name);
	wanted.handle = rd_kafka_topic_new(client, name, NULL);
	if (wanted.handle == NULL)
		shipper_fail((Failure){0}, shipper_format("cannot use topic \"%s\": %s", name,
												  rd_kafka_err2str(rd_kafka_last_error())));
	wanted.name = rd_kafka_topic_name(wanted.handle);
	wanted.number = count++;

	topic = shipper_alloc(sizeof(Topic));
	*topic = wanted;
	if (tsearch(topic, &known_topics, compare_topics) == NULL)
		shipper_fail((Failure){0}, "the shipper is out of memory");
	topic_refresh(topic);
	return topic;
}

Topic *
topic_open(const Batch *batch, const Message *message)
{
	return topic_open_named((Topic){.name = batch->data + message->topic.offset,
									.length = message->topic.length,
									.append_only = message->append_only});
}
