/* Requests to a store or a catalog. */
#include <ctype.h>
#include <curl/curl.h>
#include <unistd.h>

#include "shipper/login.h"
#include "shipper/store/http.h"
#include "shipper/store/sigv4.h"

#define ATTEMPTS 3
#define FIRST_PAUSE_US 100000
#define STALL_SECONDS 60L
#define MAX_ANSWER_BYTES (512L * 1024 * 1024)

/* Host, time, digest and session. */
#define SIGNING_HEADERS 4

const char *
http_escape(const char *text, const char *plain)
{
	Text escaped = {0};

	text_escape(&escaped, text, strlen(text), scratch_format("-._~%s", plain));
	return scratch_text(&escaped);
}

const char *
http_region(void)
{
	return shipper_setting("region") ? shipper_setting("region") : "us-east-1";
}

static void
set_certificate(CURL *curl, CURLoption option, const char *setting)
{
	const char *pem = shipper_setting(setting);
	struct curl_blob blob = {(void *) pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY};

	if (pem)
		curl_easy_setopt(curl, option, &blob);
}

/* It keeps its connections. The server's environment chooses no proxy. */
static CURL *
fresh_handle(void)
{
	static CURL *curl;

	if (curl == NULL && (curl = curl_easy_init()) == NULL)
		shipper_fail((Failure){0}, "could not set up libcurl");
	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "cdc_decoder/" CDC_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long) CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	set_certificate(curl, CURLOPT_CAINFO_BLOB, "destination.ca.pem");
	set_certificate(curl, CURLOPT_SSLCERT_BLOB, "destination.certificate.pem");
	set_certificate(curl, CURLOPT_SSLKEY_BLOB, "destination.key.pem");
	if (shipper_setting("destination.ca.pem"))
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	return curl;
}

/* Without the spaces that may have been pasted around it. NULL is none. */
const char *
http_credential(const char *name, bool is_needed)
{
	const char *value = shipper_setting(name);
	size_t length;

	if (value == NULL && is_needed)
		shipper_fail(
			(Failure){.hint = "Set it with cdc.set_secret(); delivery then goes on by itself."},
			shipper_format("the secret %s is not set", name));
	if (value == NULL)
		return NULL;
	while (isspace((unsigned char) *value))
		value++;
	for (length = strlen(value); length > 0 && isspace((unsigned char) value[length - 1]);)
		length--;
	return scratch_format("%.*s", (int) length, value);
}

/* Adds to the headers. */
static void
sign(const Request *request, const char **headers, int *count)
{
	const char *host = strstr(request->url, "://") + strlen("://");
	const char *path = strchrnul(host, '/');
	const char *query = strchrnul(path, '?');
	const char *session = http_credential("s3.session_token", false);
	Signing signing = {.key_id = http_credential("s3.access_key_id", true),
					   .key = http_credential("s3.secret_access_key", true),
					   .region = http_region(),
					   .service = request->signed_for,
					   .time = scratch_format("%sZ", name_of_second(time(NULL))),
					   .method = request->method,
					   .path = scratch_format("%.*s", (int) (query - path), path),
					   .query = *query ? query + 1 : "",
					   .body_digest = sigv4_digest(request->body.data, request->body.size),
					   .headers = headers};

	headers[(*count)++] = scratch_format("host:%.*s", (int) (path - host), host);
	headers[(*count)++] = scratch_format("x-amz-date:%s", signing.time);
	headers[(*count)++] = scratch_format("x-amz-content-sha256:%s", signing.body_digest);
	if (session)
		headers[(*count)++] = scratch_format("x-amz-security-token:%s", session);
	signing.nheaders = *count;
	headers[*count] = scratch_format("authorization:%s", sigv4_authorization(&signing));
	(*count)++;
}

