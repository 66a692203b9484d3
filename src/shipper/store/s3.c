/* A store that speaks S3. A place is a bucket, a slash and a key. */
#include "shipper/store/http.h"
#include "shipper/store/store.h"

#define CONTENT_TYPE "content-type:application/octet-stream"
#define ACCESS_HINT                                                                                \
	"See to the secrets under s3, and to the destination's bucket, region and endpoint; delivery then goes on by itself."

/* Only Amazon's own hosts have the bucket in their names, and only if it suits a certificate. */
static const char *
url_of(const char *place)
{
	const char *endpoint = shipper_setting("endpoint");
	int bucket = (int) strcspn(place, "/");

	if (endpoint)
		return scratch_format("%s%s%s", endpoint, endpoint[strlen(endpoint) - 1] == '/' ? "" : "/",
							  http_escape(place, "/"));
	if ((int) strspn(place, "abcdefghijklmnopqrstuvwxyz0123456789-") < bucket)
		return scratch_format("https://s3.%s.amazonaws.com/%s", http_region(),
							  http_escape(place, "/"));
	return scratch_format("https://%.*s.s3.%s.amazonaws.com%s", bucket, place, http_region(),
						  http_escape(place + bucket, "/"));
}

/* The text of the next such element, or NULL. The few that are read have no markup within. */
static const char *
element(const char **cursor, const char *name)
{
	const char *start = strstr(*cursor, scratch_format("<%s>", name));

	if (start == NULL)
		return NULL;
	start += strlen(name) + strlen("<>");
	*cursor = strchrnul(start, '<');
	return scratch_format("%.*s", (int) (*cursor - start), start);
}

static const char *
said(Response response, const char *name)
{
	const char *text = element(&response.body.data, name);

	return text ? text : "";
}

static void
require(bool succeeded, Response response, const char *action, const char *place)
{
	const char *message = said(response, "Message");
	int length = (int) strlen(message);

	if (!succeeded)
		shipper_fail((Failure){.hint = ACCESS_HINT},
					 shipper_format("cannot %s s3://%.*s: status %ld %s: %.*s", action,
									(int) (strrchr(place, '/') - place), place, response.status,
									said(response, "Code"),
									length - (length > 0 && message[length - 1] == '.'), message));
}

static Response
ask(Request request, const char *place, const char *query)
{
	request.url = scratch_format("%s%s", url_of(place), query);
	request.signed_for = "s3";
	request.can_repeat = true;
	return http_send(&request);
}

/* A proxy can have the same status, while the object is there. */
static bool
is_missing(Response response)
{
	return response.status == HTTP_NOT_FOUND && strcmp(said(response, "Code"), "NoSuchKey") == 0;
}

static Version
get(const char *place)
{
	Response response = ask((Request){.method = "GET"}, place, "");

	if (is_missing(response))
		return (Version){0};
	require(response.status == HTTP_OK && response.tag, response, "read from", place);
	return (Version){response.body, response.tag};
}

static void
fetch(const char *place, const char *path)
{
	Response response = ask((Request){.method = "GET", .into = path}, place, "");

	require(response.status == HTTP_OK, response, "read from", place);
}

static Response
put_if(const char *place, Bytes bytes, const char *condition)
{
	return ask((Request){.method = "PUT", .headers = {CONTENT_TYPE, condition}, .body = bytes},
			   place, "");
}

static void
put(const char *place, Bytes bytes)
{
	Response response = put_if(place, bytes, NULL);

	require(response.status == HTTP_OK, response, "write to", place);
}

static const char *
replace(const char *place, Bytes bytes, const char *tag)
{
	Response response =
		put_if(place, bytes, tag ? scratch_format("if-match:%s", tag) : "if-none-match:*");

	if (response.status == HTTP_PRECONDITION_FAILED || response.status == HTTP_CONFLICT ||
		is_missing(response))
		return NULL;
	require(response.status == HTTP_OK && response.tag, response, "write to", place);
	return response.tag;
}

static bool
remove_object(const char *place)
{
	Response response = ask((Request){.method = "DELETE"}, place, "");

	require(response.status < HTTP_SERVER_ERROR, response, "remove from", place);
	return http_succeeded(response.status) || is_missing(response);
}

/*
 * Stores differ in what they say to a copy of nothing. One that fails midway still has status
 * 200.
 */
static void
move(const char *from, const char *to)
{
	Response response =
		ask((Request){.method = "PUT",
					  .headers = {scratch_format("x-amz-copy-source:/%s", http_escape(from, "/"))}},
			to, "");

	if (response.status == HTTP_OK && *said(response, "ETag"))
		require(remove_object(from), (Response){HTTP_FORBIDDEN, {"", 0}, NULL}, "remove from",
				from);
	else
		require(
			is_missing(ask((Request){.method = "GET", .headers = {"range:bytes=0-0"}}, from, "")),
			response, "write to", to);
}

/* Some stores refuse, as S3 Tables does, and then there are none. */
static void
list(const char *directory, const char *prefix, Text *names)
{
	const char *key = strchr(directory, '/') + 1;
	const char *bucket = scratch_format("%.*s", (int) (key - directory), directory);
	const char *last = NULL;
	Response response;

	do
	{
		const char *found;

		response = ask(
			(Request){.method = "GET"}, bucket,
			scratch_format(
				"?list-type=2&prefix=%s%s", http_escape(scratch_format("%s/%s", key, prefix), ""),
				last ? scratch_format("&start-after=%s",
									  http_escape(scratch_format("%s/%s", key, last), ""))
					 : ""));
		last = NULL;
		for (const char *cursor = response.body.data;
			 response.status == HTTP_OK && (found = element(&cursor, "Key")) != NULL;)
			if ((found = strrchr(found, '/')) != NULL &&
				strncmp(found + 1, prefix, strlen(prefix)) == 0)
			{
				last = found + 1;
				text_put(names, last, strlen(last) + 1);
			}
	} while (last && strcmp(said(response, "IsTruncated"), "true") == 0);
}

const Store s3_store = {get, fetch, put, replace, move, remove_object, list};
