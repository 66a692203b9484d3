/* Wakes a database's workers when one of its transactions commits. */
#ifndef CDC_WAL_WAIT_H
#define CDC_WAL_WAIT_H

#include "access/xlogdefs.h"

extern void wal_wait_init(void);
extern XLogRecPtr wal_mark(bool is_awaited);
extern void wal_wait_wake(XLogRecPtr end);

/* For a worker. */
extern void wal_wait_listen(void);
extern long wal_wait_begin(XLogRecPtr wanted);
extern void wal_wait_for_commit(void);
extern void wal_wait_end(void);

#endif
