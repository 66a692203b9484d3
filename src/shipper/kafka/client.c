/* The librdkafka handle: its configuration, and whether the cluster behind it answers. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "shipper/kafka/kafka.h"

#define OPTION_PREFIX "kafka."
#define PROBE_TIMEOUT_MS 1000
#define WATCH_INTERVAL_MS 500
#define STALL_MS 3000
#define REASON_BYTES 512
#define FIRST_WITH_SOUND_SCRAM 0x02060100
#define SECURITY_HINT                                                                              \
	"See to the options and secrets under kafka.sasl, kafka.ssl and kafka.security."

static const struct
{
	const char *name;
	const char *value;
} fixed_properties[] = {
	/* Nothing lost and nothing reordered: a message is retried until it is stored or refused. */
	{"acks", "all"},
	{"enable.idempotence", "true"},
	{"message.timeout.ms", "0"},

	/* We create topics ourselves, with the pipeline's options. */
	{"allow.auto.create.topics", "false"},

	/* The worker bounds the queue, so that producing never blocks. */
	{"queue.buffering.max.messages", "10000000"},
	{"queue.buffering.max.kbytes", "2147483647"},

	{"socket.nagle.disable", "true"},
	{"socket.keepalive.enable", "true"},
	{"reconnect.backoff.max.ms", "2000"},
};

rd_kafka_t *client;

static Settings settings;
static rd_kafka_queue_t *events;
static int wake_pipe[2];

/* librdkafka's latest complaint. Many are harmless, so they only prompt a probe. */
static char reason[REASON_BYTES];
static rd_kafka_resp_err_t reason_code;
static bool in_doubt = true;

static void
set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char error[REASON_BYTES];

	if (rd_kafka_conf_set(conf, name, value, error, sizeof(error)) != RD_KAFKA_CONF_OK)
		shipper_fail((Failure){.lasting = true},
					 shipper_format("librdkafka refuses option \"%s\": %s", name, error));
}

static bool
has_setting_like(const char *prefix)
{
	const char *cursor = settings.pairs;
	const char *name;
	const char *value;

	while (frame_next_pair(&cursor, settings.pairs + settings.length, &name, &value))
		if (strncmp(name, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}

/* Whoever gives a password or a certificate gets TLS, unless they say otherwise. */
static const char *
security_protocol(void)
{
	const char *chosen = shipper_setting("kafka.security.protocol");

	return chosen ? chosen
		   : shipper_setting("kafka.sasl.username") || shipper_setting("kafka.sasl.password")
			   ? "sasl_ssl"
		   : has_setting_like("kafka.ssl.") ? "ssl"
											: "plaintext";
}

static rd_kafka_conf_t *
configure(void)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	const char *cursor = settings.pairs;
	const char *name;
	const char *value;

	/* Older versions of librdkafka would not check the host's name. */
	set_property(conf, "ssl.endpoint.identification.algorithm", "https");
	set_property(conf, "security.protocol", security_protocol());
	while (frame_next_pair(&cursor, settings.pairs + settings.length, &name, &value))
		if (strncmp(name, OPTION_PREFIX, strlen(OPTION_PREFIX)) == 0)
			set_property(conf, name + strlen(OPTION_PREFIX), value);
	set_property(conf, "bootstrap.servers", shipper_setting("address"));
	for (size_t i = 0; i < sizeof(fixed_properties) / sizeof(fixed_properties[0]); i++)
		set_property(conf, fixed_properties[i].name, fixed_properties[i].value);

	/* What matters reaches the server's log through the worker. */
	rd_kafka_conf_set_log_cb(conf, NULL);
	return conf;
}

/* A file that it needs may yet be put in place, so this is tried again. */
static rd_kafka_t *
create(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
	char error[REASON_BYTES];
	rd_kafka_t *created = rd_kafka_new(type, conf, error, sizeof(error));

	if (created == NULL)
		shipper_fail((Failure){.hint = SECURITY_HINT},
					 shipper_format("could not create a Kafka client: %s", error));
	return created;
}

/* It sees only what has been committed. The caller destroys it. */
rd_kafka_t *
client_create_consumer(void)
{
	rd_kafka_conf_t *conf = configure();

	set_property(conf, "isolation.level", "read_committed");
	set_property(conf, "auto.offset.reset", "earliest");
	set_property(conf, "enable.auto.commit", "false");
	set_property(conf, "fetch.wait.max.ms", "10");
	return create(RD_KAFKA_CONSUMER, conf);
}

/* Returns a descriptor that becomes readable when there are events. */
int
client_open(Settings given)
{
	rd_kafka_conf_t *conf;

	settings = given;
	if (pipe2(wake_pipe, O_NONBLOCK) != 0)
		shipper_fail((Failure){0}, "the shipper has no more file descriptors");
	conf = configure();
	rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
	if (shipper_setting("exactly_once"))
		set_property(conf, "transactional.id", shipper_setting("identity"));
	client = create(RD_KAFKA_PRODUCER, conf);

	events = rd_kafka_queue_get_main(client);
	rd_kafka_queue_io_event_enable(events, wake_pipe[1], "", 1);
	return wake_pipe[0];
}

static void
note_error(rd_kafka_event_t *event)
{
	if (rd_kafka_event_error_is_fatal(event))
	{
		rd_kafka_fatal_error(client, reason, sizeof(reason));
		shipper_fail((Failure){0}, shipper_format("the Kafka producer gave up: %s", reason));
	}

	/* "All brokers are down" follows the error that says why. */
	if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
	{
		const char *text = rd_kafka_event_error_string(event);
		const char *timing = strstr(text, " (after ");

		/* Under TLS 1.3, a broker refuses a certificate only after the handshake. */
		reason_code =
			strstr(text, "SSL alert") ? RD_KAFKA_RESP_ERR__SSL : rd_kafka_event_error(event);

		/* Without the timings, so that one outage is one message. */
		(void) snprintf(reason, sizeof(reason), "%.*s",
						(int) (timing ? (size_t) (timing - text) : strlen(text)), text);
	}
	in_doubt = true;
}

/*
 * Returns the next event with delivery reports, which the caller destroys. Call it until it
 * returns NULL: the descriptor only tells when the queue ceases to be empty.
 */
rd_kafka_event_t *
client_next_deliveries(void)
{
	char wakeups[64];

	do
	{
		rd_kafka_event_t *event;

		while ((event = rd_kafka_queue_poll(events, 0)) != NULL)
		{
			if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR)
				return event;
			if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR)
				note_error(event);
			rd_kafka_event_destroy(event);
		}
	} while (read(wake_pipe[0], wakeups, sizeof(wakeups)) > 0);
	return NULL;
}

