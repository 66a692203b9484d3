/* The rows of an outbox table as messages, whose topic, key and value come from its columns. */
#ifndef CDC_OUTBOX_ROUTE_H
#define CDC_OUTBOX_ROUTE_H

#include "catalog/options.h"
#include "format/message.h"
#include "format/source.h"
#include "table/shape.h"

typedef struct OutboxRoute OutboxRoute;

extern Problem *outbox_route_problem(const Shape *shape, const Options *options);
extern OutboxRoute *outbox_route_create(const Shape *shape, const Options *options);
extern void outbox_route_emit(OutboxRoute *route, const Change *change, Source *source, Sink *sink);

#endif
