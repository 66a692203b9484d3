/* What the controller writes down for its workers. Each call needs a transaction. */
#ifndef CDC_RECORDS_H
#define CDC_RECORDS_H

#include "worker/progress.h"

extern bool records_write_outcome(const Progress *progress);
extern void records_write_gap(const Progress *progress);

#endif
