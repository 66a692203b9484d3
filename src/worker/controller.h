/* The process that supervises one database's workers, and records what becomes of their runs. */
#ifndef CDC_CONTROLLER_H
#define CDC_CONTROLLER_H

#include "postmaster/bgworker.h"

extern void controller_define_settings(void);
extern BackgroundWorker controller_describe(Oid database);
extern PGDLLEXPORT void cdc_controller_main(Datum database);

#endif
