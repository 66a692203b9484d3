/* Requests to a store or a catalog. */
#ifndef CDC_HTTP_H
#define CDC_HTTP_H

#include "shipper/store/scratch_files.h"

#define MAX_REQUEST_HEADERS 2

#define HTTP_OK 200
#define HTTP_BAD_REQUEST 400
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404
#define HTTP_CONFLICT 409
#define HTTP_PRECONDITION_FAILED 412
#define HTTP_TOO_MANY 429
#define HTTP_SERVER_ERROR 500

#define http_succeeded(status) ((status) / 100 == 2)

typedef struct Request
{
	const char *method;
	const char *url; /* escaped, and with its parameters sorted */
	const char
		*headers[MAX_REQUEST_HEADERS]; /* "name:value", with the name in lower case; or NULL */
	Bytes body;
	const char *signed_for; /* a service of AWS, or NULL */
	bool can_repeat;		/* after an outcome that is not known */
	const char *into;		/* a file for the answer, or NULL */
} Request;

/* In scratch memory. */
typedef struct Response
{
	long status;
	Bytes body; /* a zero byte follows it */
	const char *tag;
} Response;

/* Without an answer, the shipper fails. */
extern Response http_send(const Request *request);

/* For a part of a URL. "plain" has what stays as it is, beside what always does. */
extern const char *http_escape(const char *text, const char *plain);
extern const char *http_credential(const char *name, bool is_needed);
extern const char *http_region(void);

#endif
