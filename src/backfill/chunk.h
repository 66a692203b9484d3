/* Sends the next rows of one backfill, as they are at the stream's position. */
#ifndef CDC_CHUNK_H
#define CDC_CHUNK_H

#include "backfill/jobs.h"
#include "capture/plugin.h"

/* What the chunks of one turn share. */
typedef struct Reader
{
	LogicalDecodingContext *context;
	Snapshot snapshot;
	Outlet outlet;
	uint64 ordinal; /* of the last event at this position */
	int64 rows_left;

	/* After each row, with locks held. It must not wait long, and returns false to end the turn. */
	bool (*go_on)(bool sent);
} Reader;

typedef enum ChunkEnd
{
	CHUNK_READ,
	CHUNK_OBSTRUCTED, /* for now */
	CHUNK_LAST,		  /* the backfill is finished once this is stored */
	CHUNK_TABLE_GONE,
	CHUNK_TABLE_HELD,
	CHUNK_BAD_CONDITION,
} ChunkEnd;

/* The problem, if there is one, is allocated in the current memory context. */
extern ChunkEnd chunk_send(Reader *reader, Job *job, char **problem);

#endif
