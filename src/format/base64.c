/*
 * Base64, with the processor's vector instructions where it has them. The server's own encoder
 * takes longer than AES does on the same bytes.
 */
#include "postgres.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "compat.h"
#include "format/base64.h"

#ifdef __x86_64__

typedef uint32 Words __attribute__((vector_size(32)));
typedef int8 Digits __attribute__((vector_size(32)));

/* Each half of a vector takes 12 bytes, and is loaded with 16. */
#define HALF_BYTES 12
#define LOADED_BYTES (HALF_BYTES + 16)

/* Returns how many bytes it has done, a multiple of three. */
__attribute__((target("avx2"))) static int
encode_vectors(const char *from, int size, char *to)
{
	const __m256i big_endian_triples = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(2, 1, 0, -1, 5, 4, 3, -1, 8, 7, 6, -1, 11, 10, 9, -1));
	int done = 0;

	for (; size - done >= LOADED_BYTES; done += 2 * HALF_BYTES, to += sizeof(Digits))
	{
		Words bits = (Words) _mm256_shuffle_epi8(
			_mm256_loadu2_m128i((const __m128i *) (from + done + HALF_BYTES),
								(const __m128i *) (from + done)),
			big_endian_triples);
		Digits digits = (Digits) (bits >> 18 | (bits >> 4 & 0x3F00) | (bits << 10 & 0x3F0000) |
								  (bits << 24 & 0x3F000000));

		/* Each range of the alphabet shifts those after it. A true comparison has all bits set. */
		digits += 'A' + ((digits >= 26) & ('a' - 'Z' - 1)) + ((digits >= 52) & ('0' - 'z' - 1)) +
				  ((digits >= 62) & ('+' - '9' - 1)) + ((digits >= 63) & ('/' - '+' - 1));
		memcpy(to, &digits, sizeof(digits));
	}
	return done;
}

#endif

int
base64_encode(const void *bytes, int size, char *to)
{
	int done = 0;

#ifdef __x86_64__
	if (size >= LOADED_BYTES && __builtin_cpu_supports("avx2"))
		done = encode_vectors(bytes, size, to);
#endif
	to += (ptrdiff_t) (done / 3) * 4;
	return done / 3 * 4 +
		   compat_base64((const char *) bytes + done, size - done, to, pg_b64_enc_len(size - done));
}
