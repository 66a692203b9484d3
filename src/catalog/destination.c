/* Destination URLs, and the shipper that serves each scheme. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "catalog/destination.h"
#include "catalog/options.h"

#define MAX_URL_BYTES 8192

#define URL_PATTERN                                                                                \
	"^([a-zA-Z+]+)://(?:([^:/?@]*)(?::([^/?]*))?@)?([^/?@]*)(?:/([^?@]*))?(?:\\?(.*))?$"
#define HOST_PATTERN "^([a-z0-9._-]+|\\[[0-9a-f:.]+\\])$"

typedef enum UrlPart
{
	URL_SCHEME = 1,
	URL_USER,
	URL_PASSWORD,
	URL_HOSTS,
	URL_PATH,
	URL_PARAMETERS,
	URL_PARTS
} UrlPart;

typedef struct Scheme
{
	const char *name;
	const char *synonym;
	DestinationKind kind;
	const char *library;
	int default_port;
	const char *example;

	bool has_login;
	bool has_tokens; /* what stands alone before the @ is a secret */
	bool has_sockets;
	bool has_one_host;
} Scheme;

static const Scheme schemes[] = {
	{"kafka", NULL, TO_TOPICS, "librdkafka", 9092,
	 "kafka://host:9092 or kafka://host1:9092,host2:9092", .has_login = false},
	{"nats", NULL, TO_TOPICS, "libnats", 4222,
	 "nats://host:4222 or nats://user:password@host1,host2", .has_login = true, .has_tokens = true},
	{"postgresql", "postgres", TO_TABLES_IN_SCHEMAS, "libpq", 5432,
	 "postgresql://user:password@host:5432/database", .has_login = true, .has_sockets = true},
	{"mysql", "mariadb", TO_TABLES_IN_DATABASE, "libmariadb", 3306,
	 "mysql://user:password@host:3306/database", .has_login = true, .has_one_host = true},
};

static void refuse(const Scheme *scheme, const char *message, const char *detail)
	__attribute__((noreturn));

/* What was typed may be a password in the wrong place, so it is repeated only where none can be. */
static void
refuse(const Scheme *scheme, const char *message, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
		detail ? errdetail("%s", detail) : 0,
		scheme ? errhint("A destination looks like %s.", scheme->example)
			   : errhint("A destination begins with kafka://, nats://, postgresql:// or mysql://."),
		errhidestmt(true));
}

/* Returns false if it does not match. A group that took no part is NULL. */
static bool
match(const char *pattern, const char *subject, char **groups, int count)
{
	regmatch_t places[URL_PARTS];

	if (!RE_compile_and_execute(cstring_to_text(pattern), unconstify(char *, subject),
								(int) strlen(subject), REG_ADVANCED, C_COLLATION_OID, count,
								places))
		return false;
	for (int i = 0; i < count; i++)
	{
		const char *rest = subject + pg_mbcharcliplen(subject, (int) strlen(subject),
													  (int) Max(places[i].rm_so, 0));

		groups[i] =
			places[i].rm_so < 0
				? NULL
				: pnstrdup(rest, pg_mbcharcliplen(rest, (int) strlen(rest),
												  (int) (places[i].rm_eo - places[i].rm_so)));
	}
	return true;
}

/* Returns NULL for an empty one. */
static char *
unescape(const Scheme *scheme, const char *escaped)
{
	StringInfo plain = makeStringInfo();

	for (const char *at = escaped; at && *at; at++)
	{
		char byte = *at;

		if (byte == '%' && strspn(at + 1, "0123456789abcdefABCDEF") < 2)
			refuse(scheme, "the destination has a % that begins no escape", "Write it as %25.");
		if (byte == '%')
		{
			hex_decode(at + 1, 2, &byte);
			at += 2;
		}
		appendStringInfoChar(plain, byte);
	}
	if (!pg_verifymbstr(plain->data, plain->len, true))
		refuse(scheme, "the destination has an escape that is no character", NULL);
	return plain->len > 0 ? plain->data : NULL;
}

static char *
escape(const char *plain)
{
	StringInfo escaped = makeStringInfo();

	for (; *plain; plain++)
		if ((uint8) *plain <= ' ' || strchr("%/:?@&=,#\"", *plain))
			appendStringInfo(escaped, "%%%02X", (uint8) *plain);
		else
			appendStringInfoChar(escaped, *plain);
	return escaped->data;
}

/* Adds one host to the address, and to the same as the URL spells it. */
static void
add_host(const Scheme *scheme, const char *typed, const char *given_port, StringInfo address,
		 StringInfo spelled)
{
	const char *colon = strrchr(typed, ':');
	bool has_port = colon != NULL && strchr(colon, ']') == NULL;
	const char *digits = has_port ? colon + 1 : given_port;
	long port = digits ? strtol(digits, NULL, 10) : scheme->default_port;
	char *host = pnstrdup(typed, has_port ? (size_t) (colon - typed) : strlen(typed));
	bool is_socket = scheme->has_sockets && (*host == '\0' || pg_strncasecmp(host, "%2F", 3) == 0);
	const char *comma = address->len > 0 ? "," : "";

	host = is_socket && *host ? unescape(scheme, host) : asc_tolower(host, strlen(host));
	if ((is_socket ? strchr(host, ',') != NULL : !match(HOST_PATTERN, host, NULL, 0)) || port < 1 ||
		port > PG_UINT16_MAX || (digits && digits[strspn(digits, "0123456789")] != '\0'))
		refuse(scheme,
			   scheme->has_login ? "invalid host in the destination"
								 : psprintf("invalid broker \"%s\" in the destination", typed),
			   "It is a host name or address, and a port from 1 to 65535.");
	appendStringInfo(address, "%s%s:%ld", comma, host, port);
	appendStringInfo(spelled, "%s%s:%ld", comma, is_socket ? escape(host) : host, port);
}

