/* Turns one table's changes into Debezium's messages: envelopes, or the rows alone. */
#ifndef CDC_ENVELOPE_H
#define CDC_ENVELOPE_H

#include "catalog/options.h"
#include "format/writer.h"
#include "table/shape.h"

extern Writer *envelope_create(const Shape *shape, const Options *options, const char *topic);
extern Bitmapset *envelope_lacks_placeholders(const Writer *writer);

#endif
