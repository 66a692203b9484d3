/*
 * Writes JSON byte for byte as Kafka's JsonConverter does: a key's bytes decide its partition.
 *
 * For speed, these do not keep a StringInfo's closing zero byte, though they leave room for it.
 */
#ifndef CDC_JSON_H
#define CDC_JSON_H

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#define SHORT_TEXT_BYTES 32

/* Returns where up to "size" bytes can be written. The caller advances out->len. */
static inline char *
put_reserve(StringInfo out, int size)
{
	if (unlikely(out->maxlen - out->len <= size))
		enlargeStringInfo(out, size);
	return out->data + out->len;
}

static inline void
put_bytes(StringInfo out, const void *bytes, int size)
{
	memcpy(put_reserve(out, size), bytes, size);
	out->len += size;
}

static inline void
put_char(StringInfo out, char c)
{
	*put_reserve(out, 1) = c;
	out->len++;
}

static inline void
put_text(StringInfo out, const char *text)
{
	put_bytes(out, text, (int) strlen(text));
}

/* A short text is copied with a fixed size, which takes no call. */
static inline void
put_buffer(StringInfo out, const StringInfoData *text)
{
	if (text->len <= SHORT_TEXT_BYTES && text->maxlen >= SHORT_TEXT_BYTES)
	{
		memcpy(put_reserve(out, SHORT_TEXT_BYTES), text->data, SHORT_TEXT_BYTES);
		out->len += text->len;
	}
	else
		put_bytes(out, text->data, text->len);
}

extern const char digit_pairs[100][2];

/* Exactly so many digits, which must be enough. */
static inline void
put_padded(StringInfo out, uint32 number, int width)
{
	char *digits = put_reserve(out, width);

	out->len += width;
#pragma GCC unroll 3
	for (; width >= 2; width -= 2, number /= 100)
		memcpy(digits + width - 2, digit_pairs[number % 100], 2);
	if (width > 0)
		*digits = (char) ('0' + number % 10);
}

static inline void
put_integer(StringInfo out, int64 number)
{
	int length = pg_lltoa(number, put_reserve(out, MAXINT8LEN));

	out->len += length;
}

/* Ends the text so that it can be used as a C string. */
static inline char *
put_end(StringInfo out)
{
	out->data[out->len] = '\0';
	return out->data;
}

extern void json_put_utf8(StringInfo out, const char *text, int length);
extern void json_put_inner_utf8(StringInfo out, const char *text, int length);
extern void json_put_string(StringInfo out, const char *server_text, int length);
extern void json_put_nested_string(StringInfo out, const char *server_text, int length);
extern void json_put_cstring(StringInfo out, const char *server_text);
extern char *json_quote(const char *server_text);
extern void json_put_base64(StringInfo out, const void *bytes, int size);
extern void json_put_float4(StringInfo out, float4 number);
extern void json_put_float8(StringInfo out, float8 number);
extern const char *json_put_float_text(StringInfo out, const char *text);

#endif
