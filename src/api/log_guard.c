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
		"@", "postgres:", "postgresql:", "mysql:", "mariadb:", "nats:", "password="};

	for (size_t i = 0; text && i < lengthof(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return false;
}

/* Returns the first place at which one of the names begins a word, unless "first" is earlier. */
static const char *
find_any(const char *text, const char *const *names, const char *first)
{
	for (; text && *names; names++)
		for (const char *at = text; (at = strcasestr(at, *names)) != NULL; at++)
			if ((at == text || !(isalnum((unsigned char) at[-1]) || at[-1] == '_')) &&
				(first == NULL || at < first))
				first = at;
	return first;
}

/*
 * Returns the first such place, or NULL. Those with dots are for a secret that is set as an
 * option.
 */
static const char *
names_a_secret_call(const char *text)
{
	static const char *const taking_a_secret[] = {
		"set_hash_salt",	   "set_encryption_key", "set_secret",
		"kafka.sasl.password", "kafka.ssl.key.p",	 "destination.password",
		"destination.key.pem", "nats.credentials",	 NULL};
	static const char *const given_a_url[] = {"create_pipeline", "set_destination", "set_option",
											  NULL};

	return find_any(text, taking_a_secret, has_login ? find_any(text, given_a_url, NULL) : NULL);
}

static const char *
after(const char *text, const char *closing)
{
	const char *found = strstr(text, closing);

	return found ? found + strlen(closing) : text + strlen(text);
}

/* Returns where the string that begins here ends, or NULL if none does. */
static const char *
end_of_string(const char *message, const char *at)
{
	bool follows_word = at > message && (isalnum((unsigned char) at[-1]) || at[-1] == '_');
	bool has_escapes = follows_word && pg_ascii_tolower(at[-1]) == 'e';
	const char *end = at + 1;

	if (*at == '$' && !follows_word && !isdigit((unsigned char) *end))
	{
		while (isalnum((unsigned char) *end) || *end == '_' || IS_HIGHBIT_SET(*end))
			end++;
		return *end == '$' ? after(end + 1, pnstrdup(at, end + 1 - at)) : NULL;
	}
	if (*at != '\'')
		return NULL;
	while (*end && (*end != '\'' || end[1] == '\''))
		end += end[1] && (*end == '\'' || (has_escapes && *end == '\\')) ? 2 : 1;
	return *end ? end + 1 : end;
}

static const char *
end_of_comment(const char *at)
{
	int depth = 0;

	do
	{
		int step = strncmp(at, "/*", 2) == 0 ? 1 : strncmp(at, "*/", 2) == 0 ? -1 : 0;

		depth += step;
		at += step != 0 ? 2 : 1;
	} while (depth > 0 && *at);
	return at;
}

/*
 * Others than superusers must not slip past log_statement by naming a call. So of their statements
 * only the strings from there on are left out, and any with a login. The server's lexer would raise
 * errors, in its log.
 */
static char *
without_later_strings(const char *message)
{
	const char *call = names_a_secret_call(message);
	StringInfo shown = makeStringInfo();

	for (const char *at = message; *at;)
	{
		const char *end = end_of_string(message, at);
		bool hides = end && (call == NULL || end > call);

		if (end == NULL)
			end = *at == '"'				  ? after(at + 1, "\"")
				  : strncmp(at, "--", 2) == 0 ? after(at, "\n")
				  : strncmp(at, "/*", 2) == 0 ? end_of_comment(at)
											  : at + 1;
		if (hides || (has_login && end - at > 1 && shows_a_login(pnstrdup(at, end - at))))
			appendStringInfoString(shown, "'...'");
		else
			appendBinaryStringInfo(shown, at, (int) (end - at));
		at = end;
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
				shows_a_login(entry->detail) || shows_a_login(entry->detail_log) ||
				shows_a_login(entry->context) || shows_a_login(entry->internalquery);
	in_statement = names_a_secret_call(debug_query_string);

	if (in_statement || names_a_secret_call(entry->context) ||
		names_a_secret_call(entry->internalquery))
	{
		entry->hide_stmt = true;
		entry->hide_ctx = true;
		entry->internalquery = NULL;
	}

	/* With EXECUTE, the detail has the prepared statement. */
	if (entry->elevel == LOG && entry->message &&
		(names_a_secret_call(entry->message) ||
		 (entry->detail && strncmp(entry->detail, "prepare: ", 9) == 0 &&
		  names_a_secret_call(entry->detail))))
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
	/* A deadlock, or the end of a backend, shows the statements of other processes. */
	if (entry->detail_log && names_a_secret_call(entry->detail_log))
		entry->detail_log = without_later_strings(entry->detail_log);
	if (entry->elevel == LOG && entry->detail && names_a_secret_call(entry->detail))
		entry->detail = without_later_strings(entry->detail);
	if (next_hook)
		next_hook(entry);
}

void
log_guard_init(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = guard;
}
