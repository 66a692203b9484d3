/* What cdc.check() finds out about Kafka. It creates and writes nothing. */
#include <stdlib.h>

#include "shipper/kafka/kafka.h"

#define TIMEOUT_MS 3000

/* Each takes two requests. */
#define MAX_TOPICS 500

typedef struct Survey
{
	int present;
	int missing;
	int unusable;
	size_t least_limit;
	char *tightest;
} Survey;

static bool
check_login(void)
{
	const rd_kafka_metadata_t *metadata = client_metadata(NULL, TIMEOUT_MS);

	deliveries_collect();
	if (metadata == NULL)
	{
		shipper_report("destination", client_unreachable(), client_fix());
		return false;
	}
	shipper_report("destination",
				   shipper_format("Kafka answers %s; its cluster has %d broker%s",
								  client_describe_login(), metadata->broker_cnt,
								  metadata->broker_cnt == 1 ? "" : "s"),
				   NULL);
	rd_kafka_metadata_destroy(metadata);
	return true;
}

static void
check_topic(Survey *survey, const char *name)
{
	Topic topic = {.name = name, .handle = rd_kafka_topic_new(client, name, NULL)};
	rd_kafka_resp_err_t code = !topic.handle						   ? rd_kafka_last_error()
							   : topics_look_up(&(Topic *){&topic}, 1) ? topic.state
																	   : RD_KAFKA_RESP_ERR_NO_ERROR;

	if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		survey->missing++;
	else if (code)
	{
		survey->unusable++;
		shipper_report(shipper_format("topic %s", name), rd_kafka_err2str(code),
					   "Let the pipeline's Kafka user describe and write it.");
	}
	else if (survey->present++ == 0 || topic.batch_limit < survey->least_limit)
	{
		survey->least_limit = topic.batch_limit;
		free(survey->tightest);
		survey->tightest = strdup(name);
	}
	if (topic.handle)
		rd_kafka_topic_destroy(topic.handle);
	free(topic.known_until);
}

static void
check_size(const Survey *survey)
{
	size_t ours = strtoul(shipper_setting("kafka.message.max.bytes"), NULL, 10);

	if (survey->present > 0 && survey->least_limit < ours)
		shipper_report(
			"message size",
			shipper_format("topic \"%s\" takes only %zu bytes, and kafka.message.max.bytes is %zu",
						   survey->tightest, survey->least_limit, ours),
			"Raise the topic's max.message.bytes, or lower the option.");
	else
		shipper_report("message size", shipper_format("up to %zu bytes", ours), NULL);
}

void
destination_check(Settings topics)
{
	const char *cursor = topics.pairs;
	Survey survey = {0};
	int unchecked = 0;
	const char *label;
	const char *name;

	if (!check_login())
		return;
	while (frame_next_pair(&cursor, topics.pairs + topics.length, &label, &name))
		if (survey.present + survey.missing + survey.unusable < MAX_TOPICS)
			check_topic(&survey, name);
		else
			unchecked++;
	shipper_report(
		"topics",
		shipper_format("%d exist, %d will be created%s", survey.present, survey.missing,
					   unchecked > 0 ? shipper_format(", %d were not looked at", unchecked) : ""),
		NULL);
	check_size(&survey);
	free(survey.tightest);
}
