/* A backfill as it is stored: what was asked for, and how far the destination has it. */
#ifndef CDC_BACKFILL_H
#define CDC_BACKFILL_H

#include "access/transam.h"
#include "pgtime.h"

#include "catalog/run.h"

/* After the last relation. */
#define NO_MORE_MEMBERS PG_UINT32_MAX

/*
 * Where reading goes on. A table's relations are read in the order of their OIDs. A key is a heap
 * tuple of the index's columns or else a tuple's address, so its format is the server's on disk.
 */
typedef struct BackfillCursor
{
	Oid member;
	Oid sorted_by; /* the index, or the file of a relation that is read by address */

	/* Both are inclusive, and NULL until the member is begun. */
	bytea *next_key;
	bytea *last_key;
} BackfillCursor;

typedef struct Backfill
{
	int64 id;
	Oid table;
	Oid part;		 /* if valid, only what is under this partition is read */
	char *condition; /* or NULL */
	Oid author;
	char time_zone[TZ_STRLEN_MAX + 1];
	bool of_one_key;

	/*
	 * Every transaction from this id on commits after that position, and is streamed. So a row that
	 * one of them wrote need not be sent, and a row with no message since is not in the table.
	 */
	XLogRecPtr begins_at;
	FullTransactionId streamed_from;
	bytea *streamed_too; /* the ids of earlier ones that do; or NULL */

	BackfillCursor cursor;
	int64 rows_done;
	int64 rows_sent;
	int64 milliseconds;
} Backfill;

static inline bool
backfill_is_full(const Backfill *backfill)
{
	return !OidIsValid(backfill->part) && backfill->condition == NULL && !backfill->of_one_key;
}

extern List *backfills_load(RunId run);
extern void cursor_set(BackfillCursor *cursor, BackfillCursor value, MemoryContext memory);

#endif
