/* Writes a flush: one transaction in the destination, which also stores the checkpoint. */
#include <stdlib.h>

#include "shipper/table/table.h"

#define WRITE_HINT                                                                                 \
	"See to the constraints and types of the destination's table, or rename or drop it so that it is made anew and backfilled; then call cdc.resume()."

static void
turn_to(const Part *part)
{
	scratch_reset();
	sql_doing(scratch_format("write to table %s", part->description->name), WRITE_HINT);
}

/* Each part is prepared once, or one with an earlier description would undo a later change. */
void
flush_stage(const Flush *flush, bool is_last)
{
	for (Part *part = flush->parts; part; part = part->next)
	{
		if (!part->is_prepared)
		{
			table_prepare(part);
			keys_drop_repeats(part);
		}
		part->is_prepared = true;
		scratch_reset();
	}
	for (Part *part = flush->parts; part; part = part->next)
	{
		table_settle(part->description->copy);
		turn_to(part);
		stage_step(part, is_last);
	}
}

void
flush_apply(const Part *part)
{
	static void (*const apply[])(const Part *) = {[ROW_CHANGED] = merge_part,
												  [ROW_TRUNCATE] = merge_truncate,
												  [ROW_BACKFILL_BEGINS] = sweep_begin,
												  [ROW_BACKFILL_ENDS] = sweep_end};

	turn_to(part);
	apply[part->kind](part);
	columns_verify(part->target);
}

/* If its transaction has begun, the early parts are in that already. */
void
flush_write(const Flush *flush, bool has_begun)
{
	sql_doing("begin a flush", NULL);
	if (!has_begun)
		db_execute("BEGIN");
	state_fence(flush->checkpoint);
	for (const Part *part = flush->parts; part; part = part->next)
		if (!has_begun || !part->is_early)
			flush_apply(part);
	sql_doing("commit a flush", WRITE_HINT);
	state_store_dead_letters(flush);
	db_execute("COMMIT");
	scratch_reset();
}

/* Tells the worker of one that is written, and frees it. */
void
flush_finish(Flush *flush)
{
	for (const Part *part = flush->parts; part; part = part->next)
	{
		if (part->target->incomplete && !part->target->told_incomplete)
			shipper_lacks(part->description->captured_as, part->description->backfills);
		part->target->told_incomplete = true;
	}
	flush->batch->pending--;
	parts_free(flush);
}