static struct curl_slist *
list_headers(const Request *request)
{
	const char *headers[MAX_REQUEST_HEADERS + SIGNING_HEADERS + 1];
	struct curl_slist *list = curl_slist_append(NULL, "expect:");
	int count = 0;

	for (int i = 0; i < MAX_REQUEST_HEADERS; i++)
		if (request->headers[i])
			headers[count++] = request->headers[i];
	if (request->signed_for)
		sign(request, headers, &count);
	for (int i = 0; i < count; i++)
	{
		const char *value = strchr(headers[i], ':') + 1;

		if (strpbrk(value, "\r\n"))
			shipper_fail((Failure){.hint = "Set it again, as one line."},
						 "a secret or a token has a line break");
		list = curl_slist_append(
			list, scratch_format("%.*s %s", (int) (value - headers[i]), headers[i], value));
	}
	return list;
}

static size_t
read_body(char *to, size_t one, size_t size, void *rest)
{
	Bytes *body = rest;

	size = size < body->size ? size : body->size;
	if (size > 0)
		memcpy(to, body->data, size);
	*body = (Bytes){body->data + size, body->size - size};
	return size;
}

typedef struct Answer
{
	CURL *curl;
	const char *file;
	Text text;
} Answer;

static size_t
take_answer(char *bytes, size_t one, size_t size, void *given)
{
	Answer *answer = given;
	long status;

	curl_easy_getinfo(answer->curl, CURLINFO_RESPONSE_CODE, &status);
	text_put(&answer->text, bytes, size);
	if (answer->file && status == HTTP_OK && answer->text.length >= SPILL_BYTES)
		scratch_file_drain(answer->file, &answer->text);
	return answer->text.length <= MAX_ANSWER_BYTES ? size : 0;
}

/* Returns why there was no answer, or NULL. */
static const char *
attempt(const Request *request, Response *response)
{
	static char reason[CURL_ERROR_SIZE];
	struct curl_slist *headers = list_headers(request);
	CURL *curl = fresh_handle();
	Answer answer = {.curl = curl, .file = request->into};
	Bytes body = request->body;
	struct curl_header *tag;
	CURLcode code;

	curl_easy_setopt(curl, CURLOPT_URL, request->url);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_UPLOAD, (long) (*request->method == 'P'));
	curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t) body.size);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_body);
	curl_easy_setopt(curl, CURLOPT_READDATA, &body);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
	if (request->into)
		(void) unlink(request->into);
	code = curl_easy_perform(curl);
	curl_slist_free_all(headers);

	*response = (Response){0};
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
	if (request->into && response->status == HTTP_OK)
		scratch_file_drain(request->into, &answer.text);
	response->body = (Bytes){.size = answer.text.length};
	response->body.data = scratch_text(&answer.text);
	if (curl_easy_header(curl, "etag", 0, CURLH_HEADER, -1, &tag) == CURLHE_OK)
		response->tag = scratch_format("%s", tag->value);

	/* The long form of this one has a duration, which would make each attempt another trouble. */
	return code == CURLE_OK							   ? NULL
		   : code == CURLE_COULDNT_CONNECT || !*reason ? curl_easy_strerror(code)
													   : reason;
}

Response
http_send(const Request *request)
{
	const char *host = strstr(request->url, "://") + strlen("://");
	Response response;
	const char *trouble = attempt(request, &response);

	for (int n = 1;
		 n < ATTEMPTS && request->can_repeat &&
		 (trouble || response.status == HTTP_TOO_MANY || response.status >= HTTP_SERVER_ERROR);
		 n++)
	{
		usleep(FIRST_PAUSE_US * n * n);
		trouble = attempt(request, &response);
	}
	if (trouble)
		shipper_fail(
			(Failure){
				.hint =
					"See that it is running, and that this server can reach its address. cdc.set_destination() corrects a wrong one."},
			shipper_format("cannot reach %.*s: %s", (int) (strchrnul(host, '/') - request->url),
						   request->url, trouble));
	return response;
}
