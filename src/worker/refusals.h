/* What a worker does about an event that cannot be delivered. */
#ifndef CDC_REFUSALS_H
#define CDC_REFUSALS_H

#include "access/xlogreader.h"

#include "catalog/run.h"
#include "rules/apply.h"
#include "worker/link.h"

extern const ChangeGuard *refusals_init(RunId run, XLogReaderState *wal, uint64 max_message_bytes);
extern void refusals_configure(const Options *options);
extern void refusals_expire(void);
extern bool refusals_admit(Sink *sink, const Message *message);

/* For a worker that an error is ending. */
extern bool refusals_hand_on(const Link *shipper, const ErrorData *error, const char *failure);
extern const char *refusals_failed_event(void);

#endif
