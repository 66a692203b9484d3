/* Writes JSON strings byte for byte as Kafka's JsonConverter does. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"

#include "compat.h"
#include "format/json.h"
#include "catalog/utf8.h"
#include "format/base64.h"

/* Two \uXXXX for a character outside the basic plane. */
#define LONGEST_ESCAPE 12

typedef uint8 Block __attribute__((vector_size(16)));
typedef uint64 Halves __attribute__((vector_size(16)));

#define SPACES UINT64CONST(0x2020202020202020)

/* Works on a byte and on a Block alike. 0xF0 and above begin a four-byte character. */
#define NEEDS_ESCAPE(c) (((c) < 0x20) | ((c) == '"') | ((c) == '\\') | ((c) >= 0xF0))

/* clang-format off */
#define TEN_PAIRS(a) {a, '0'}, {a, '1'}, {a, '2'}, {a, '3'}, {a, '4'}, {a, '5'}, {a, '6'}, {a, '7'}, {a, '8'}, {a, '9'}
const char digit_pairs[100][2] = {
	TEN_PAIRS('0'), TEN_PAIRS('1'), TEN_PAIRS('2'), TEN_PAIRS('3'), TEN_PAIRS('4'),
	TEN_PAIRS('5'), TEN_PAIRS('6'), TEN_PAIRS('7'), TEN_PAIRS('8'), TEN_PAIRS('9')};
/* clang-format on */

/* In the order of memory. */
static inline int
first_set_byte(uint64 bytes)
{
	return __builtin_clzll(pg_hton64(bytes)) / BITS_PER_BYTE;
}

/* Returns how many of its bytes come before the first that needs an escape. */
static inline int
count_plain(Block block)
{
	Block found = (Block) NEEDS_ESCAPE(block);
	uint64 halves[2];

	memcpy(halves, &found, sizeof(halves));
	return likely((halves[0] | halves[1]) == 0) ? (int) sizeof(Block)
		   : halves[0]							? first_set_byte(halves[0])
												: 8 + first_set_byte(halves[1]);
}

/* Copies two pieces of this size, from both ends. Returns whether neither needs an escape. */
static inline bool
copy_ends(char *to, const uint8 *from, int length, int size)
{
	uint64 ends[2] = {SPACES, SPACES};

	memcpy(&ends[0], from, size);
	memcpy(&ends[1], from + length - size, size);
	memcpy(to, &ends[0], size);
	memcpy(to + length - size, &ends[1], size);
	return count_plain((Block) (Halves){ends[0], ends[1]}) == sizeof(Block);
}

/*
 * Copies at least up to the first byte that needs an escape, and returns how many came before
 * it.
 */
static inline int
copy_plain(char *to, const uint8 *from, int length)
{
	int done = 0;

	for (; length - done > (int) sizeof(Block); done += sizeof(Block))
	{
		Block block;
		int plain;

		memcpy(&block, from + done, sizeof(block));
		memcpy(to + done, &block, sizeof(block));
		if ((plain = count_plain(block)) < (int) sizeof(Block))
			return done + plain;
	}

	/* Most texts are short, and a loop over their bytes would end where it is not predicted. */
	if (length >= 8)
	{
		int start = Min(done, length - 8);

		if (copy_ends(to + start, from + start, length - start, 8))
			return length;
	}
	else if (length >= 4 && copy_ends(to, from, length, 4))
		return length;
	for (; done < length && !NEEDS_ESCAPE(from[done]); done++)
		to[done] = (char) from[done];
	return done;
}

static char *
write_utf16_escape(char *to, unsigned unit)
{
	*to++ = '\\';
	*to++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*to++ = "0123456789ABCDEF"[(unit >> shift) & 0xF];
	return to;
}

/* Returns how many bytes of the text the escape stands for. */
static int
put_escape(StringInfo out, const uint8 *text, int length)
{
	static const char letters[128] = {['"'] = '"',	['\\'] = '\\', ['\b'] = 'b', ['\t'] = 't',
									  ['\n'] = 'n', ['\f'] = 'f',  ['\r'] = 'r'};
	char *start = put_reserve(out, LONGEST_ESCAPE);
	char *to = start;
	int taken = 1;

	if (text[0] >= 0xF0 && length >= 4)
	{
		pg_wchar character = utf8_to_unicode(text);

		to = write_utf16_escape(to, UTF16_HIGH_SURROGATE(character));
		to = write_utf16_escape(to, UTF16_LOW_SURROGATE(character));
		taken = 4;
	}
	else if (text[0] < sizeof(letters) && letters[text[0]])
	{
		*to++ = '\\';
		*to++ = letters[text[0]];
	}
	else
		to = write_utf16_escape(to, text[0]);
	out->len += (int) (to - start);
	return taken;
}

/* The server's escape, escaped once more. Its hex digits are in lower case. */
static int
put_nested_escape(StringInfo out, const uint8 *text, int length)
{
	char last;

	if (IS_HIGHBIT_SET(text[0]))
		return put_escape(out, text, length);
	put_text(out, text[0] == '"' || text[0] == '\\' ? "\\\\" : "\\");
	put_escape(out, text, length);
	last = out->data[out->len - 1];
	out->data[out->len - 1] = (char) pg_ascii_tolower(last);
	return 1;
}

static pg_attribute_always_inline void
put_escaped(StringInfo out, const char *text, int length,
			int (*escape)(StringInfo, const uint8 *, int))
{
	const uint8 *from = (const uint8 *) text;

	while (length > 0)
	{
		int taken = copy_plain(put_reserve(out, length), from, length);

		out->len += taken;
		if (taken < length)
			taken += escape(out, from + taken, length - taken);
		from += taken;
		length -= taken;
	}
}

void
json_put_utf8(StringInfo out, const char *text, int length)
{
	put_char(out, '"');
	put_escaped(out, text, length, put_escape);
	put_char(out, '"');
}

/* A string as the server's JSON has it, within a document that itself stands in a string. */
void
json_put_nested_string(StringInfo out, const char *server_text, int length)
{
	const char *text = utf8_from_server(server_text, &length);

	put_text(out, "\\\"");
	put_escaped(out, text, length, put_nested_escape);
	put_text(out, "\\\"");
}

static int
put_escape_within_plane(StringInfo out, const uint8 *text, int length)
{
	if (!IS_HIGHBIT_SET(text[0]))
		return put_escape(out, text, length);
	put_char(out, (char) text[0]);
	return 1;
}

/*
 * For a document that Java makes and then puts in a string. That step leaves all characters
 * whole.
 */
void
json_put_inner_utf8(StringInfo out, const char *text, int length)
{
	put_char(out, '"');
	put_escaped(out, text, length, put_escape_within_plane);
	put_char(out, '"');
}

void
json_put_string(StringInfo out, const char *server_text, int length)
{
	const char *text = utf8_from_server(server_text, &length);

	json_put_utf8(out, text, length);
}

void
json_put_cstring(StringInfo out, const char *server_text)
{
	json_put_string(out, server_text, (int) strlen(server_text));
}

char *
json_quote(const char *server_text)
{
	StringInfoData json;
	char *copy;

	initStringInfo(&json);
	json_put_cstring(&json, server_text);
	copy = pnstrdup(json.data, json.len);
	pfree(json.data);
	return copy;
}

void
json_put_base64(StringInfo out, const void *bytes, int size)
{
	int room = pg_b64_enc_len(size);
	int length;

	put_char(out, '"');
	length = base64_encode(bytes, size, put_reserve(out, room));
	out->len += length;
	put_char(out, '"');
}
