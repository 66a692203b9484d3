/* The one row event, whether it comes from the WAL or from reading a table. */
#ifndef CDC_CHANGE_H
#define CDC_CHANGE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/bitmapset.h"

/* The values are Debezium's letters. */
typedef enum ChangeOp
{
	OP_INSERT = 'c',
	OP_UPDATE = 'u',
	OP_DELETE = 'd',
	OP_TRUNCATE = 't',
	OP_READ = 'r',
} ChangeOp;

/* The last part of an event id: which of a change's messages it is. */
typedef enum EventPart
{
	PART_FIRST = 0,
	PART_TOMBSTONE = 1,
	PART_NEW_KEY = 2,
	PART_HISTORY = 3,
	PART_HISTORY_NEW_KEY = 4,
	PART_HEARTBEAT = 9,
} EventPart;

/* Indexed like the columns of the table's Shape. A column is a value, NULL or unavailable. */
typedef struct Row
{
	Datum *values;
	bool *isnull; /* also set for an unavailable column */

	/* Unchanged TOAST values, which the WAL does not repeat. */
	Bitmapset *unavailable;

	/* An old row of which the WAL holds only the replica identity. */
	bool identity_only;

	/* Its tuple was larger than a page, or had values out of line. */
	bool may_be_large;

	/* In place of the values, in a row that is held back; see format/encoded_row.h. */
	struct EncodedValue *encoded;
	int nencoded;
} Row;

static inline Row *
row_create(int ncolumns)
{
	Row *row = palloc0(sizeof(Row) + ncolumns * (sizeof(Datum) + sizeof(bool)));

	row->values = (Datum *) (row + 1);
	row->isnull = (bool *) (row->values + ncolumns);
	return row;
}

/* What the changes of one transaction share. Rows that were read have no xid. */
typedef struct Transaction
{
	bool is_read;
	TransactionId xid;
	XLogRecPtr commit_lsn;
	TimestampTz commit_time;
	XLogRecPtr previous_end; /* of the last transaction that was sent */
	const char *origin;		 /* in UTF-8 */
	XLogRecPtr origin_lsn;
} Transaction;

/* Its Datums are good only during the call that hands it over. */
typedef struct Change
{
	ChangeOp op;
	const Row *before;
	const Row *after;

	/* For the delete and the insert that stand for a change of key: the other half's row. */
	const Row *rekeyed;

	/* An update that may take its row out of a backfill's way. If it is not sent, the row is. */
	bool evades_backfill;

	/* Compaction had an earlier change of its key. */
	bool replaces;

	XLogRecPtr lsn;
	uint64 address; /* of a row that was read: tells it from most others */
	uint64 ordinal; /* within the transaction, from 1, counted before any filter */
	EventPart part;
} Change;

#endif