/* Returns NULL if no broker answers in time. The caller destroys the result. */
const rd_kafka_metadata_t *
client_metadata(rd_kafka_topic_t *topic, int timeout_ms)
{
	const rd_kafka_metadata_t *metadata;

	return rd_kafka_metadata(client, 0, topic, &metadata, timeout_ms) ? NULL : metadata;
}

static bool
is_refused(void)
{
	return reason[0] && (reason_code == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
						 reason_code == RD_KAFKA_RESP_ERR__SSL);
}

const char *
client_unreachable(void)
{
	bool scram_is_faulty = reason_code == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
						   strstr(reason, "SCRAM") && rd_kafka_version() < FIRST_WITH_SOUND_SCRAM;

	return shipper_format(
		"cannot %s Kafka at %s: %s%s",
		!is_refused()							? "reach"
		: reason_code == RD_KAFKA_RESP_ERR__SSL ? "make a TLS connection to"
												: "log in to",
		shipper_setting("address"), reason[0] ? reason : "no answer",
		scram_is_faulty ? ". With Kafka 4, SCRAM also needs librdkafka 2.6.1 or later" : "");
}

const char *
client_fix(void)
{
	return is_refused()
			   ? SECURITY_HINT
			   : "See that the destination is running, and that this server can reach its address. cdc.set_destination() corrects a wrong one.";
}

const char *
client_describe_login(void)
{
	const char *protocol = security_protocol();

	return shipper_format("%s%s%s", strstr(protocol, "ssl") ? "over TLS" : "without TLS",
						  strstr(protocol, "sasl") ? ", as " : "",
						  strstr(protocol, "sasl") ? shipper_setting("kafka.sasl.username") : "");
}

/* Keeps the report of trouble up to date. Returns the milliseconds until it should run again. */
int
client_watch(size_t unacknowledged, bool progressed)
{
	static int64_t quiet_since;
	static int64_t probed_at;
	static bool was_waiting;
	static bool probe_failed;
	int64_t now = shipper_milliseconds(CLOCK_MONOTONIC);
	bool stalled;

	if (progressed || !was_waiting)
		quiet_since = now;
	was_waiting = unacknowledged > 0;
	stalled = now - quiet_since >= STALL_MS;

	if (progressed)
	{
		in_doubt = probe_failed = false;
		reason[0] = '\0';
	}
	else if ((in_doubt || stalled) && now - probed_at >= WATCH_INTERVAL_MS)
	{
		const rd_kafka_metadata_t *metadata = client_metadata(NULL, PROBE_TIMEOUT_MS);

		in_doubt = probe_failed = metadata == NULL;
		if (metadata)
			rd_kafka_metadata_destroy(metadata);
		probed_at = shipper_milliseconds(CLOCK_MONOTONIC);

		/* The events that came meanwhile may say why. */
		return 0;
	}

	if (probe_failed)
		shipper_trouble(client_unreachable());
	else if (stalled)
		shipper_trouble(shipper_format("Kafka at %s answers, but acknowledges no messages%s%s",
									   shipper_setting("address"), reason[0] ? ": " : "", reason));
	else
		shipper_trouble(NULL);
	return in_doubt || was_waiting ? WATCH_INTERVAL_MS : -1;
}
