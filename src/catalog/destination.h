/* Destination URLs, and the shipper that serves each scheme. */
#ifndef CDC_DESTINATION_H
#define CDC_DESTINATION_H

#include "nodes/pg_list.h"

typedef enum DestinationKind
{
	TO_TOPICS,
	TO_FILES,
	TO_TABLES_IN_SCHEMAS,
	TO_TABLES_IN_DATABASE, /* it has no schemas, and may not tell letter case in names */
	TO_TABLES_IN_LAKE,
} DestinationKind;

#define kind_has_tables(kind) ((kind) >= TO_TABLES_IN_SCHEMAS)

typedef struct Destination
{
	DestinationKind kind;
	const char *shipper; /* a program in the package library directory */
	const char *library; /* without which that is not built */
	const char *scheme;

	char *url;	   /* in its canonical spelling, which has no password */
	char *address; /* each host with its port, and commas between; or a bucket */

	/* Any of these may be NULL. */
	char *user;
	char *password;
	char *path; /* without the first slash */

	List *parameters; /* of DefElems, those that the shipper reads */
} Destination;

extern Destination destination_parse(const char *url);

#endif
