/*
 * When a transaction in the destination ends: where one of the source does, unless that takes too
 * long. With nothing else to do, it ends as soon as the one before it has.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "worker/commit_rule.h"

/* While there is a backlog, it takes in the source's commits for this long. */
#define COMMIT_AFTER_MS 250

/* Well before Kafka would let it expire. */
#define SPLIT_AFTER_MS 10000

void
commit_rule_see_batch(CommitRule *rule, bool opens)
{
	if (opens && rule->open_since == 0)
		rule->open_since = GetCurrentTimestamp();
	if (rule->open_since != 0)
		rule->open_ms = TimestampDifferenceMilliseconds(rule->open_since, GetCurrentTimestamp());
}

void
commit_rule_see_end(CommitRule *rule)
{
	rule->open_since = rule->open_ms = 0;
}

bool
commit_rule_is_open(const CommitRule *rule)
{
	return rule->open_since != 0;
}

bool
commit_rule_is_overdue(const CommitRule *rule, bool between_transactions)
{
	return !rule->on_request &&
		   rule->open_ms >= (between_transactions ? COMMIT_AFTER_MS : SPLIT_AFTER_MS);
}

/* Is it to end with this checkpoint? */
bool
commit_rule_allows(const CommitRule *rule, const Checkpoint *checkpoint)
{
	bool between_transactions = checkpoint->lsn > checkpoint->commit_lsn;

	return commit_rule_is_open(rule) && !rule->on_request &&
		   (commit_rule_is_overdue(rule, between_transactions) ||
			(between_transactions && rule->in_a_hurry && rule->commits_in_flight == 0));
}
