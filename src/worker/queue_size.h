/* How much may await acknowledgement. */
#ifndef CDC_QUEUE_SIZE_H
#define CDC_QUEUE_SIZE_H

#include "catalog/options.h"
#include "shipper/frame.h"

extern void queue_size_configure(const Options *options, const Abilities *abilities);

/* For a table that has a change. Once is enough. */
extern void queue_size_see_table(Oid relid);

#endif
