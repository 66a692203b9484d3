/*
 * Keeps statements that set a secret out of the server's log.
 *
 * The calls cannot see to that themselves: a statement can fail before they run or after they have,
 * and log_statement writes it down regardless. So this goes by the statement's text.
 */
#include "postgres.h"

#include "tcop/tcopprot.h"

#include "api/log_guard.h"

static emit_log_hook_type next_hook;

static bool
names_a_secret_call(const char *text)
{
	static const char *const calls[] = {"set_hash_salt", "set_encryption_key", "set_secret"};

	for (size_t i = 0; text && i < lengthof(calls); i++)
		if (strcasestr(text, calls[i]))
			return true;
	return false;
}

/* The client is sent the same fields afterwards, so only what it does not need is touched. */
static void
guard(ErrorData *entry)
{
	bool in_statement = names_a_secret_call(debug_query_string);

	if (in_statement || names_a_secret_call(entry->context) ||
		names_a_secret_call(entry->internalquery))
	{
		entry->hide_stmt = true;
		entry->hide_ctx = true;
		entry->internalquery = NULL;
	}

	/* These quote the statement and its parameters, or the token at which parsing failed. */
	if ((entry->elevel == LOG && names_a_secret_call(entry->message)) ||
		(in_statement && entry->sqlerrcode == ERRCODE_SYNTAX_ERROR))
	{
		entry->message = pstrdup(
			entry->elevel == LOG ? "a statement that sets a secret of cdc_decoder is not shown"
								 : "syntax error in a statement that sets a secret of cdc_decoder");
		entry->detail = entry->detail_log = NULL;
	}
	if (next_hook)
		next_hook(entry);
}

void
log_guard_init(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = guard;
}
