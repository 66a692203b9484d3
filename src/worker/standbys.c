/*
 * How much of the WAL would survive a failover.
 *
 * A commit is in the local WAL before its synchronous standbys have it. Were it sent then, a
 * failover could leave the destination with a change that never happened.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"

#include "compat.h"
#include "worker/standbys.h"

static XLogRecPtr
flushed_by_synchronous_standbys(void)
{
	XLogRecPtr flushed;

	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return GetFlushRecPtr(NULL);
	LWLockAcquire(SyncRepLock, LW_SHARED);
	flushed = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
	LWLockRelease(SyncRepLock);
	return flushed;
}

bool
standbys_have(XLogRecPtr lsn)
{
	static XLogRecPtr flushed = InvalidXLogRecPtr;

	if (lsn > flushed)
		flushed = flushed_by_synchronous_standbys();
	return lsn <= flushed && compat_standby_slots_have(lsn);
}
