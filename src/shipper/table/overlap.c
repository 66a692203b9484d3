/*
 * Writes two large flushes at once, since one session keeps only one of the destination's
 * processors busy.
 *
 * The leader is written as any flush is, but by another thread, while the next one arrives. That
 * follower begins in a spare session with its early parts: the rows whose outcome cannot depend on
 * the leader. Once the leader has committed, it writes the rest and commits too.
 *
 * The early work is only an attempt. If it fails, or the leader may be waiting for one of its
 * locks, the spare session is closed and the follower is written the ordinary way.
 *
 * While there is a leader, its thread has the ordinary session. Both threads read tables and
 * targets, so neither changes their fields or their sweeps; "conflicts" is all that both write.
 */
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "shipper/table/table.h"

/* How much longer than the early parts the leader may take. */
#define PATIENCE_MS 2000

#define REST_AFTER_FAILURE_MS 60000
#define SPARE_KEPT_MS 3000

static Flush leader; /* all zero if there is none */
static pthread_t thread;
static int leader_is_written; /* an eventfd */

static int64_t not_before;
static int64_t spare_kept_until;
static jmp_buf attempt;

/* Writing it must change nothing that the shipper knows of a table, and that needs no change. */
static bool
may_overlap(const Flush *flush)
{
	bool is_large = false;

	for (const Part *part = flush->parts; part; part = part->next)
	{
		if (part->kind != ROW_CHANGED || part->staged ||
			(part->previous && part->previous->staged) || !table_is_ready(part) ||
			sweep_is_open(part->target))
			return false;
		is_large |= row_list_length(&part->rows) >= MANY_ROWS;
	}
	return is_large;
}

static void *
write_leader(void *unused)
{
	flush_write(&leader, false);
	eventfd_write(leader_is_written, 1);
	return NULL;
}

/* Returns whether it has taken the flush over, whose tables must be prepared. */
bool
overlap_lead(Flush flush)
{
	if (dialect.use_spare == NULL || shipper_milliseconds(CLOCK_MONOTONIC) < not_before ||
		!may_overlap(&flush))
		return false;
	leader = flush;
	leader_is_written = eventfd(0, 0);
	if (leader_is_written < 0 || pthread_create(&thread, NULL, write_leader, NULL) != 0)
		shipper_fail((Failure){0}, "the shipper could not start a thread");
	return true;
}

bool
overlap_is_under_way(void)
{
	return leader.batch != NULL;
}

/* Returns false if the time ran out first, or the descriptor became readable. */
static bool
await_leader(int descriptor, int timeout_ms)
{
	struct pollfd inputs[] = {{.fd = leader_is_written, .events = POLLIN},
							  {.fd = descriptor, .events = POLLIN}};

	if (!overlap_is_under_way())
		return true;
	while (poll(inputs, 2, timeout_ms) < 0)
		;
	if (inputs[0].revents == 0)
		return false;
	pthread_join(thread, NULL);
	close(leader_is_written);
	flush_finish(&leader);
	return true;
}

/* Returns once the session is free, or there is something to read from the descriptor. */
void
overlap_await(int or_descriptor)
{
	await_leader(or_descriptor, -1);
}

/* No part overtakes one of its own table, and rows without a key are deleted in their order. */
static bool
may_be_early(const Part *part)
{
	return row_list_length(&part->rows) >= MANY_ROWS &&
		   (part->previous == NULL || part->previous->is_early) &&
		   (part->description->njoined > 0 || part->rows.counts[ROW_DELETED] == 0) &&
		   table_is_plain(part);
}

/* Returns false, and leaves no transaction open, if there are none. */
static bool
write_early_parts(Flush *flush, KeySet leaders_keys)
{
	bool any = false;

	db_execute("BEGIN");
	for (Part *part = flush->parts, *next; part; part = next)
	{
		next = part->next;
		if (!may_be_early(part))
			continue;
		if (part->description->njoined > 0)
			keys_split_off(part, leaders_keys);
		any = part->is_early = true;
		flush_apply(part);
	}
	if (!any)
		db_execute("ROLLBACK");
	return any;
}

static void
give_up(const char *message)
{
	dialect.close_spare();
	not_before = shipper_milliseconds(CLOCK_MONOTONIC) + REST_AFTER_FAILURE_MS;
	longjmp(attempt, 1);
}

/* Returns whether the follower's transaction has begun, and the leader's has been committed. */
static bool
try_early_parts(Flush *flush, KeySet leaders_keys, const char *leaders_checkpoint)
{
	if (setjmp(attempt) != 0)
		return false;
	shipper_on_failure = give_up;
	dialect.use_spare(true);
	if (!write_early_parts(flush, leaders_keys))
		return false;

	/* An address may lead to more than one server. */
	if (!await_leader(-1, PATIENCE_MS) || !state_is_at(leaders_checkpoint))
		give_up(NULL);
	return true;
}

/* Returns whether it has written and finished the flush. Either way, the leader is done. */
bool
overlap_follow(Flush *flush)
{
	bool has_begun = false;

	if (!await_leader(-1, 0) && may_overlap(flush))
	{
		KeySet leaders_keys = keys_of(&leader);
		char *leaders_checkpoint = text_copy(leader.checkpoint);

		has_begun = try_early_parts(flush, leaders_keys, leaders_checkpoint);
		shipper_on_failure = NULL;
		free(leaders_keys.prints);
		free(leaders_checkpoint);
		if (has_begun)
		{
			flush_write(flush, true);
			flush_finish(flush);
		}
		dialect.use_spare(false);
		spare_kept_until = shipper_milliseconds(CLOCK_MONOTONIC) + SPARE_KEPT_MS;
	}
	overlap_await(-1);
	return has_begun;
}

/* Others may need its place. Returns the milliseconds until it is to be called again, or -1. */
int
overlap_close_idle_spare(void)
{
	int64_t remaining = spare_kept_until - shipper_milliseconds(CLOCK_MONOTONIC);

	if (remaining > 0)
		return (int) remaining;
	if (dialect.close_spare)
		dialect.close_spare();
	return -1;
}
