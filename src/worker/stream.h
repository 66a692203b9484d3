/* A worker's main loop: reads the WAL, and drives the output plugin into the outbox. */
#ifndef CDC_STREAM_H
#define CDC_STREAM_H

#include "catalog/run.h"
#include "worker/link.h"
#include "worker/progress.h"

/* Needs the run's slot. It starts the link, and returns only by ending the process. */
extern void stream_run(const Run *run, Link *link) __attribute__((noreturn));

/* For a worker that is ending: what is acknowledged within this time is not sent twice. */
extern void stream_drain(long timeout_ms);

/* Why the stream itself has ended the process; OUTCOME_RETRY if it has not. */
extern Outcome stream_outcome(void);

#endif
