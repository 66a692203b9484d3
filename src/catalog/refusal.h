/* An event that could not be delivered, as it is stored until a later worker has dealt with it. */
#ifndef CDC_REFUSAL_H
#define CDC_REFUSAL_H

#include "catalog/run.h"

typedef struct Refusal
{
	char *event;
	bool of_change; /* it could not be encoded, so there is no message */

	/* These tell it if it comes again under another id, as a backfilled row does. */
	uint64 print;
	int64 size;

	char *reason;
	bool skipped;
	XLogRecPtr used_at; /* where a worker met it again, or invalid */
} Refusal;

extern List *refusals_load(RunId run);

#endif
