/* Text that grows, and scratch memory that is given back all at once. */
#ifndef CDC_TEXT_H
#define CDC_TEXT_H

#include <stddef.h>

/* All zero is empty. Once written to, it ends with a zero byte. */
typedef struct Text
{
	char *data;
	size_t length;
	size_t size;
} Text;

/* Returns where so many more bytes can be written. The caller advances the length. */
extern char *text_reserve(Text *text, size_t more);
extern void text_put(Text *text, const void *bytes, size_t size);
extern void text_add(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, after the separator unless it is the first. */
extern void text_list(Text *text, const char *separator, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Doubles the quote within. */
extern void text_quote(Text *text, char quote, const char *bytes, size_t size);

/* Writes all but letters, digits and the given characters as a URL would. */
extern void text_escape(Text *text, const char *bytes, size_t size, const char *plain);
extern void text_hex(Text *text, const void *bytes, size_t size);

/* What these return is good until the thread's scratch_reset(). The first takes the text over. */
extern const char *scratch_text(Text *text);
extern const char *scratch_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern void *scratch_alloc(size_t size);
extern void scratch_reset(void);

/* The second gives back only what has come since the first. */
extern size_t scratch_mark(void);
extern void scratch_release(size_t mark);

/* The caller frees it. NULL gives NULL. */
extern char *text_copy(const char *text);

#endif
