/* When a transaction in the destination ends. */
#ifndef CDC_COMMIT_RULE_H
#define CDC_COMMIT_RULE_H

#include "datatype/timestamp.h"

#include "shipper/frame.h"

typedef struct CommitRule
{
	bool on_request;	   /* it ends only with a flush */
	bool in_a_hurry;	   /* the worker has nothing else to do */
	int commits_in_flight; /* sent, and not yet acknowledged */

	/* The rest is private. */
	TimestampTz open_since; /* zero if none is open */
	long open_ms;			/* as of the last batch */
} CommitRule;

extern void commit_rule_see_batch(CommitRule *rule, bool opens);
extern void commit_rule_see_end(CommitRule *rule);

extern bool commit_rule_is_open(const CommitRule *rule);
extern bool commit_rule_is_overdue(const CommitRule *rule, bool between_transactions);
extern bool commit_rule_allows(const CommitRule *rule, const Checkpoint *checkpoint);

#endif