/* Returns the address as the URL spells it. */
static char *
read_hosts(const Scheme *scheme, const char *typed, const char *port, Destination *destination)
{
	StringInfo address = makeStringInfo();
	StringInfo spelled = makeStringInfo();
	List *hosts;
	ListCell *cell;

	if (!SplitGUCList(pstrdup(typed), ',', &hosts) || (hosts == NIL && !scheme->has_sockets))
		refuse(scheme, "invalid list of hosts in the destination", NULL);
	if (scheme->has_one_host && list_length(hosts) > 1)
		refuse(scheme, "this destination can have only one host", NULL);
	if (hosts == NIL)
		hosts = list_make1("");
	foreach (cell, hosts)
		add_host(scheme, lfirst(cell), port, address, spelled);
	destination->address = address->data;
	return spelled->data;
}

/* A host among them takes the place of the URL's own. Returns the port, or NULL. */
static char *
read_parameters(const Scheme *scheme, char **parts, Destination *destination)
{
	char *rest = parts[URL_PARAMETERS];
	char *port = NULL;

	while (rest && *rest)
	{
		char *value = strsep(&rest, "&");
		const char *name = strsep(&value, "=");

		value = unescape(scheme, value);
		if (value && pg_strcasecmp(name, "sslmode") == 0)
			destination->sslmode = asc_tolower(value, strlen(value));
		else if (value && pg_strcasecmp(name, "user") == 0)
			destination->user = value;
		else if (value && pg_strcasecmp(name, "password") == 0)
			destination->password = value;
		else if (value && pg_strcasecmp(name, "port") == 0)
			port = value;
		else if (value && pg_strcasecmp(name, "host") == 0)
			parts[URL_HOSTS] = *value == '/' ? escape(value) : value;
		else
			refuse(scheme, "the destination has a parameter that is unknown or empty",
				   "The parameters are sslmode, user, password, host and port.");
	}
	if (destination->sslmode &&
		!match("^(disable|require|verify-full)$", destination->sslmode, NULL, 0))
		refuse(scheme, "invalid sslmode in the destination",
			   "It is disable, require or verify-full.");
	return port;
}

static const Scheme *
find_scheme(const char *url)
{
	const char *end = strstr(url, "://");
	char *name = pnstrdup(url, end ? end - url : 0);

	for (size_t i = 0; i < lengthof(schemes); i++)
		if (pg_strcasecmp(name, schemes[i].name) == 0 ||
			(schemes[i].synonym && pg_strcasecmp(name, schemes[i].synonym) == 0))
			return &schemes[i];
	refuse(NULL,
		   strpbrk(url, "@?=") ? "unsupported destination"
							   : psprintf("unsupported destination \"%s\"", url),
		   NULL);
}

static char *
spell(const Scheme *scheme, const Destination *destination, const char *hosts)
{
	StringInfo url = makeStringInfo();
	char separator = '?';

	appendStringInfo(url, "%s://", scheme->name);
	if (destination->user && !scheme->has_tokens)
		appendStringInfo(url, "%s@", escape(destination->user));
	appendStringInfoString(url, hosts);
	if (destination->database)
		appendStringInfo(url, "/%s", escape(destination->database));
	if (destination->user && scheme->has_tokens)
	{
		appendStringInfo(url, "?user=%s", escape(destination->user));
		separator = '&';
	}
	if (destination->sslmode)
		appendStringInfo(url, "%csslmode=%s", separator, destination->sslmode);
	return url->data;
}

/* Raises an error that names the faulty part. */
Destination
destination_parse(const char *url)
{
	char *clean = trim_spaces(url);
	const Scheme *scheme = strlen(clean) <= MAX_URL_BYTES ? find_scheme(clean) : NULL;
	Destination destination;
	char *parts[URL_PARTS];
	char *port;

	if (scheme == NULL)
		refuse(NULL, "a destination can have at most 8kB", NULL);
	if (!scheme->has_login && strpbrk(clean, "@?"))
		refuse(scheme, "this destination cannot hold a user name, a password or parameters", NULL);
	if (!match(URL_PATTERN, clean, parts, URL_PARTS))
		refuse(scheme, "the destination is not a valid URL",
			   "In a name or a password, write / as %2F and ? as %3F.");

	destination = (Destination){scheme->kind, psprintf("cdc_shipper_%s", scheme->name),
								scheme->library, .password = unescape(scheme, parts[URL_PASSWORD]),
								.database = unescape(scheme, parts[URL_PATH])};
	*(scheme->has_tokens && !parts[URL_PASSWORD] ? &destination.password : &destination.user) =
		unescape(scheme, parts[URL_USER]);
	port = read_parameters(scheme, parts, &destination);
	if ((destination.database == NULL) != (scheme->kind == TO_TOPICS))
		refuse(scheme,
			   destination.database ? "this destination has no path"
									: "the destination names no database",
			   NULL);
	destination.url =
		spell(scheme, &destination, read_hosts(scheme, parts[URL_HOSTS], port, &destination));
	if (strlen(destination.url) > MAX_URL_BYTES)
		refuse(NULL, "a destination can have at most 8kB", NULL);
	return destination;
}
