/* A snapshot that sees exactly the transactions which the stream has passed. */
#ifndef CDC_VANTAGE_H
#define CDC_VANTAGE_H

#include "utils/snapshot.h"

extern void vantage_begin(void);
extern void vantage_see_commit(TransactionId xid, const TransactionId *subxacts, int nsubxacts);
extern Snapshot vantage_snapshot(void);
extern void vantage_abandon(void);
extern void vantage_end(void);

#endif
