/* Iceberg's REST catalog, and logging in to it. */
#include <stdlib.h>

#include "shipper/iceberg/iceberg.h"
#include "shipper/store/http.h"

#define HTTP_TOKEN_EXPIRED 419

#define LOGIN_HINT                                                                                 \
	"See to the destination's user and the secret destination.password, or to its signing_name and the secrets under s3."
#define CATALOG_HINT                                                                               \
	"See to the catalog, and to the destination's path and warehouse; delivery then goes on by itself."

typedef struct Answer
{
	long status;
	json_t *body; /* or NULL */
} Answer;

/* What paths begin with, once the catalog has said so. */
static char *root;
static char *token;

/* The usual port is left out, as AWS expects of what is signed. */
const char *
catalog_name(void)
{
	const char *scheme = strchr(shipper_setting("scheme"), '+') + 1;
	const char *address = shipper_setting("address");
	const char *port = strrchr(address, ':');
	const char *path = shipper_setting("path");

	return scratch_format("%s://%.*s%s%s%s", scheme, (int) (port - address), address,
						  strcmp(port, strcmp(scheme, "https") == 0 ? ":443" : ":80") == 0 ? ""
																						   : port,
						  path ? "/" : "", path ? http_escape(path, "/") : "");
}

static Answer
answer_to(const Request *request)
{
	Response response = http_send(request);

	return (Answer){response.status, json_parse(response.body.data)};
}

/*
 * Iceberg, OAuth and AWS each have their own place for a reason. Later lines of it can repeat
 * our headers.
 */
static void
fail(Answer answer, const char *action, Failure failure)
{
	const char *reasons[] = {
		text_of(member(answer.body, "error"), "message"), text_of(answer.body, "error_description"),
		text_of(answer.body, "error"), text_of(answer.body, "message"), "no reason is given"};
	const char *const *reason = reasons;

	while (*reason == NULL)
		reason++;
	if (failure.hint == NULL)
		failure.hint = answer.status == HTTP_UNAUTHORIZED || answer.status == HTTP_FORBIDDEN
						   ? LOGIN_HINT
						   : CATALOG_HINT;
	shipper_fail(failure,
				 shipper_format("cannot %s at %s: status %ld: %.*s", action, catalog_name(),
								answer.status, (int) strcspn(*reason, "\n"), *reason));
}

static void
fetch_token(void)
{
	const char *url = shipper_setting("oauth_url");
	const char *scope = shipper_setting("scope");
	const char *form =
		scratch_format("grant_type=client_credentials&client_id=%s&client_secret=%s&scope=%s",
					   http_escape(shipper_setting("user"), ""),
					   http_escape(http_credential("destination.password", true), ""),
					   http_escape(scope ? scope : "catalog", ""));
	Answer answer =
		answer_to(&(Request){"POST",
							 url ? url : scratch_format("%s/v1/oauth/tokens", catalog_name()),
							 {"content-type:application/x-www-form-urlencoded"},
							 {form, strlen(form)},
							 .can_repeat = true});

	free(token);
	token = text_copy(text_of(answer.body, "access_token"));
	if (token == NULL)
		fail(answer, "log in to the catalog", (Failure){.hint = LOGIN_HINT});
}

/* Without a body it is a GET. With a user, the secret is OAuth's; without one, it is the token. */
static Answer
call(const char *url, json_t *body)
{
	const char *text = body ? json_text(body) : "";
	Request request = {body ? "POST" : "GET",
					   url,
					   {"content-type:application/json"},
					   {text, strlen(text)},
					   .signed_for = shipper_setting("signing_name"),
					   .can_repeat = body == NULL};
	bool has_user = shipper_setting("user") && !request.signed_for;
	bool is_fresh = has_user && token == NULL;
	const char *bearer;
	Answer answer;

	if (is_fresh)
		fetch_token();
	bearer = has_user ? token : http_credential("destination.password", false);
	if (bearer && !request.signed_for)
		request.headers[1] = scratch_format("authorization:Bearer %s", bearer);
	answer = answer_to(&request);
	if (!has_user || is_fresh ||
		(answer.status != HTTP_UNAUTHORIZED && answer.status != HTTP_TOKEN_EXPIRED))
		return answer;
	fetch_token();
	request.headers[1] = scratch_format("authorization:Bearer %s", token);
	return answer_to(&request);
}

