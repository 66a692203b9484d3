/*
 * Text in the server's encoding, as UTF-8.
 *
 * This never fails on a value, because the same value would come back on every retry. A byte
 * that has no meaning (invalid UTF-8 in SQL_ASCII, or a gap in a code page) is read as Latin-1.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "catalog/utf8.h"

#define CHUNK_BYTES 8192

bool utf8_is_the_servers = false;

static Oid
conversion_function(void)
{
	static Oid function = InvalidOid;

	if (!OidIsValid(function))
		function = FindDefaultConversion(PG_CATALOG_NAMESPACE, GetDatabaseEncoding(), PG_UTF8);
	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				errmsg("encoding \"%s\" cannot be converted to UTF-8", GetDatabaseEncodingName()));
	return function;
}

/* Appends as much of the text as converts cleanly, and returns how many bytes that took. */
static int
convert_some(StringInfo out, const char *text, int length)
{
	int taken;

	length = Min(length, CHUNK_BYTES);
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
	{
		taken = pg_encoding_verifymbstr(PG_UTF8, text, length);
		appendBinaryStringInfo(out, text, taken);
		return taken;
	}

	enlargeStringInfo(out, length * MAX_CONVERSION_GROWTH);
	taken = pg_do_encoding_conversion_buf(conversion_function(), GetDatabaseEncoding(), PG_UTF8,
										  (unsigned char *) unconstify(char *, text), length,
										  (unsigned char *) out->data + out->len,
										  length * MAX_CONVERSION_GROWTH + 1, true);
	out->len += (int) strlen(out->data + out->len);
	return taken;
}

static bool
is_ascii(const char *text, const char *end)
{
	while (text < end && !IS_HIGHBIT_SET(*text))
		text++;
	return text == end;
}

const char *
utf8_convert(const char *text, int *length)
{
	const char *end = text + *length;
	StringInfoData out;

	utf8_is_the_servers = GetDatabaseEncoding() == PG_UTF8;
	if (utf8_is_the_servers || is_ascii(text, end))
		return text;

	initStringInfo(&out);
	while (text < end)
	{
		int taken = convert_some(&out, text, (int) (end - text));

		if (taken == 0)
		{
			/* The whole character, so that its other bytes are not read as a new one. */
			taken = (int) Min(pg_encoding_mblen(GetDatabaseEncoding(), text), end - text);
			for (int i = 0; i < taken; i++)
			{
				unsigned char bytes[MAX_MULTIBYTE_CHAR_LEN];

				unicode_to_utf8((unsigned char) text[i], bytes);
				appendBinaryStringInfo(&out, (char *) bytes, pg_utf_mblen(bytes));
			}
		}
		text += taken;
	}
	*length = out.len;
	return out.data;
}

char *
utf8_copy(const char *text)
{
	int length = (int) strlen(text);
	const char *converted = utf8_from_server(text, &length);

	return pnstrdup(converted, length);
}

/* The other way, for an error message: clipped, and in ASCII unless the server has UTF-8. */
char *
utf8_for_message(const char *utf8, int max_bytes)
{
	int length = (int) strlen(utf8);
	int kept = pg_encoding_mbcliplen(PG_UTF8, utf8, length, max_bytes);
	char *text = psprintf("%.*s%s", kept, utf8, kept < length ? "..." : "");

	for (char *c = text; *c && GetDatabaseEncoding() != PG_UTF8; c++)
		if (IS_HIGHBIT_SET(*c))
			*c = '?';
	return text;
}
