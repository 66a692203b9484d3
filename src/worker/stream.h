/* A worker's main loop: reads the WAL, and drives the output plugin into the outbox. */
#ifndef CDC_STREAM_H
#define CDC_STREAM_H

#include "catalog/run.h"
#include "worker/link.h"

/* Needs the run's slot. It starts the link, and returns only by ending the process. */
extern void stream_run(const Run *run, Link *link) __attribute__((noreturn));

/* For a worker that is ending: what is acknowledged within this time is not sent twice. */
extern void stream_drain(long timeout_ms);

/* Is the process ending only in order to take up new settings? */
extern bool stream_wants_restart(void);

#endif
