/* The process that runs one pipeline: its start, and each way in which it ends. */
#ifndef CDC_WORKER_H
#define CDC_WORKER_H

#include "postmaster/bgworker.h"

#include "catalog/run.h"

extern BackgroundWorker worker_describe(const Run *run);
extern bool worker_ask_to_stop(RunId run);
extern PGDLLEXPORT void cdc_worker_main(Datum database);

#endif
