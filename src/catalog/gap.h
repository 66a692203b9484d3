/* The ways in which a destination can come to lack something of a table, with no error. */
#ifndef CDC_GAP_H
#define CDC_GAP_H

#include "access/xlogdefs.h"

/* The numbers are stored, and control/parts/48_backfills.sql names some of them. */
typedef enum GapKind
{
	GAP_HELD = 1,
	GAP_PARTITION_TRUNCATED = 2,
	GAP_VALUE_UNREAD = 3,
	GAP_REWRITTEN = 4,
	GAP_COLUMN_ADDED = 5,
	GAP_ARRIVED = 6,
	GAP_RENAMED = 7,
	GAP_PARTITION_REMOVED = 8,
	GAP_SLOT_LOST = 9,
	GAP_LABEL_RENAMED = 10,
	GAP_UNDELIVERED = 11,
	GAP_REKEYED = 12,
	GAP_CANCELLED = 13,
	GAP_COPY_LOST = 14,
	GAP_RECONFIGURED = 15,
} GapKind;

typedef struct Gap
{
	GapKind kind;
	Oid table;
	Oid part; /* the relation under it that alone is concerned, if any */
	XLogRecPtr at;

	/*
	 * Its cause has ended, so it can now be mended. Nothing is lacking unless it was noted
	 * before.
	 */
	bool is_over;
	bool wants_backfill; /* as the table's option says */

	/* If one row alone is concerned; see BackfillCursor. */
	Oid sorted_by;
	bytea *key;
} Gap;

extern const char *gap_description(GapKind kind);
extern void gap_warn(const char *table_name, GapKind kind);
extern bool gap_is_mended_by_itself(const Gap *gap);
extern bool gap_spoils_backfill(const Gap *gap);

#endif
