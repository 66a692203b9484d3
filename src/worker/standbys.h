/* How much of the WAL would survive a failover. */
#ifndef CDC_STANDBYS_H
#define CDC_STANDBYS_H

#include "access/xlogdefs.h"

/* For a position that is flushed. */
extern bool standbys_have(XLogRecPtr lsn);

#endif
