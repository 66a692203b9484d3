/* Destination URLs, and the shipper that serves each scheme. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "catalog/destination.h"
#include "catalog/options.h"

#define MAX_URL_BYTES 8192

#define RESERVED_IN_ALL "%?@&#\""
#define RESERVED RESERVED_IN_ALL "/:=,"

#define URL_PATTERN                                                                                \
	"^([a-zA-Z0-9+]+)://(?:([^:/?@]*)(?::([^/?]*))?@)?([^/?@]*)(?:/([^?@]*))?(?:\\?(.*))?$"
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

typedef enum Hosts
{
	HOSTS_MANY,
	HOSTS_OR_SOCKETS,
	HOSTS_ONE,
	HOSTS_BUCKET,
	HOSTS_NONE,
} Hosts;

typedef enum Path
{
	HAS_NO_PATH,
	HAS_DATABASE,
	HAS_ANY_PATH,
} Path;

typedef struct Scheme
{
	const char *name;
	const char *synonym;
	DestinationKind kind;
	const char *shipper;
	const char *library;
	const char *example;

	Hosts hosts;
	int default_port;
	Path path;
	bool has_login;
	bool has_tokens;		/* what stands alone before the @ is a secret */
	const char *parameters; /* their names, with a comma and a space between */
} Scheme;

#define LOGIN .has_login = true, .parameters = "sslmode, user, password, host, port"
#define ICEBERG(name, port)                                                                                     \
	{                                                                                                           \
		name, NULL, TO_TABLES_IN_LAKE, "iceberg", "libduckdb, libcurl, Jansson and Avro C",                     \
			name "://host/path?warehouse=name", HOSTS_ONE, port, HAS_ANY_PATH,                                  \
			.has_login = true, .has_tokens = true,                                                              \
			.parameters =                                                                                       \
				"warehouse, prefix, location, endpoint, region, signing_name, oauth_url, scope, user, password" \
	}

static const Scheme schemes[] = {
	{"kafka", NULL, TO_TOPICS, "kafka", "librdkafka",
	 "kafka://host:9092 or kafka://host1:9092,host2:9092", .default_port = 9092},
	{"nats", NULL, TO_TOPICS, "nats", "libnats",
	 "nats://host:4222 or nats://user:password@host1,host2", HOSTS_MANY, 4222, LOGIN,
	 .has_tokens = true},
	{"postgresql", "postgres", TO_TABLES_IN_SCHEMAS, "postgresql", "libpq",
	 "postgresql://user:password@host:5432/database", HOSTS_OR_SOCKETS, 5432, HAS_DATABASE, LOGIN},
	{"mysql", "mariadb", TO_TABLES_IN_DATABASE, "mysql", "libmariadb",
	 "mysql://user:password@host:3306/database", HOSTS_ONE, 3306, HAS_DATABASE, LOGIN},
	{"file", NULL, TO_FILES, "files", "libcurl", "file:///path/of/directory", HOSTS_NONE,
	 .path = HAS_ANY_PATH},
	{"s3", NULL, TO_FILES, "files", "libcurl",
	 "s3://bucket/prefix?region=eu-west-1 or s3://bucket/prefix?endpoint=https://host",
	 HOSTS_BUCKET, .path = HAS_ANY_PATH, .parameters = "endpoint, region"},
	ICEBERG("iceberg+http", 80),
	ICEBERG("iceberg+https", 443),
};

#define WEB_ADDRESS "^https?://[a-zA-Z0-9._:[\\]-]+(/[a-zA-Z0-9._~%/-]*)?$"

