/*
 * Keeps statements that set a secret out of the server's log.
 *
 * The calls cannot see to that themselves: a statement can fail before they run or after they have,
 * and log_statement writes it down regardless. So this goes by the statement's text.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "api/log_guard.h"

static emit_log_hook_type next_hook;

/* The entry at hand may have a URL with a password, be it mistyped, or among the parameters. */
static bool has_login;

static bool
shows_a_login(const char *text)
{
	static const char *const signs[] = {
		"@", "postgres:", "postgresql:", "mysql:", "mariadb:", "nats:"};

	for (size_t i = 0; text && i < lengthof(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return false;
}

/* Returns the first such place, or NULL. Those with dots are for a secret that is set as an option.
 */
static const char *
names_a_secret_call(const char *text)
{
	static const char *const calls[] = {
		"create_pipeline",	   "set_destination",	  "set_hash_salt",	 "set_encryption_key",
		"set_secret",		   "kafka.sasl.password", "kafka.ssl.key.p", "destination.password",
		"destination.key.pem", "nats.credentials"};
	const size_t taking_a_url = 2;
	const char *first = NULL;

	for (size_t i = has_login ? 0 : taking_a_url; text && i < lengthof(calls); i++)
		for (const char *at = text; (at = strcasestr(at, calls[i])) != NULL; at++)
			if ((at == text || !(isalnum((unsigned char) at[-1]) || at[-1] == '_')) &&
				(first == NULL || at < first))
				first = at;
	return first;
}

/* An option's name is a string of its own, or a key in one that holds JSON. */
static const char *
start_of_string(const char *message, const char *name)
{
	if (name > message && (name[-1] == '\'' || name[-1] == '"'))
		for (const char *at = name - 1; at >= message; at--)
			if (*at == '\'' || strncmp(at, "$$", 2) == 0)
				return at;
	return name;
}

/*
 * Others than superusers must not slip past log_statement by naming a call. So of their statements
 * only the strings after that are left out.
 */
static char *
without_later_strings(const char *message)
{
	const char *call = names_a_secret_call(message);
	StringInfo shown = makeStringInfo();
	const char *at = start_of_string(message, call);

	appendBinaryStringInfo(shown, message, (int) (at - message));
	while (*at)
	{
		const char *quote = *at == '\'' ? "'" : strncmp(at, "$$", 2) == 0 ? "$$" : NULL;
		const char *end = quote ? strstr(at + strlen(quote), quote) : NULL;

		if (end)
			appendStringInfo(shown, "%s...%s", quote, quote);
		else
			appendStringInfoChar(shown, *at);
		at = end ? end + strlen(quote) : at + 1;
	}
	return shown->data;
}

/* A value that is quoted wrongly, or stands in the wrong place, ends up in these errors. */
static bool
quotes_a_token(int sqlstate)
{
	return sqlstate == ERRCODE_SYNTAX_ERROR || sqlstate == ERRCODE_UNDEFINED_COLUMN ||
		   sqlstate == ERRCODE_UNDEFINED_TABLE || sqlstate == ERRCODE_NAME_TOO_LONG ||
		   sqlstate == ERRCODE_INVALID_TEXT_REPRESENTATION;
}

/* The client is sent the same fields afterwards, so only what it does not need is touched. */
static void
guard(ErrorData *entry)
{
	const char *replacement = NULL;
	bool in_statement;

	has_login = shows_a_login(debug_query_string) || shows_a_login(entry->message) ||
				shows_a_login(entry->detail) || shows_a_login(entry->context) ||
				shows_a_login(entry->internalquery);
	in_statement = names_a_secret_call(debug_query_string);

	if (in_statement || names_a_secret_call(entry->context) ||
		names_a_secret_call(entry->internalquery))
	{
		entry->hide_stmt = true;
		entry->hide_ctx = true;
		entry->internalquery = NULL;
	}

	if (entry->elevel == LOG && names_a_secret_call(entry->message))
		replacement = strcmp(GetConfigOption("is_superuser", false, false), "on") == 0
						  ? "a statement that sets a secret of cdc_decoder is not shown"
						  : without_later_strings(entry->message);
	else if (in_statement && quotes_a_token(entry->sqlerrcode))
		replacement =
			"a statement that sets a secret of cdc_decoder has a wrong quote, name or argument";
	if (replacement)
	{
		entry->message = pstrdup(replacement);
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
