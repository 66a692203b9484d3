/* Keeps the slots of runs from filling the disk. */
#ifndef CDC_WAL_WATCH_H
#define CDC_WAL_WATCH_H

#include "nodes/pg_list.h"

#define WAL_WATCH_INTERVAL_MS 1000

/* Returns the databases in which a run's slot has gone, or become useless, since the last call. */
extern List *wal_watch(void);

#endif
