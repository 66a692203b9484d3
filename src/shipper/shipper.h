/*
 * Between the main loop that every shipper shares and the destination that it is linked with.
 * All of it is called on the main thread, but any can format a text or fail; see also busy.c.
 */
#ifndef CDC_SHIPPER_H
#define CDC_SHIPPER_H

#include <stddef.h>
#include <time.h>

#include "shipper/frame.h"

/* Owned by the main loop, which frees it once nothing of it is pending. */
typedef struct Batch
{
	struct Batch *next;
	void *allocated;

	/* The spans point into the data, which may be read-only. */
	char *data;
	size_t size;
	const Message *messages;
	size_t nmessages;
	int64_t arrived_at; /* in milliseconds since 1970 */

	/* The destination counts up what it takes on, and down what is durably stored. */
	size_t pending;
} Batch;

/* Memory that is used again and again, and so stays in the processor's cache. */
typedef struct Buffer
{
	char *data;
	size_t size;
} Buffer;

/* The pairs of the worker's hello. They last as long as the process. */
typedef struct Settings
{
	const char *pairs;
	size_t length;
} Settings;

/* What to tell the user about a failure. All may be left out. */
typedef struct Failure
{
	bool lasting; /* trying again would fail the same way */
	const char *hint;

	/* If the fault is one message's alone. */
	const char *event;
	uint64_t print;
	size_t size;
} Failure;

#define LATER_VERSION_HINT "It may be that of a later version of cdc_decoder."
#define TAKEN_OVER "another worker has taken the destination over"

/* Provided by the destination. */

/* Returns a descriptor that becomes readable when destination_serve() has work. */
extern int destination_open(Settings settings, Abilities *abilities);
extern void destination_send(Batch *batch);

/*
 * For one that has transactions. The first voids what an earlier shipper has not committed, shuts
 * that one out, and returns the text of the last checkpoint, or NULL. All may wait. One that has no
 * use for some leaves them out.
 */
extern const char *destination_take_over(void) __attribute__((weak));
extern void destination_commit(const char *checkpoint) __attribute__((weak));
extern void destination_abort(void) __attribute__((weak));
extern void destination_step(void) __attribute__((weak));

/* Returns the most milliseconds until it wants to be called again, or -1. */
extern int destination_serve(void);
/* Calls shipper_report() for each finding. */
extern void destination_check(Settings topics);

/* For one that has use for it; see FRAME_UPKEEP. */
extern void destination_upkeep(Settings request) __attribute__((weak));

/* Provided by the main loop. */

/* Of the worker's hello. Returns NULL if it has none of that name. */
extern const char *shipper_setting(const char *name);

extern void shipper_fail(Failure failure, const char *message) __attribute__((noreturn));

/* If it is set, shipper_fail() first calls this, which need not return. */
extern _Thread_local void (*shipper_on_failure)(const char *message);

/* A row of cdc.check(). It has a fix if, and only if, something is wrong. */
extern void shipper_report(const char *item, const char *detail, const char *fix);

/* Names a message that is refused, so that the next worker can pass it. */
extern Failure shipper_blame(const Batch *batch, const Message *message, const char *hint);

/* See FRAME_LACKS. */
extern void shipper_lacks(const char *captured_as, bool backfills);

/* Tells why delivery is held up, or with NULL that it no longer is. Call it while waiting. */
extern void shipper_trouble(const char *message);

/* For a destination that is waiting: acknowledges what it can, and exits if the worker is gone. */
extern void shipper_pause(int milliseconds);

/* support.c */

/* The most that a message for the worker has. */
#define TEXT_BYTES 1024

extern void shipper_out_of_memory(void) __attribute__((noreturn));
extern void *shipper_alloc(size_t size);

/* For a tree that tfind() searches. Returns the item, or its equal if that was there. */
extern void *tree_add(void **tree, void *item, int (*compare)(const void *, const void *));
extern int compare_bytes(const char *left, size_t left_length, const char *right,
						 size_t right_length);

/* Discards the contents. */
extern char *buffer_reserve(Buffer *buffer, size_t size);
/* Returns a part's bytes: in the batch if it has no prefix, or else in the buffer. */
extern char *batch_join(const Batch *batch, const MessagePart *part, Buffer *buffer);
extern const char *batch_event(const Batch *batch, const Message *message);
extern int64_t shipper_milliseconds(clockid_t clock);

/* Returns a buffer that is good until several more calls have been made. */
extern const char *shipper_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
