/*
 * A database as a destination: each flush is one transaction there, which also stores the
 * checkpoint.
 */
#include <poll.h>
#include <stdlib.h>

#include "shipper/busy.h"
#include "shipper/table/table.h"

#define WRITE_HINT                                                                                 \
	"See to the constraints and types of the destination's table, or rename or drop it so that it is made anew and backfilled; then call cdc.resume()."

static int connection;

static void
begin_work(void)
{
	busy_begin(shipper_format("%s at %s is slow to answer, or waits for a lock", dialect.name,
							  shipper_setting("address")));
	sql_doing("use the destination", NULL);
}

static void
end_work(void)
{
	scratch_reset();
	busy_end();
}

int
destination_open(Settings settings, Abilities *abilities)
{
	*abilities = (Abilities){FRAME_MAX_LENGTH, true};
	connection = db_connect();
	return connection;
}

const char *
destination_take_over(void)
{
	const char *checkpoint;

	begin_work();
	sql_doing(scratch_format("keep the pipeline's position in %s", sql_own("checkpoints")), NULL);
	state_create();
	checkpoint = state_take_over();
	busy_end();
	return checkpoint;
}

void
destination_send(Batch *batch)
{
	parts_take(batch);
	scratch_reset();
}

static void
turn_to(const Part *part)
{
	scratch_reset();
	sql_doing(scratch_format("write to table %s", part->description->name), WRITE_HINT);
}

/* Each part is prepared once, or one with an earlier description would undo a later change. */
static void
prepare_and_stage(bool is_last)
{
	for (Part *part = parts; part; part = part->next)
	{
		if (!part->is_prepared)
			table_prepare(part);
		part->is_prepared = true;
		scratch_reset();
	}
	for (Part *part = parts; part; part = part->next)
	{
		table_settle(part->description->copy);
		turn_to(part);
		stage_step(part, is_last);
	}
}

void
destination_step(void)
{
	begin_work();
	prepare_and_stage(false);
	end_work();
}

void
destination_commit(const char *given)
{
	static void (*const apply[])(const Part *) = {[ROW_CHANGED] = merge_part,
												  [ROW_TRUNCATE] = merge_truncate,
												  [ROW_BACKFILL_BEGINS] = sweep_begin,
												  [ROW_BACKFILL_ENDS] = sweep_end};
	char *checkpoint = text_copy(given);

	begin_work();
	prepare_and_stage(true);
	db_execute("BEGIN");
	state_fence(checkpoint);
	for (const Part *part = parts; part; part = part->next)
	{
		turn_to(part);
		apply[part->kind](part);
		columns_verify(part->target);
	}
	sql_doing("commit a flush", WRITE_HINT);
	state_store_dead_letters(true);
	db_execute("COMMIT");

	for (const Part *part = parts; part; part = part->next)
	{
		if (part->target->incomplete && !part->target->told_incomplete)
			shipper_lacks(part->description->captured_as, part->description->backfills);
		part->target->told_incomplete = true;
	}
	parts_clear();
	free(checkpoint);
	end_work();
}

/* The shipper is about to end, and what is staged goes with its session. */
void
destination_abort(void)
{
	parts_clear();
	state_store_dead_letters(false);
}

/* Between statements, a server speaks only to say goodbye. */
int
destination_serve(void)
{
	if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, 0) > 0)
	{
		begin_work();
		db_query("SELECT 1");
		end_work();
	}
	return -1;
}

void
destination_check(Settings tables)
{
	shipper_report("destination",
				   scratch_format("%s answers %s", dialect.name, db_describe_login()), NULL);
	db_check();
}
