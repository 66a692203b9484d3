/* What the files of the Kafka shipper share. */
#ifndef CDC_KAFKA_H
#define CDC_KAFKA_H

#include <librdkafka/rdkafka.h>

#include "shipper/shipper.h"

/* client.c: the connection, and whether it is in good health */

extern rd_kafka_t *client;

extern int client_open(Settings settings);
extern rd_kafka_t *client_create_consumer(void);
extern rd_kafka_event_t *client_next_deliveries(void);
extern const rd_kafka_metadata_t *client_metadata(rd_kafka_topic_t *topic, int timeout_ms);
extern const char *client_unreachable(void);
extern const char *client_fix(void);
extern const char *client_describe_login(void);
extern int client_watch(size_t unacknowledged, bool progressed);

/*
 * topics.c: one that is opened or doubted can be used after topics_settle(), which may wait
 * for ever
 */

typedef struct Topic
{
	const char *name;
	size_t length;
	rd_kafka_topic_t *handle;
	size_t number;
	bool append_only;
	bool of_checkpoints;
	rd_kafka_resp_err_t state; /* why it is not ready, as of the last look */
	int32_t partitions;
	int64_t refreshed_at;
	int64_t *known_until; /* for each partition; see routing.c */

	/* From its configuration, or what is safe to assume if we are not shown that. */
	bool compacted;
	bool needs_keys; /* a compacted topic refuses a null key */
	size_t batch_limit;

	size_t unsettled_bytes; /* see producer.c */
} Topic;

extern Topic *topic_open(const Batch *batch, const Message *message);
extern Topic *topic_open_named(Topic wanted);
extern void topic_doubt(Topic *topic);
extern void topics_settle(void);

/* admin.c: both use scratch memory */

extern const Topic *topics_look_up(Topic **topics, size_t count);
extern const char *topics_create(Topic **topics, size_t count);

/* producer.c */

extern void deliveries_collect(void);
extern void deliveries_await(void);
extern void produce(Batch *batch, const Message *message, Topic *topic, int32_t partition);
extern int64_t produce_alone(Topic *topic, const char *key, const char *value);

/*
 * For memory that librdkafka's thread has read, and that we are about to write. Taking it back from
 * another processor's cache is slow, and each lock would wait for that.
 */
static inline void
prefetch_to_write(const char *start, size_t size)
{
	for (const char *line = start; line < start + size; line += 64)
#ifdef __x86_64__
		__asm__("prefetchw %0" : : "m"(*line));
#else
		__builtin_prefetch(line, 1);
#endif
}

/* values.c */

extern char *value_join(const Batch *batch, const MessagePart *part);
extern void value_release(const Batch *batch, char *value);

/* routing.c */

extern int routing_pace(void);

/* transactions.c */

extern void transaction_begin(void);

#endif
