/* Destination URLs, and the shipper that serves each scheme. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "catalog/destination.h"
#include "catalog/options.h"

#define KAFKA_DEFAULT_PORT 9092
#define KAFKA_HINT "A destination looks like kafka://host:9092 or kafka://host1:9092,host2:9092."

static char *
kafka_broker(const char *broker)
{
	text *pattern = cstring_to_text("^([a-z0-9._-]+|\\[[0-9a-f:.]+\\])(:[0-9]+)?$");
	const char *colon = strrchr(broker, ':');
	bool has_port = colon != NULL && strchr(colon, ']') == NULL;
	long port = has_port ? strtol(colon + 1, NULL, 10) : KAFKA_DEFAULT_PORT;

	if (!RE_compile_and_execute(pattern, unconstify(char *, broker), (int) strlen(broker),
								REG_ADVANCED, C_COLLATION_OID, 0, NULL) ||
		port < 1 || port > PG_UINT16_MAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid broker \"%s\" in the destination", broker),
				errdetail("A broker is a host name or address, and a port from 1 to 65535."),
				errhint(KAFKA_HINT));
	return psprintf("%.*s:%ld", (int) (has_port ? (size_t) (colon - broker) : strlen(broker)),
					broker, port);
}

static char *
kafka_address(const char *typed)
{
	char *address = asc_tolower(typed, strlen(typed));
	size_t length = strlen(address);
	StringInfoData canonical;
	List *brokers;
	ListCell *cell;

	if (length > 0 && address[length - 1] == '/')
		address[length - 1] = '\0';
	if (!SplitGUCList(address, ',', &brokers) || brokers == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid list of brokers \"%s\" in the destination", typed),
				errhint(KAFKA_HINT));

	initStringInfo(&canonical);
	foreach (cell, brokers)
		appendStringInfo(&canonical, "%s%s", canonical.len ? "," : "", kafka_broker(lfirst(cell)));
	return canonical.data;
}

static const struct
{
	const char *prefix;
	const char *shipper;
	char *(*canonical_address)(const char *typed);
} schemes[] = {
	{"kafka://", "cdc_shipper_kafka", kafka_address},
};

/* Raises an error that names the faulty part. */
Destination
destination_parse(const char *url)
{
	char *clean = trim_spaces(url);

	/* First, so that no later message can repeat a password. */
	if (strpbrk(clean, "@?"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a destination cannot hold a user name, a password or parameters"),
				errhint(KAFKA_HINT), errhidestmt(true));

	for (size_t i = 0; i < lengthof(schemes); i++)
	{
		size_t length = strlen(schemes[i].prefix);
		Destination destination = {.shipper = schemes[i].shipper};

		if (pg_strncasecmp(clean, schemes[i].prefix, length) != 0)
			continue;
		destination.address = schemes[i].canonical_address(clean + length);
		destination.url = psprintf("%s%s", schemes[i].prefix, destination.address);
		return destination;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unsupported destination \"%s\"", clean), errhint(KAFKA_HINT));
}