/* Those that the shipper reads, in the order in which they are spelled. */
static const struct
{
	const char *name;
	bool ignores_case;
	const char *pattern;
	const char *detail;
} parameters[] = {
	{"sslmode", true, "^(disable|require|verify-full)$", "It is disable, require or verify-full."},
	{"warehouse", false, "", NULL},
	{"prefix", false, "", NULL},
	{"location", false, "^s3://[a-z0-9]", "It looks like s3://bucket/prefix."},
	{"endpoint", false, WEB_ADDRESS, "It looks like https://host or http://host:9000."},
	{"region", true, "^[a-z0-9-]{1,64}$", "It looks like eu-west-1."},
	{"signing_name", true, "^[a-z0-9-]{1,64}$",
	 "It is the name of a service, such as s3tables or glue."},
	{"oauth_url", false, WEB_ADDRESS, "It looks like https://host/path."},
	{"scope", false, "", NULL},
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
		scheme
			? errhint("A destination looks like %s.", scheme->example)
			: errhint(
				  "A destination begins with kafka://, nats://, postgresql://, mysql://, file://, s3:// or iceberg+https://."),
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
escape(const char *plain, const char *reserved)
{
	StringInfo escaped = makeStringInfo();

	for (; *plain; plain++)
		if ((uint8) *plain <= ' ' || strchr(reserved, *plain))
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
	bool is_socket =
		scheme->hosts == HOSTS_OR_SOCKETS && (*host == '\0' || pg_strncasecmp(host, "%2F", 3) == 0);
	const char *comma = address->len > 0 ? "," : "";

	host = is_socket && *host ? unescape(scheme, host) : asc_tolower(host, strlen(host));
	if ((is_socket ? strchr(host, ',') != NULL : !match(HOST_PATTERN, host, NULL, 0)) || port < 1 ||
		port > PG_UINT16_MAX || (digits && digits[strspn(digits, "0123456789")] != '\0'))
		refuse(scheme,
			   scheme->has_login ? "invalid host in the destination"
								 : psprintf("invalid broker \"%s\" in the destination", typed),
			   "Give a host name or address, and a port from 1 to 65535.");
	appendStringInfo(address, "%s%s:%ld", comma, host, port);
	appendStringInfo(spelled, "%s%s:%ld", comma, is_socket ? escape(host, RESERVED) : host, port);
}

/* Returns the address as the URL spells it. */
static char *
read_hosts(const Scheme *scheme, const char *typed, const char *port, Destination *destination)
{
	StringInfo address = makeStringInfo();
	StringInfo spelled = makeStringInfo();
	List *hosts;
	ListCell *cell;

	if (!SplitGUCList(pstrdup(typed), ',', &hosts) ||
		(hosts == NIL && scheme->hosts != HOSTS_OR_SOCKETS))
		refuse(scheme, "invalid list of hosts in the destination", NULL);
	if (scheme->hosts == HOSTS_ONE && list_length(hosts) > 1)
		refuse(scheme, "this destination can have only one host", NULL);
	if (hosts == NIL)
		hosts = list_make1("");
	foreach (cell, hosts)
		add_host(scheme, lfirst(cell), port, address, spelled);
	destination->address = address->data;
	return spelled->data;
}

/* Returns it in its canonical spelling. */
static char *
read_bucket(const Scheme *scheme, const char *typed)
{
	char *bucket = asc_tolower(typed, strlen(typed));

	if (!match("^[a-z0-9][a-z0-9._-]{1,254}$", bucket, NULL, 0))
		refuse(scheme, "invalid bucket in the destination",
			   "A store other than Amazon's is named by the parameter endpoint.");
	return bucket;
}

/* Returns NULL for an empty one. */
static char *
read_path(const Scheme *scheme, const char *typed)
{
	char *path = unescape(scheme, typed);

	if (path && scheme->path == HAS_NO_PATH)
		refuse(scheme, "this destination takes no path", NULL);
	if (path == NULL && scheme->path == HAS_DATABASE)
		refuse(scheme, "the destination names no database", NULL);
	if (path && scheme->path == HAS_ANY_PATH)
	{
		if (match("(^|/)\\.\\.(/|$)", path, NULL, 0))
			refuse(scheme, "the path of a destination cannot have \"..\"", NULL);
		path = psprintf("/%s", path);
		canonicalize_path(path);
		path = path[1] ? path + 1 : NULL;
	}
	return path;
}

static char *
read_parameter(const Scheme *scheme, int index, char *value)
{
	if (parameters[index].ignores_case)
		value = asc_tolower(value, strlen(value));
	if (!match(parameters[index].pattern, value, NULL, 0))
		refuse(scheme, psprintf("invalid %s in the destination", parameters[index].name),
			   parameters[index].detail);
	return value;
}

/* A host among them takes the place of the URL's own. Returns the port, or NULL. */
static char *
read_parameters(const Scheme *scheme, char **parts, Destination *destination)
{
	char *values[lengthof(parameters)] = {NULL};
	char *rest = parts[URL_PARAMETERS];
	char *port = NULL;

	while (rest && *rest)
	{
		char *value = strsep(&rest, "&");
		char *name = strsep(&value, "=");

		name = asc_tolower(name, strlen(name));
		value = unescape(scheme, value);
		if (value == NULL || strchr(name, ' ') ||
			!strstr(psprintf(" %s,", scheme->parameters), psprintf(" %s,", name)))
			refuse(scheme, "the destination has a parameter that is unknown or empty",
				   psprintf("The parameters are %s.", scheme->parameters));
		if (strcmp(name, "user") == 0)
			destination->user = value;
		else if (strcmp(name, "password") == 0)
			destination->password = value;
		else if (strcmp(name, "port") == 0)
			port = value;
		else if (strcmp(name, "host") == 0)
			parts[URL_HOSTS] = *value == '/' ? escape(value, RESERVED) : value;
		for (int i = 0; i < (int) lengthof(parameters); i++)
			if (strcmp(name, parameters[i].name) == 0)
				values[i] = read_parameter(scheme, i, value);
	}
	for (size_t i = 0; i < lengthof(parameters); i++)
		if (values[i])
			destination->parameters =
				lappend(destination->parameters, makeDefElem(pstrdup(parameters[i].name),
															 (Node *) makeString(values[i]), -1));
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
	ListCell *cell;

	appendStringInfo(url, "%s://", scheme->name);
	if (destination->user && !scheme->has_tokens)
		appendStringInfo(url, "%s@", escape(destination->user, RESERVED));
	appendStringInfoString(url, hosts);
	if (destination->path)
		appendStringInfo(
			url, "/%s",
			escape(destination->path, scheme->path == HAS_ANY_PATH ? RESERVED_IN_ALL : RESERVED));
	if (destination->user && scheme->has_tokens)
	{
		appendStringInfo(url, "?user=%s", escape(destination->user, RESERVED));
		separator = '&';
	}
	foreach (cell, destination->parameters)
	{
		appendStringInfo(url, "%c%s=%s", separator, ((DefElem *) lfirst(cell))->defname,
						 escape(defGetString(lfirst(cell)), RESERVED_IN_ALL));
		separator = '&';
	}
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
	char *hosts;

	if (scheme == NULL)
		refuse(NULL, "a destination can have at most 8kB", NULL);
	if (!scheme->has_login && strpbrk(clean, scheme->parameters ? "@" : "@?"))
		refuse(scheme,
			   scheme->parameters
				   ? "this destination cannot hold a user name or a password"
				   : "this destination cannot hold a user name, a password or parameters",
			   scheme->kind == TO_FILES
				   ? "Credentials are secrets. In a path, write @ as %40 and ? as %3F."
				   : NULL);
	if (!match(URL_PATTERN, clean, parts, URL_PARTS))
		refuse(scheme, "the destination is not a valid URL",
			   "In a name or a password, write / as %2F and ? as %3F.");

	destination =
		(Destination){scheme->kind, psprintf("cdc_shipper_%s", scheme->shipper), scheme->library,
					  scheme->name, .password = unescape(scheme, parts[URL_PASSWORD])};
	*(scheme->has_tokens && !parts[URL_PASSWORD] ? &destination.password : &destination.user) =
		unescape(scheme, parts[URL_USER]);
	port = read_parameters(scheme, parts, &destination);
	destination.path = read_path(scheme, parts[URL_PATH]);
	if (scheme->hosts == HOSTS_NONE && (*parts[URL_HOSTS] || destination.path == NULL))
		refuse(scheme, "the destination names no directory by its absolute path", NULL);
	if (scheme->hosts == HOSTS_NONE || scheme->hosts == HOSTS_BUCKET)
		hosts = destination.address =
			scheme->hosts == HOSTS_NONE ? "" : read_bucket(scheme, parts[URL_HOSTS]);
	else
		hosts = read_hosts(scheme, parts[URL_HOSTS], port, &destination);
	destination.url = spell(scheme, &destination, hosts);
	if (strlen(destination.url) > MAX_URL_BYTES)
		refuse(NULL, "a destination can have at most 8kB", NULL);
	return destination;
}
