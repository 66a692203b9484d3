/* Text that grows, and scratch memory that is given back all at once. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "shipper/shipper.h"
#include "shipper/text.h"

/* The pointers to free. */
static _Thread_local Text scratch;

char *
text_reserve(Text *text, size_t more)
{
	if (text->data == NULL || text->size - text->length <= more)
	{
		text->size = 2 * text->length + more + 64;
		text->data = realloc(text->data, text->size);
		if (text->data == NULL)
			shipper_out_of_memory();
	}
	return text->data + text->length;
}

void
text_put(Text *text, const void *bytes, size_t size)
{
	*(char *) mempcpy(text_reserve(text, size), bytes, size) = '\0';
	text->length += size;
}

__attribute__((format(printf, 2, 0))) static void
add(Text *text, const char *format, va_list arguments)
{
	char *formatted;
	int length = vasprintf(&formatted, format, arguments);

	if (length < 0)
		shipper_out_of_memory();
	text_put(text, formatted, length);
	free(formatted);
}

void
text_add(Text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add(text, format, arguments);
	va_end(arguments);
}

void
text_list(Text *text, const char *separator, const char *format, ...)
{
	va_list arguments;

	text_put(text, separator, text->length > 0 ? strlen(separator) : 0);
	va_start(arguments, format);
	add(text, format, arguments);
	va_end(arguments);
}

void
text_quote(Text *text, char quote, const char *bytes, size_t size)
{
	const char *end = bytes + size;
	const char *found;

	text_put(text, &quote, 1);
	for (; (found = memchr(bytes, quote, end - bytes)) != NULL; bytes = found + 1)
	{
		text_put(text, bytes, found + 1 - bytes);
		text_put(text, &quote, 1);
	}
	text_put(text, bytes, end - bytes);
	text_put(text, &quote, 1);
}

void
text_escape(Text *text, const char *bytes, size_t size, const char *plain)
{
	text_put(text, "", 0);
	for (const char *at = bytes; at < bytes + size; at++)
		if (isalnum((unsigned char) *at) || (*at && strchr(plain, *at)))
			text_put(text, at, 1);
		else
			text_add(text, "%%%02X", (unsigned char) *at);
}

void
text_hex(Text *text, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		text_add(text, "%02x", ((const unsigned char *) bytes)[i]);
}

const char *
scratch_text(Text *text)
{
	text_put(text, "", 0);
	text_put(&scratch, &text->data, sizeof(void *));
	return text->data;
}

const char *
scratch_format(const char *format, ...)
{
	Text text = {0};
	va_list arguments;

	va_start(arguments, format);
	add(&text, format, arguments);
	va_end(arguments);
	return scratch_text(&text);
}

/* It is zeroed. */
void *
scratch_alloc(size_t size)
{
	void *memory = memset(shipper_alloc(size), 0, size);

	text_put(&scratch, &memory, sizeof(void *));
	return memory;
}

size_t
scratch_mark(void)
{
	return scratch.length;
}

void
scratch_release(size_t mark)
{
	for (size_t i = mark / sizeof(void *); i < scratch.length / sizeof(void *); i++)
		free(((void **) scratch.data)[i]);
	scratch.length = mark;
}

void
scratch_reset(void)
{
	scratch_release(0);
	free(scratch.data);
	scratch = (Text){0};
}

char *
text_copy(const char *text)
{
	return text ? memcpy(shipper_alloc(strlen(text) + 1), text, strlen(text) + 1) : NULL;
}
