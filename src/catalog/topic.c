/* Kafka's rules for topic names, and Debezium's way of meeting them. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "catalog/topic.h"

/* With any schema's and table's name after it, this stays within MAX_TOPIC_LENGTH. */
#define MAX_GIVEN_LENGTH 100

static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

/* For a name that a user gives: returns what is wrong with it, or NULL. */
const char *
topic_check_name(const char *name)
{
	size_t length = strlen(name);

	if (length == 0 || length > MAX_GIVEN_LENGTH || strspn(name, legal) != length)
		return psprintf("Use 1 to %d ASCII letters, digits, dots, underscores and hyphens.",
						MAX_GIVEN_LENGTH);
	return NULL;
}

/* Debezium writes an underscore for each UTF-16 unit that Kafka would refuse. */
char *
topic_sanitize(const char *utf8_name)
{
	StringInfoData topic;

	initStringInfo(&topic);
	while (*utf8_name)
	{
		int width = pg_utf_mblen((const unsigned char *) utf8_name);

		if (strchr(legal, *utf8_name))
			appendStringInfoChar(&topic, *utf8_name);
		else
			appendStringInfoString(&topic, width == 4 ? "__" : "_");
		utf8_name += width;
	}
	return topic.data;
}
