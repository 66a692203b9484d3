/* A look at the catalog as it was at the stream's position, between two WAL records. */
#ifndef CDC_VISIT_H
#define CDC_VISIT_H

#include "replication/logical.h"

extern void visit_begin(LogicalDecodingContext *context);
extern void visit_end(void);

#endif
