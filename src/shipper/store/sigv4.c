/* AWS Signature Version 4. That of libcurl differs from one version to the next. */
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "shipper/store/sigv4.h"
#include "shipper/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DATE_LENGTH 8

static const char *
in_hex(const unsigned char *digest)
{
	Text hex = {0};

	text_hex(&hex, digest, SHA256_DIGEST_LENGTH);
	return scratch_text(&hex);
}

const char *
sigv4_digest(const void *bytes, size_t size)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];

	return in_hex(SHA256(bytes, size, digest));
}

static int
compare_headers(const void *a, const void *b)
{
	const char *left = *(const char *const *) a;
	const char *right = *(const char *const *) b;

	return strcmp(scratch_format("%.*s", (int) strcspn(left, ":"), left),
				  scratch_format("%.*s", (int) strcspn(right, ":"), right));
}

/* Every service but S3 escapes the path once more. */
static const char *
canonical_request(const Signing *signing, const char *header_names)
{
	Text request = {0};

	text_add(&request, "%s\n", signing->method);
	text_escape(&request, signing->path, strlen(signing->path),
				strcmp(signing->service, "s3") == 0 ? "-._~/%" : "-._~/");
	text_add(&request, "\n%s\n", signing->query);
	for (int i = 0; i < signing->nheaders; i++)
		text_add(&request, "%s\n", signing->headers[i]);
	text_add(&request, "\n%s\n%s", header_names, signing->body_digest);
	return scratch_text(&request);
}

/* Each part is signed with the signature of the one before. */
static const char *
signature(const Signing *signing, const char *date, const char *text)
{
	const char *parts[] = {date, signing->region, signing->service, "aws4_request", text};
	const void *key = scratch_format("AWS4%s", signing->key);
	size_t length = strlen(key);

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++, length = SHA256_DIGEST_LENGTH)
		key = HMAC(EVP_sha256(), key, (int) length, (const unsigned char *) parts[i],
				   strlen(parts[i]), scratch_alloc(SHA256_DIGEST_LENGTH), NULL);
	return in_hex(key);
}

const char *
sigv4_authorization(const Signing *signing)
{
	const char *date = scratch_format("%.*s", DATE_LENGTH, signing->time);
	const char *scope =
		scratch_format("%s/%s/%s/aws4_request", date, signing->region, signing->service);
	const char *request;
	Text names = {0};

	qsort((void *) signing->headers, signing->nheaders, sizeof(char *), compare_headers);
	for (int i = 0; i < signing->nheaders; i++)
		text_list(&names, ";", "%.*s", (int) strcspn(signing->headers[i], ":"),
				  signing->headers[i]);
	request = canonical_request(signing, scratch_text(&names));
	return scratch_format(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
						  signing->key_id, scope, names.data,
						  signature(signing, date,
									scratch_format(ALGORITHM "\n%s\n%s\n%s", signing->time, scope,
												   sigv4_digest(request, strlen(request)))));
}
