/* Destination URLs, and the shipper that serves each scheme. */
#ifndef CDC_DESTINATION_H
#define CDC_DESTINATION_H

typedef enum DestinationKind
{
	TO_TOPICS,
	TO_TABLES_IN_SCHEMAS,
	TO_TABLES_IN_DATABASE, /* it has no schemas, and may not tell letter case in names */
} DestinationKind;

typedef struct Destination
{
	DestinationKind kind;
	const char *shipper; /* a program in the package library directory */
	const char *library; /* without which that is not built */

	char *url;	   /* in its canonical spelling, which has no password */
	char *address; /* each host with its port, and commas between */

	/* Any of these may be NULL. */
	char *user;
	char *password;
	char *database;
	char *sslmode;
} Destination;

extern Destination destination_parse(const char *url);

#endif