void
catalog_connect(void)
{
	const char *warehouse = shipper_setting("warehouse");
	const char *given = shipper_setting("prefix");
	const char *prefix;
	Answer answer;

	if (root)
		return;
	answer = call(scratch_format("%s/v1/config%s%s", catalog_name(), warehouse ? "?warehouse=" : "",
								 warehouse ? http_escape(warehouse, "") : ""),
				  NULL);
	if (answer.status != HTTP_OK || answer.body == NULL)
		fail(answer, "use the catalog", (Failure){0});
	prefix = text_of(member(answer.body, "overrides"), "prefix");
	if (prefix == NULL)
		prefix =
			given ? http_escape(given, "/") : text_of(member(answer.body, "defaults"), "prefix");
	root = text_copy(scratch_format("%s/v1%s%s/namespaces", catalog_name(),
									prefix && *prefix ? "/" : "", prefix ? prefix : ""));
}

static const char *
namespace_url(const Table *table)
{
	catalog_connect();
	return scratch_format("%s/%s", root, http_escape(table->schema, ""));
}

static const char *
table_url(const Table *table)
{
	return scratch_format("%s/tables/%s", namespace_url(table), http_escape(table->name, ""));
}

static json_t *
metadata_in(Answer answer, const char *verb, const Table *table, Failure failure)
{
	json_t *metadata = member(answer.body, "metadata");

	if (answer.status != HTTP_OK || !text_of(metadata, "location") ||
		!text_of(metadata, "table-uuid"))
		fail(answer, scratch_format("%s table %s.%s", verb, table->schema, table->name), failure);
	return metadata;
}

/* A proxy can have the same status, while the table is there and has what we are looking for. */
static bool
is_missing(Answer answer)
{
	return answer.status == HTTP_NOT_FOUND && text_of(member(answer.body, "error"), "type");
}

json_t *
catalog_load(const Table *table)
{
	Answer answer = call(table_url(table), NULL);

	return is_missing(answer) ? NULL : metadata_in(answer, "load", table, (Failure){0});
}

/* NULL leaves it to the catalog. */
static const char *
location_for(const Table *table)
{
	const char *parent = shipper_setting("location");

	return parent
			   ? scratch_format("%s%s%s/%s", parent, parent[strlen(parent) - 1] == '/' ? "" : "/",
								table->schema, table->name)
			   : NULL;
}

json_t *
catalog_create(const Table *table, json_t *fields, json_t *properties)
{
	Failure refused = {
		.lasting = true,
		.hint =
			"If the catalog wants a location, add that parameter to the destination. For another name, set the option alias or destination_schema. Then call cdc.resume()."};
	Answer answer = call(namespace_url(table), NULL);

	if (answer.status == HTTP_NOT_FOUND)
	{
		answer = call(root, json_make("{s:[s], s:{}}", "namespace", table->schema, "properties"));
		if (!http_succeeded(answer.status) && answer.status != HTTP_CONFLICT)
			fail(answer, scratch_format("create namespace %s", table->schema),
				 answer.status == HTTP_BAD_REQUEST ? refused : (Failure){0});
	}

	/* The catalog writes a file of metadata for each commit. */
	json_object_update(properties, json_make("{s:s, s:s, s:s}", "format-version", "2",
											 "write.metadata.delete-after-commit.enabled", "true",
											 "write.metadata.previous-versions-max", "10"));
	answer =
		call(scratch_format("%s/tables", namespace_url(table)),
			 json_make("{s:s, s:s*, s:b, s:{s:s, s:i, s:O}, s:O}", "name", table->name, "location",
					   location_for(table), "stage-create", false, "schema", "type", "struct",
					   "schema-id", 0, "fields", fields, "properties", properties));
	return metadata_in(answer, "create", table,
					   answer.status == HTTP_BAD_REQUEST ? refused : (Failure){0});
}

/* If the outcome is not known, the shipper fails, and the next one finds out. */
json_t *
catalog_commit(const Table *table, json_t *requirements, json_t *updates)
{
	Answer answer =
		call(table_url(table),
			 json_make("{s:{s:[s], s:s}, s:O, s:O}", "identifier", "namespace", table->schema,
					   "name", table->name, "requirements", requirements, "updates", updates));

	return answer.status == HTTP_CONFLICT ? NULL
										  : metadata_in(answer, "commit to", table, (Failure){0});
}
