/*
 * The protocol between a worker and its shipper, and all that the two sides share.
 *
 * Both run on one machine from one build, so frames hold plain structs. A frame is a FrameHeader
 * and "length" more bytes. "Pairs" are names and values, each ended by a zero byte.
 */
#ifndef CDC_FRAME_H
#define CDC_FRAME_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define FRAME_MAX_LENGTH 0x3FFFFFFF
#define CHECKPOINT_VERSION 1
#define EVENT_ID_HEADER "__cdc.id"
#define EVENT_ID_BYTES 64

/* A worker's shipper gets a file of this size to map; see worker/ring.c. */
#define RING_DESCRIPTOR 3
#define RING_BYTES (64 * 1024 * 1024)

/*
 * For a shipper's pid, within the data directory. Whoever started it removes that afterwards, and
 * so does the server after a crash.
 */
#define SCRATCH_PARENT "base/pgsql_tmp"
#define SCRATCH_DIRECTORY SCRATCH_PARENT "/pgsql_tmp_cdc.%d"

typedef enum FrameType
{
	/* To the shipper. The first two keep their numbers, so that any two versions can disagree. */
	FRAME_HELLO = 1, /* pairs: "version", "address", and the shipper's options */

	/*
	 * From the shipper, which then exits. Pairs: "message"; perhaps "hint" and "lasting"; and for
	 * one message that was refused, its "event", "print" and "size".
	 */
	FRAME_FAILED = 2,

	/* To the shipper. */
	FRAME_BATCH,		 /* the bytes that spans point into, the Messages, and a BatchTrailer */
	FRAME_BATCH_IN_RING, /* the Span where all that lies, until it is acknowledged */
	FRAME_CHECK,	 /* pairs: a "topic" for each that is to be looked at; asks for FRAME_REPLYs */
	FRAME_TAKE_OVER, /* empty; shuts any earlier worker out, and asks for a FRAME_CHECKPOINT */

	/*
	 * Pairs: "task" is inspect, maintain or scheduled, and "captured_as" may choose one table. Asks
	 * for a FRAME_REPLY about each table, whose detail is a JSON object of numbers and plain words,
	 * and whose fix says why it failed.
	 */
	FRAME_UPKEEP,

	/* From the shipper. */
	FRAME_READY,	  /* the destination's Abilities */
	FRAME_CHECKPOINT, /* the Checkpoint that the destination holds; all zero if it holds none */
	FRAME_STORED,	  /* a uint32: so many more batches, in the order sent, are durably stored */
	FRAME_TROUBLE,	  /* pairs: "message" says why delivery is held up; none once that is over */
	FRAME_REPLY,	  /* pairs: "item", "detail" and perhaps "fix". An empty one is the last. */
	FRAME_LACKS, /* pairs: the "captured_as" and "backfills" of a table whose copy was made anew */
} FrameType;

typedef struct FrameHeader
{
	uint32_t type;
	uint32_t length;
} FrameHeader;

/* How far a run has come. It holds no row values. */
typedef struct Checkpoint
{
	uint64_t version;
	uint64_t run;

	/* Every transaction whose commit ends at or before this position is complete. */
	uint64_t lsn;

	/* So are the first "ordinal" changes of the one that commits at this position, if any. */
	uint64_t commit_lsn;
	uint64_t ordinal;

	/* So are the chunks that backfills read at this position, and before. */
	uint64_t chunk_lsn;
	uint64_t timeline;
} Checkpoint;

typedef struct Abilities
{
	uint64_t max_message_bytes;

	/* A batch then counts only once one that commits is stored, with its checkpoint. */
	uint64_t has_transactions;

	/* It writes two flushes at once, and acknowledges neither before both are done. */
	uint64_t overlaps_flushes;
} Abilities;

/* Counted from the end of the FrameHeader. */
typedef struct Span
{
	uint32_t offset;
	uint32_t length;
} Span;

#define PREFIX_NUMBER_BITS 30

