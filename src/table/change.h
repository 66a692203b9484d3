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

/* Indexed like the columns of the table's Shape. A column is a value, NULL or unavailable. */
typedef struct Row
{
	Datum *values;
	bool *isnull; /* also set for an unavailable column */

	/* Unchanged TOAST values, which the WAL does not repeat. */
	Bitmapset *unavailable;

	/* An old row of which the WAL holds only the replica identity. */
	bool identity_only;
} Row;

/* What the changes of one transaction share. Rows that were read have no xid or position. */
typedef struct Transaction
{
	TransactionId xid;
	XLogRecPtr commit_lsn;
	TimestampTz commit_time;
	XLogRecPtr previous_end; /* of the last transaction that was sent */
	const char *origin;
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

	XLogRecPtr lsn;
	uint64 ordinal; /* within the transaction, from 1, counted before any filter */
} Change;

#endif
