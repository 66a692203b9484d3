/* A shipper process, and the socket to it. Nothing here blocks except link_wait(). */
#ifndef CDC_LINK_H
#define CDC_LINK_H

#include "lib/stringinfo.h"

#include "catalog/pipeline.h"
#include "shipper/frame.h"

typedef struct Link
{
	pid_t pid; /* zero once it has ended */

	Abilities abilities;
	bool is_patient; /* an answer may take as long as the shipper keeps saying that it is busy */

	/* After an error: what the shipper said about it. */
	bool failure_is_lasting;
	char failed_event[EVENT_ID_BYTES];
	int64 failed_print;
	int64 failed_size;

	/* The rest is private. */
	int socket;
	StringInfoData input;
	FrameHeader out_header;
	const char *out_payload;
	size_t out_remaining;
} Link;

typedef struct Frame
{
	FrameType type;
	const char *payload;
	uint32 length;
} Frame;

extern StringInfo link_hello(const Pipeline *pipeline);
extern void link_start(Link *link, const Pipeline *pipeline, int ring);
extern void link_stop(Link *link);

extern void link_queue(Link *link, FrameType type, const char *payload, uint32 length);
extern bool link_write(Link *link);
extern bool link_read(Link *link, Frame *frame);
extern void link_wait(Link *link, long timeout_ms, uint32 wait_event);
extern Frame link_expect(Link *link, FrameType type);

extern void pairs_add(StringInfo pairs, const char *name, const char *value);
extern void frame_copy(const Frame *frame, void *to, size_t size);
extern int64 frame_number(const Frame *frame, const char *name);
extern char *frame_text(const Frame *frame, const char *name);

#endif
