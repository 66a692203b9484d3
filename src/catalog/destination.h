/* Destination URLs, and the shipper that serves each scheme. */
#ifndef CDC_DESTINATION_H
#define CDC_DESTINATION_H

typedef struct Destination
{
	char *url;			 /* in its canonical spelling */
	char *address;		 /* what follows the scheme */
	const char *shipper; /* a program in the package library directory */
} Destination;

extern Destination destination_parse(const char *url);

#endif
