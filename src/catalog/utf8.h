/* Text in the server's encoding, as UTF-8. */
#ifndef CDC_UTF8_H
#define CDC_UTF8_H

/* The two UTF-16 units of a character outside the basic plane. */
#define UTF16_HIGH_SURROGATE(c) (0xD800 | ((c) -0x10000) >> 10)
#define UTF16_LOW_SURROGATE(c) (0xDC00 | ((c) &0x3FF))

/* These two are only for utf8_from_server(). The first is false until the second has looked. */
extern bool utf8_is_the_servers;
extern const char *utf8_convert(const char *text, int *length);

/*
 * Returns the text itself or a palloc'd copy, and updates the length. Needs a transaction, unless
 * the text is ASCII.
 */
static inline const char *
utf8_from_server(const char *text, int *length)
{
	return likely(utf8_is_the_servers) ? text : utf8_convert(text, length);
}

extern char *utf8_for_message(const char *utf8, int max_bytes);
extern char *utf8_copy(const char *text);

#endif