/* A key or a value. Many messages share a prefix, which therefore crosses the socket once. */
typedef struct MessagePart
{
	uint32_t present : 1;
	uint32_t binary : 1; /* not JSON */

	/* Unless it is zero, all prefixes with this number have the same bytes, in any batch. */
	uint32_t prefix_number : PREFIX_NUMBER_BITS;
	Span prefix;
	Span body;
} MessagePart;

typedef enum Routing
{
	ROUTE_BY_KEY,
	ROUTE_TO_FIRST, /* partition 0, to keep messages in order that have no key */

	/* Every partition. The key is absent, but has a body for a topic that insists on one. */
	ROUTE_TO_ALL,
} Routing;

typedef struct Message
{
	Span topic;
	Span headers; /* pairs, of which the event id is the first */
	MessagePart key;
	MessagePart value;
	uint16_t routing;
	uint16_t append_only; /* a later message of the same key must not replace it */
} Message;

/*
 * For a destination with tables, a message's topic is the table's name for people, a zero byte, and
 * pairs that describe the table; see format/table_rows.c. Its value begins with a RowHeader. In a
 * row, each column follows as an int32 and so many bytes of its text in UTF-8, of its binary
 * form, or of what format/lake_values.c makes. A message whose topic has no zero byte is JSON.
 */
typedef enum RowKind
{
	ROW_NEW, /* unlikely to have a key that is there already */
	ROW_CHANGED,
	ROW_DELETED,

	/* These have no columns. The last two have the backfill's id as an int64. */
	ROW_TRUNCATE,
	ROW_BACKFILL_BEGINS,
	ROW_BACKFILL_ENDS,
} RowKind;

#define row_is_marker(kind) ((kind) > ROW_DELETED)

typedef struct RowHeader
{
	uint32_t kind;
	uint32_t round; /* no two rows of one round have the same key */
} RowHeader;

/* In place of a length. */
#define VALUE_NULL (-1)
#define VALUE_UNAVAILABLE (-2)

/* What becomes of the destination's transaction after a batch. */
typedef enum BatchEnding
{
	BATCH_GOES_ON,
	BATCH_COMMITS,
	BATCH_ABORTS,
	BATCH_STEPS, /* it goes on, but what it has so far is to be staged */
} BatchEnding;

typedef struct BatchTrailer
{
	Checkpoint checkpoint; /* reached once this batch and all before it are stored */
	uint32_t nmessages;
	uint32_t ending;
} BatchTrailer;

static inline uint32_t
message_part_length(const MessagePart *part)
{
	return part->prefix.length + part->body.length;
}

static inline uint64_t
message_size(const Message *message)
{
	return (uint64_t) (message->key.present ? message_part_length(&message->key) : 0) +
		   message_part_length(&message->value);
}

/* FNV-1a. Of a topic and then a key, it tells a message that comes again under another id. */
#define PRINT_START UINT64_C(0xCBF29CE484222325)

static inline uint64_t
print_add(uint64_t print, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		print = (print ^ (uint8_t) bytes[i]) * UINT64_C(0x100000001B3);
	return print;
}

/* Steps over one pair. Returns false at the end, or at a pair that is cut short. */
static inline bool
frame_next_pair(const char **cursor, const char *end, const char **name, const char **value)
{
	const char *name_end = *cursor < end ? memchr(*cursor, '\0', end - *cursor) : NULL;
	const char *value_end = name_end ? memchr(name_end + 1, '\0', end - name_end - 1) : NULL;

	if (value_end == NULL)
		return false;
	*name = *cursor;
	*value = name_end + 1;
	*cursor = value_end + 1;
	return true;
}

/* Returns the value of the last pair with this name, or NULL. */
static inline const char *
frame_find_pair(const char *pairs, size_t length, const char *wanted)
{
	const char *end = pairs + length;
	const char *found = NULL;
	const char *name;
	const char *value;

	while (frame_next_pair(&pairs, end, &name, &value))
		if (strcmp(name, wanted) == 0)
			found = value;
	return found;
}

#endif
