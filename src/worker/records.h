/* What the controller writes down for its workers. Each call needs a transaction. */
#ifndef CDC_RECORDS_H
#define CDC_RECORDS_H

#include "worker/progress.h"

/* These three return false if they have to be tried again. */
extern bool records_write_outcome(const Progress *progress);
extern bool records_write_left_at(const Progress *progress);
extern bool records_clear_left_at(const Progress *progress);

extern void records_write_loss(RunId run, const char *error);
extern void records_write_notes(RunId run, List *notes);
extern void records_collect_garbage(void);

#endif
