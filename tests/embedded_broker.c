/*
 * embedded_broker.c
 *		A one-broker Kafka cluster that needs no Java: librdkafka's mock.
 *
 * embedded_broker
 *		Prints HOST:PORT, and runs until it is terminated.
 * embedded_broker COMMAND [ARGUMENT...]
 *		Runs the command with CDC_BROKERS=HOST:PORT, and exits with its status.
 *
 * SIGUSR1 takes the broker down and SIGUSR2 brings it up again, with its data.
 * After SIGHUP it is slow to answer, and refuses the next batch as a new leader would.
 * A line on stdout tells the sender that it has happened.
 *
 * The mock creates any topic that is asked for, with four partitions, and
 * keeps only the last 5 MiB of each.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#define BROKER_ID 1
#define HIGHEST_DESCRIPTOR 64
#define METADATA_REQUEST 3
#define PRODUCE_REQUEST 0
#define SLOW_ANSWER_MS 200

extern char **environ;

static void
fail(const char *what, const char *why)
{
	fprintf(stderr, "embedded_broker: %s: %s\n", what, why);
	exit(1);
}

static void
announce(const char *line)
{
	puts(line);
	fflush(stdout);
}

/*
 * Kafka turns Nagle's algorithm off.  The mock does not, so an acknowledgement
 * can be held for 40 ms.  It does not tell its listening socket, from which
 * connections inherit the setting, so every descriptor is tried.
 */
static void
answer_without_delay(void)
{
	int on = 1;

	for (int descriptor = 3; descriptor <= HIGHEST_DESCRIPTOR; descriptor++)
		setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

static rd_kafka_mock_cluster_t *
start_cluster(void)
{
	char error[512];
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_t *client;
	rd_kafka_mock_cluster_t *cluster;

	/* The client only hosts the mock, so its lack of brokers is no news. */
	rd_kafka_conf_set(conf, "log_level", "3", NULL, 0);
	client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, error, sizeof(error));
	if (client == NULL)
		fail("could not create a client", error);

	cluster = rd_kafka_mock_cluster_new(client, 1);
	if (cluster == NULL)
		fail("could not create the cluster", "see librdkafka's message");
	answer_without_delay();

	/* In later versions of this request, the shipper would say that no topic is to be created. */
	rd_kafka_mock_set_apiversion(cluster, METADATA_REQUEST, 0, 2);
	return cluster;
}

static pid_t
start_command(char **command, const char *brokers, const sigset_t *mask)
{
	posix_spawnattr_t attr;
	pid_t pid;
	int error;

	setenv("CDC_BROKERS", brokers, 1);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigmask(&attr, mask);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSIGMASK);
	error = posix_spawnp(&pid, command[0], NULL, &attr, command, environ);
	if (error != 0)
		fail(command[0], strerror(error));
	posix_spawnattr_destroy(&attr);
	return pid;
}

/* Obeys signals until it is time to exit, and returns the exit status. */
static int
serve(rd_kafka_mock_cluster_t *cluster, pid_t child, const sigset_t *signals)
{
	for (;;)
	{
		int signo;
		int status;

		sigwait(signals, &signo);
		switch (signo)
		{
			case SIGUSR1:
				rd_kafka_mock_broker_set_down(cluster, BROKER_ID);
				announce("down");
				break;
			case SIGUSR2:
				rd_kafka_mock_broker_set_up(cluster, BROKER_ID);
				announce("up");
				break;
			case SIGHUP:
				rd_kafka_mock_broker_set_rtt(cluster, BROKER_ID, SLOW_ANSWER_MS);
				rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1,
												  RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
				announce("stumbling");
				break;
			case SIGCHLD:
				if (child == 0 || waitpid(child, &status, WNOHANG) != child)
					break;
				if (WIFSIGNALED(status))
					return 128 + WTERMSIG(status);
				return WEXITSTATUS(status);
			default:
				if (child == 0)
					return 0;
				kill(child, signo);
				break;
		}
	}
}

int
main(int argc, char **argv)
{
	sigset_t signals;
	sigset_t original_mask;
	rd_kafka_mock_cluster_t *cluster;
	const char *brokers;
	pid_t child = 0;

	/* Threads inherit the mask, so only sigwait() will see these. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, &original_mask);

	cluster = start_cluster();
	brokers = rd_kafka_mock_cluster_bootstraps(cluster);
	if (argc > 1)
		child = start_command(argv + 1, brokers, &original_mask);
	else
		announce(brokers);

	return serve(cluster, child, &signals);
}
