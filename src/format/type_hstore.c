/* The encoder for hstore. It reads the type's text, which is stable where its storage is not. */
#include "postgres.h"

#include "format/java_map.h"
#include "format/json.h"
#include "format/types.h"
#include "catalog/utf8.h"

#define PLACEHOLDER "{\"" UNAVAILABLE_TEXT "\":\"" UNAVAILABLE_TEXT "\"}"

/* Unescapes a quoted string in place and steps past it. Returns NULL if there is none. */
static char *
take_string(char **cursor)
{
	char *start = *cursor;
	char *from = start + 1;
	char *to = start;

	if (*start != '"')
		return NULL;
	for (; *from && *from != '"'; from++)
	{
		from += *from == '\\' && from[1];
		*to++ = *from;
	}
	*cursor = from + (*from == '"');
	*to = '\0';
	return start;
}

static bool
take_word(char **cursor, const char *word)
{
	if (strncmp(*cursor, word, strlen(word)) != 0)
		return false;
	*cursor += strlen(word);
	return true;
}

/* The text is "key"=>"value", "key"=>NULL. Returns false for any other. */
static bool
put_object(StringInfo out, char *text, void (*put_string)(StringInfo, const char *, int))
{
	List *keys = NIL;
	List *values = NIL;
	uint32 *hashes;
	int *order;

	while (*text)
	{
		char *key = take_string(&text);

		if (key == NULL || !take_word(&text, "=>"))
			return false;
		keys = lappend(keys, key);
		values = lappend(values, take_word(&text, "NULL") ? NULL : take_string(&text));
		take_word(&text, ", ");
	}

	hashes = palloc(list_length(keys) * sizeof(uint32));
	for (int i = 0; i < list_length(keys); i++)
		hashes[i] = java_string_hash(list_nth(keys, i));
	order = java_map_order(hashes, list_length(keys), JAVA_DEFAULT_CAPACITY);

	put_char(out, '{');
	for (int i = 0; i < list_length(keys); i++)
	{
		const char *key = list_nth(keys, order[i]);
		const char *value = list_nth(values, order[i]);

		if (i > 0)
			put_char(out, ',');
		put_string(out, key, (int) strlen(key));
		put_char(out, ':');
		if (value)
			put_string(out, value, (int) strlen(value));
		else
			put_text(out, "null");
	}
	put_char(out, '}');
	return true;
}

static Fit
encode_as_map(StringInfo out, Datum value, Encoder *encoder)
{
	return put_object(out, utf8_copy(encoder_text(encoder, value)), json_put_utf8) ? FIT_EXACT
																				   : FIT_NONE;
}

static Fit
encode_as_json(StringInfo out, Datum value, Encoder *encoder)
{
	StringInfo document = makeStringInfo();

	if (!put_object(document, utf8_copy(encoder_text(encoder, value)), json_put_inner_utf8))
		return FIT_NONE;
	json_put_utf8(out, document->data, document->len);
	return FIT_EXACT;
}

void
setup_hstore(Encoder *encoder)
{
	StringInfo quoted = makeStringInfo();

	if (encoder->options->hstore_handling == HSTORE_JSON)
	{
		encoder_define(encoder, encode_as_json, "string", "io.debezium.data.Json");
		json_put_cstring(quoted, PLACEHOLDER);
		encoder->placeholder = put_end(quoted);
		return;
	}
	encoder_define(encoder, encode_as_map, "map", NULL);
	encoder->schema_type = "\"type\":\"map\",\"keys\":{\"type\":\"string\",\"optional\":false},"
						   "\"values\":{\"type\":\"string\",\"optional\":true}";
	encoder->placeholder = PLACEHOLDER;
	encoder->placeholder_is_honest = true;
}
