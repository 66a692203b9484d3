/* AWS Signature Version 4. That of libcurl differs from one version to the next. */
#ifndef CDC_SIGV4_H
#define CDC_SIGV4_H

#include <stddef.h>

typedef struct Signing
{
	const char *key_id;
	const char *key;
	const char *region;
	const char *service;
	const char *time; /* as in the header x-amz-date */

	const char *method;
	const char *path;  /* as it is sent */
	const char *query; /* the same, and sorted; or empty */
	const char *body_digest;

	/* Each is "name:value", with the name in lower case. They get sorted. */
	const char **headers;
	int nheaders;
} Signing;

/* Both return scratch memory. */
extern const char *sigv4_digest(const void *bytes, size_t size);
extern const char *sigv4_authorization(const Signing *signing);

#endif
