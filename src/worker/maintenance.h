/* Runs maintenance on a schedule, in a shipper of its own so that it holds no delivery up. */
#ifndef CDC_MAINTENANCE_H
#define CDC_MAINTENANCE_H

#include "catalog/run.h"
#include "datatype/timestamp.h"
#include "worker/link.h"

/* Returns the milliseconds until it is to be called again. It never waits for maintenance. */
extern long maintenance_attend(RunId run, const Pipeline *pipeline, TimestampTz now);

#endif
