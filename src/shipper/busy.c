/* A thread that speaks for the main one while that is inside a library which blocks. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "shipper/busy.h"
#include "shipper/shipper.h"

#define PATIENCE_MS 5000
#define LOOK_MS 1000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char trouble[512];
static int64_t since; /* zero if it is not busy */

static void *
watch(void *unused)
{
	struct pollfd worker = {.fd = STDIN_FILENO, .events = POLLRDHUP};

	while (poll(&worker, 1, LOOK_MS) <= 0)
	{
		pthread_mutex_lock(&lock);
		if (since != 0 && shipper_milliseconds(CLOCK_MONOTONIC) - since >= PATIENCE_MS)
			shipper_trouble(trouble);
		pthread_mutex_unlock(&lock);
	}
	_exit(0);
}

void
busy_begin(const char *given)
{
	static bool started;
	pthread_t thread;

	if (!started && pthread_create(&thread, NULL, watch, NULL) != 0)
		shipper_fail((Failure){0}, "the shipper could not start a thread");
	started = true;

	pthread_mutex_lock(&lock);
	(void) snprintf(trouble, sizeof(trouble), "%s", given);
	since = shipper_milliseconds(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&lock);
}

void
busy_end(void)
{
	pthread_mutex_lock(&lock);
	since = 0;
	pthread_mutex_unlock(&lock);
	shipper_trouble(NULL);
}
