/* Turns one table's changes into Debezium's messages: envelopes, or the rows alone. */
#ifndef CDC_ENVELOPE_H
#define CDC_ENVELOPE_H

#include "catalog/options.h"
#include "format/encoded_row.h"
#include "format/message.h"
#include "format/source.h"
#include "table/shape.h"

typedef struct Envelope Envelope;

extern Envelope *envelope_create(const Shape *shape, const Options *options, const char *topic);
extern Bitmapset *envelope_lacks_placeholders(const Envelope *envelope);
extern char *envelope_identity(Envelope *envelope, const Row *row);
extern Row *envelope_encode(const Envelope *envelope, const Row *row, MemoryContext memory);
extern void envelope_emit(Envelope *envelope, const Change *change, Source *source, Sink *sink);

#endif
