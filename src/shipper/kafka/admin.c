/*
 * Requests about topics. Each is for many at once, since a pipeline may meet thousands in a
 * moment.
 */
#include <stdlib.h>

#include "shipper/kafka/kafka.h"
#include "shipper/text.h"

#define REQUEST_TIMEOUT_MS 2000
#define ADMIN_TIMEOUT_MS 10000
#define KAFKA_DEFAULT_BATCH_LIMIT 1048588
#define ERROR_BYTES 512

/* Only a full segment is compacted. */
#define CHECKPOINT_SEGMENT_BYTES "16777216"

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

static rd_kafka_NewTopic_t *
describe_new(const Topic *wanted)
{
	char error[ERROR_BYTES];
	rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(
		wanted->name, wanted->of_checkpoints ? 1 : number_setting("topic_partitions"),
		number_setting("topic_replication_factor"), error, sizeof(error));

	if (request == NULL)
		shipper_fail((Failure){.lasting = true},
					 shipper_format("cannot create topic \"%s\": %s", wanted->name, error));
	if (wanted->append_only)
		rd_kafka_NewTopic_set_config(request, "cleanup.policy", "delete");
	if (wanted->of_checkpoints)
	{
		rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
		rd_kafka_NewTopic_set_config(request, "segment.bytes", CHECKPOINT_SEGMENT_BYTES);
	}
	return request;
}

/* Creates those that were found to be missing. Returns why one could not be, or NULL. */
const char *
topics_create(Topic **topics, size_t count)
{
	rd_kafka_NewTopic_t **requests = scratch_alloc(count * sizeof(*requests));
	rd_kafka_AdminOptions_t *options = admin_options();
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	const rd_kafka_topic_result_t **answers = NULL;
	const char *name = NULL;
	const char *refusal = NULL;
	rd_kafka_event_t *result;
	size_t missing = 0;

	for (size_t i = 0; i < count; i++)
		if (topics[i]->state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		{
			name = topics[i]->name;
			requests[missing++] = describe_new(topics[i]);
		}
	rd_kafka_CreateTopics(client, requests, missing, options, queue);
	rd_kafka_NewTopic_destroy_array(requests, missing);
	result = admin_result(options, queue);

	if (rd_kafka_event_error(result))
		refusal = rd_kafka_event_error_string(result);
	else
		answers = rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(result),
													  &missing);
	for (size_t i = 0; answers && !refusal && i < missing; i++)
	{
		rd_kafka_resp_err_t code = rd_kafka_topic_result_error(answers[i]);

		name = rd_kafka_topic_result_name(answers[i]);
		if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
			refusal = rd_kafka_topic_result_error_string(answers[i]);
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
read_configurations(Topic **topics, size_t count, int32_t broker)
{
	rd_kafka_ConfigResource_t **requests = scratch_alloc(count * sizeof(*requests));
	rd_kafka_AdminOptions_t *options = admin_options();
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_event_t *result;

	for (size_t i = 0; i < count; i++)
		requests[i] = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topics[i]->name);
	rd_kafka_AdminOptions_set_broker(options, broker, NULL, 0);
	rd_kafka_DescribeConfigs(client, requests, count, options, queue);
	rd_kafka_ConfigResource_destroy_array(requests, count);
	result = admin_result(options, queue);

	/* The answers are in the order of the requests. */
	for (size_t i = 0; i < count; i++)
	{
		topics[i]->needs_keys =
			rd_kafka_event_error(result) != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
		topics[i]->batch_limit = KAFKA_DEFAULT_BATCH_LIMIT;
		if (!rd_kafka_event_error(result))
			take_configuration(topics[i],
							   rd_kafka_DescribeConfigs_result_resources(
								   rd_kafka_event_DescribeConfigs_result(result), &(size_t){0})[i]);
	}
	rd_kafka_event_destroy(result);
}

static void
take_metadata(Topic *topic, const rd_kafka_metadata_t *metadata)
{
	topic->state = RD_KAFKA_RESP_ERR__TRANSPORT;
	for (int i = 0; metadata && metadata->broker_cnt > 0 && i < metadata->topic_cnt; i++)
	{
		const rd_kafka_metadata_topic_t *found = &metadata->topics[i];

		if (strcmp(found->topic, topic->name) != 0)
			continue;
		topic->state = found->err || found->partition_cnt > 0
						   ? found->err
						   : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
		if (found->partition_cnt != topic->partitions)
		{
			size_t size = found->partition_cnt * sizeof(int64_t);

			free(topic->known_until);
			topic->known_until = memset(shipper_alloc(size), 0, size);
			topic->partitions = found->partition_cnt;
		}
	}
}

/*
 * Sets each one's state, and returns one that is not ready, or NULL. librdkafka can ask about one
 * topic, or about all that have a handle.
 */
const Topic *
topics_look_up(Topic **topics, size_t count)
{
	const rd_kafka_metadata_t *metadata =
		client_metadata(count == 1 ? topics[0]->handle : NULL, REQUEST_TIMEOUT_MS);
	const Topic *unready = NULL;

	for (size_t i = 0; i < count; i++)
	{
		take_metadata(topics[i], metadata);
		if (topics[i]->state &&
			(unready == NULL || topics[i]->state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART))
			unready = topics[i];
	}
	if (unready == NULL && metadata)
		read_configurations(topics, count, metadata->brokers[0].id);
	if (metadata)
		rd_kafka_metadata_destroy(metadata);
	return unready;
}
