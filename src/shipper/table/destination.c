/* A database as a destination. */
#include <poll.h>
#include <unistd.h>

#include "shipper/busy.h"
#include "shipper/table/table.h"

static int connection;

/* Work lasts for as long as a leader is being written. */
static void
begin_work(void)
{
	if (!overlap_is_under_way())
		busy_begin(shipper_format("%s at %s is slow to answer, or waits for a lock", dialect.name,
								  shipper_setting("address")));
	sql_doing("use the destination", NULL);
}

static void
end_work(void)
{
	scratch_reset();
	if (!overlap_is_under_way())
		busy_end();
}

int
destination_open(Settings settings, Abilities *abilities)
{
	*abilities = (Abilities){FRAME_MAX_LENGTH, true, dialect.use_spare != NULL};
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
	arriving.batch = batch;
	scratch_reset();
}

void
destination_step(void)
{
	begin_work();
	overlap_await(-1);
	flush_stage(&arriving, false);
	end_work();
}

void
destination_commit(const char *checkpoint)
{
	Flush flush = parts_detach();

	flush.checkpoint = text_copy(checkpoint);
	flush.batch->pending++;
	begin_work();
	if (!overlap_follow(&flush))
	{
		end_work();
		begin_work();
		flush_stage(&flush, true);
		if (!overlap_lead(flush))
		{
			flush_write(&flush, false);
			flush_finish(&flush);
		}
	}
	end_work();
}

/* The shipper is about to end, and what is staged goes with its session. */
void
destination_abort(void)
{
	Flush flush = parts_detach();

	parts_free(&flush);
}

int
destination_serve(void)
{
	if (overlap_is_under_way())
	{
		shipper_pause(0);
		begin_work();
		overlap_await(STDIN_FILENO);
		end_work();
	}

	/* Between statements, a server speaks only to say goodbye. */
	else if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, 0) > 0)
	{
		begin_work();
		db_query("SELECT 1");
		end_work();
	}
	return overlap_close_idle_spare();
}

void
destination_check(Settings tables)
{
	shipper_report("destination",
				   scratch_format("%s answers %s", dialect.name, db_describe_login()), NULL);
	db_check();
}
