/* The ways in which a destination can come to lack something of a table, with no error. */
#include "postgres.h"

#include "catalog/gap.h"

/*
 * Rows that have vanished are left to the user. It takes a full backfill and a consumer that sweeps
 * to be rid of them, and dropping the oldest partition of a huge table is a daily event.
 */
static const struct
{
	bool lacks_rows;
	const char *description;
} kinds[] = {
	[GAP_HELD] = {false, "Rows were left out while the table could not be captured."},
	[GAP_PARTITION_TRUNCATED] =
		{false, "A partition was truncated, and the destination still has its rows."},
	[GAP_VALUE_UNREAD] =
		{true,
		 "An unchanged large value could not be read back, because the table was locked or rewritten."},
	[GAP_REWRITTEN] = {true, "ALTER TABLE rewrote its rows, and that makes no events."},
	[GAP_COLUMN_ADDED] = {true, "A column was added, whose values earlier messages lack."},
	[GAP_ARRIVED] = {true, "Rows came with a partition or a table that was not captured before."},
	[GAP_RENAMED] = {true, "It took another name, and the topic of that name lacks its rows."},
	[GAP_PARTITION_REMOVED] =
		{false, "A partition was detached or dropped, and the destination still has its rows."},
	[GAP_SLOT_LOST] = {true, "Changes were lost with the replication slot of the last run."},
	[GAP_LABEL_RENAMED] = {true, "A value of an enum was renamed, and that makes no events."},
	[GAP_UNDELIVERED] = {false, "An event was skipped, or a dead letter sent in its place."},
	[GAP_REKEYED] = {true, "Its message key changed, and earlier messages have the old one."},
	[GAP_CANCELLED] = {false, "Its first backfill was cancelled."},
	[GAP_COPY_LOST] = {true, "Its copy, or a column of that, was gone and had to be made anew."},
	[GAP_RECONFIGURED] =
		{true, "Its rules or options changed, and the rows in its copy follow the old ones."},
};

const char *
gap_description(GapKind kind)
{
	return kind > 0 && kind < lengthof(kinds) ? kinds[kind].description
											  : "The destination lacks some of its changes.";
}

void
gap_warn(const char *table_name, GapKind kind)
{
	ereport(WARNING, errmsg("not all changes of table %s are sent", table_name),
			errdetail("%s", gap_description(kind)));
}

/* One key is read again whatever the option says. */
bool
gap_is_mended_by_itself(const Gap *gap)
{
	return gap->key || (gap->wants_backfill && (gap->is_over || kinds[gap->kind].lacks_rows));
}

/* Might a full backfill that is under way now miss rows that it has yet to reach? */
bool
gap_spoils_backfill(const Gap *gap)
{
	return gap->is_over || gap->kind == GAP_REWRITTEN || gap->kind == GAP_RENAMED ||
		   gap->kind == GAP_REKEYED;
}
