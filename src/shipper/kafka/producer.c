/* Kafka as a destination: produces messages, and counts the delivery reports. */
#include <stdlib.h>

#include "shipper/kafka/kafka.h"

/* More than what Kafka's format adds to a message that is alone in its batch. */
#define RECORD_OVERHEAD 200

/* About what is allocated for a message: first its headers, and then itself with its key. */
#define HEADERS_BYTES 256
#define MESSAGE_BYTES 512

/* Refusals that will not pass by themselves, and the ways out. Any other is tried again. */
static const struct
{
	rd_kafka_resp_err_t code;
	const char *hint;
} lasting_refusals[] = {
	{RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
	 "Raise the topic's max.message.bytes, or compress the large column."},
	{RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
	 "Raise the topic's segment.bytes, or lower the option kafka.batch.size."},
	{RD_KAFKA_RESP_ERR_INVALID_RECORD,
	 "A compacted topic needs keys: give the table a key, or change the topic's cleanup.policy."},
};

static Buffer key_buffer;

static size_t batch_size;
static size_t unacknowledged;
static bool progressed;
static int64_t last_offset;

static void
refuse(rd_kafka_resp_err_t code, const rd_kafka_message_t *message, rd_kafka_headers_t *headers,
	   bool was_alone)
{
	const char *topic = rd_kafka_topic_name(message->rkt);
	Failure failure = {.size = message->key_len + message->len,
					   .print = print_add(print_add(PRINT_START, topic, strlen(topic)),
										  message->key, message->key_len)};
	const void *event;
	size_t length;

	for (size_t i = 0; i < sizeof(lasting_refusals) / sizeof(lasting_refusals[0]); i++)
		if (lasting_refusals[i].code == code)
			failure.hint = lasting_refusals[i].hint;
	/*
	 * Kafka refuses whole batches. The next shipper learns the topic's limit anew, and keeps
	 * to it.
	 */
	if (!was_alone && code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
		failure.hint =
			"If this lasts, lower the option kafka.batch.size to the topic's max.message.bytes.";
	else
		failure.lasting = failure.hint != NULL;
	if (failure.lasting && (was_alone || message->key == NULL) && headers &&
		rd_kafka_header_get_last(headers, EVENT_ID_HEADER, &event, &length) == 0)
		failure.event = event;
	shipper_fail(failure,
				 shipper_format("a %s for topic \"%s\" was refused: %s",
								was_alone ? "message" : "batch", topic, rd_kafka_err2str(code)));
}

void
deliveries_collect(void)
{
	rd_kafka_event_t *event;

	while ((event = client_next_deliveries()) != NULL)
	{
		size_t count = rd_kafka_event_message_count(event);
		const rd_kafka_message_t *report;

		while ((report = rd_kafka_event_message_next(event)) != NULL)
		{
			Batch *batch = report->_private;

			if (report->err)
			{
				rd_kafka_headers_t *headers = NULL;

				rd_kafka_message_headers(report, &headers);
				refuse(report->err, report, headers, count == 1);
			}
			/* All of it is about to be freed. */
			prefetch_to_write((const char *) report - HEADERS_BYTES, HEADERS_BYTES + MESSAGE_BYTES);
			value_release(batch, report->payload);
			batch->pending--;
			unacknowledged--;
			last_offset = report->offset;
		}
		progressed = true;
		rd_kafka_event_destroy(event);
	}
}

static int
watch(void)
{
	int timeout = client_watch(unacknowledged, progressed);

	progressed = false;
	return timeout;
}

static rd_kafka_headers_t *
make_headers(const Batch *batch, Span pairs)
{
	rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
	const char *cursor = batch->data + pairs.offset;
	const char *end = cursor + pairs.length;
	const char *name;
	const char *value;

	while (frame_next_pair(&cursor, end, &name, &value))
		rd_kafka_header_add(headers, name, value - name - 1, value, cursor - value - 1);
	return headers;
}

/* Returns once Kafka has stored all that was produced. */
void
deliveries_await(void)
{
	for (deliveries_collect(); unacknowledged > 0; deliveries_collect())
	{
		watch();
		shipper_pause(1);
	}
}

/*
 * A broker that refuses a batch as too large still takes the next one, which would then overtake
 * it. So no batch may outgrow the topic's limit, unless it is a single message with nothing behind.
 */
static void
stay_within_limit(Topic *topic, size_t size)
{
	if (topic->unsettled_bytes > 0 && topic->unsettled_bytes + size > topic->batch_limit)
	{
		deliveries_await();
		topic->unsettled_bytes = 0;
	}
	if (size > topic->batch_limit || batch_size > topic->batch_limit)
		topic->unsettled_bytes += size;
}

/* librdkafka takes over the headers. It copies the key, and borrows the value. */
void
produce(Batch *batch, const Message *message, Topic *topic, int32_t partition)
{
	char *key = batch_join(batch, &message->key, &key_buffer);
	char *value = value_join(batch, &message->value);
	size_t key_length = key ? message_part_length(&message->key) : 0;
	size_t value_length = value ? message_part_length(&message->value) : 0;
	rd_kafka_headers_t *headers = make_headers(batch, message->headers);
	rd_kafka_resp_err_t code;

	stay_within_limit(topic, key_length + value_length + message->headers.length + RECORD_OVERHEAD);
	code = rd_kafka_producev(client, RD_KAFKA_V_RKT(topic->handle), RD_KAFKA_V_PARTITION(partition),
							 RD_KAFKA_V_KEY(key, key_length), RD_KAFKA_V_VALUE(value, value_length),
							 RD_KAFKA_V_TIMESTAMP(batch->arrived_at), RD_KAFKA_V_HEADERS(headers),
							 RD_KAFKA_V_OPAQUE(batch), RD_KAFKA_V_END);
	if (code)
	{
		/* What came before it still arrives. */
		deliveries_await();
		refuse(code,
			   &(rd_kafka_message_t){
				   .rkt = topic->handle, .key = key, .key_len = key_length, .len = value_length},
			   headers, true);
	}
	batch->pending++;
	unacknowledged++;
}

/* To the first partition. Returns once all is stored: its offset, if nothing else was under way. */
int64_t
produce_alone(Topic *topic, const char *key, const char *value)
{
	Batch batch = {.data = (char *) shipper_format("%s%s", key, value ? value : "")};
	uint32_t key_length = strlen(key);
	Message message = {
		.key = {.present = true, .body = {0, key_length}},
		.value = {.present = value != NULL, .body = {key_length, strlen(batch.data) - key_length}}};

	batch.data = strdup(batch.data);
	batch.size = strlen(batch.data);
	batch.arrived_at = shipper_milliseconds(CLOCK_REALTIME);
	produce(&batch, &message, topic, 0);
	deliveries_await();
	free(batch.data);
	return last_offset;
}

int
destination_open(Settings settings, Abilities *abilities)
{
	int descriptor = client_open(settings);

	batch_size = strtoul(shipper_setting("kafka.batch.size"), NULL, 10);
	*abilities = (Abilities){.max_message_bytes =
								 strtoul(shipper_setting("kafka.message.max.bytes"), NULL, 10),
							 .has_transactions = shipper_setting("exactly_once") != NULL};
	return descriptor;
}

int
destination_serve(void)
{
	int until_paced = routing_pace();
	int until_watched;

	deliveries_collect();
	until_watched = watch();
	return until_paced >= 0 && until_watched != 0 ? until_paced : until_watched;
}
