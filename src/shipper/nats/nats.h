/* What the files of the NATS shipper share. */
#ifndef CDC_NATS_H
#define CDC_NATS_H

#include <nats/nats.h>

#include "shipper/shipper.h"
#include "shipper/text.h"

#define REQUEST_MS 10000

/* client.c: any fault ends the shipper, and the next one repeats what was not acknowledged */

extern natsConnection *connection;
extern jsCtx *jetstream;

extern int client_open(jsPubAckErrHandler on_error);
extern void client_require(natsStatus status, const char *doing);

/* streams.c */

typedef struct Subject
{
	char *topic;
	char *name;
	size_t max_bytes; /* of a message with its headers */
} Subject;

/* Makes its stream if there is none. It is never freed. */
extern const Subject *subject_open(const char *topic);

#endif
