/* Hashing and encryption of values, in Artie's formats. */
#include "postgres.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"
#include "rules/crypto.h"
#include "format/base64.h"

#define NONCE_BYTES 12
#define TAG_BYTES 16
#define NONCES_AT_ONCE 256

/* Before OpenSSL 3.0.3, EVP_MAC_init() without a key does not begin anew. */
#define FIRST_TO_KEEP_HMAC_KEY 0x30000030

/* Looking an algorithm up costs more than using it on a short value, so these last. */
static EVP_MD *sha256;
static EVP_MAC_CTX *hmac;
static EVP_CIPHER_CTX *aes_gcm;
static bytea *hmac_key;
static bytea *aes_key;

static void
require(bool succeeded)
{
	if (!succeeded)
	{
		const char *reason = ERR_reason_error_string(ERR_get_error());

		ERR_clear_error();
		hmac_key = aes_key = NULL;
		elog(ERROR, "OpenSSL failed: %s", reason ? reason : "no reason given");
	}
}

static const unsigned char *
bytes_of(const struct varlena *value)
{
	return (const unsigned char *) VARDATA_ANY(value);
}

/* Setting a key up costs as much again. Returns NULL, which keeps it, if it is the last one. */
static const unsigned char *
unless_unchanged(const bytea *key, bytea **last)
{
	MemoryContext outer;

	if (*last && datumIsEqual(PointerGetDatum(key), PointerGetDatum(*last), false, -1))
		return NULL;
	if (*last)
		pfree(*last);
	*last = NULL;
	outer = MemoryContextSwitchTo(TopMemoryContext);
	*last = DatumGetByteaPCopy(PointerGetDatum(key));
	MemoryContextSwitchTo(outer);
	return bytes_of(key);
}

static text *
base64_text(const void *bytes, int size)
{
	int room = pg_b64_enc_len(size);
	text *result = palloc(VARHDRSZ + room);

	SET_VARSIZE(result, VARHDRSZ + base64_encode(bytes, size, VARDATA(result)));
	return result;
}

/* The bytes that stand for a value: its text in UTF-8, but for booleans and bytea. */
text *
crypto_plaintext(Encoder *encoder, Datum value)
{
	const bytea *bytes;

	if (encoder->type == BOOLOID)
		return cstring_to_text(DatumGetBool(value) ? "true" : "false");
	if (encoder->type != BYTEAOID)
		return encoder_utf8(encoder, value);
	bytes = packed_value(value);
	return base64_text(bytes_of(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}

static void
keyed_digest(const bytea *salt, const text *plaintext, unsigned char *digest)
{
	if (hmac == NULL)
	{
		OSSL_PARAM parameters[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
								   OSSL_PARAM_END};
		EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
		EVP_MAC_CTX *context = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;

		require(context && EVP_MAC_CTX_set_params(context, parameters));
		hmac = context;
	}
	require(EVP_MAC_init(hmac,
						 OpenSSL_version_num() < FIRST_TO_KEEP_HMAC_KEY
							 ? bytes_of(salt)
							 : unless_unchanged(salt, &hmac_key),
						 VARSIZE_ANY_EXHDR(salt), NULL) &&
			EVP_MAC_update(hmac, bytes_of(plaintext), VARSIZE_ANY_EXHDR(plaintext)) &&
			EVP_MAC_final(hmac, digest, NULL, SHA256_DIGEST_LENGTH));
}

/* HMAC-SHA256, or without a salt SHA-256, in hex. */
text *
crypto_hash(const bytea *salt, const text *plaintext)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	text *hex = palloc(VARHDRSZ + 2 * sizeof(digest));

	if (salt)
		keyed_digest(salt, plaintext, digest);
	else
	{
		if (sha256 == NULL)
			sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
		require(sha256 && EVP_Digest(bytes_of(plaintext), VARSIZE_ANY_EXHDR(plaintext), digest,
									 NULL, sha256, NULL));
	}
	SET_VARSIZE(hex, VARHDRSZ + hex_encode((char *) digest, sizeof(digest), VARDATA(hex)));
	return hex;
}

/* The store is filled only after the fork, so no two processes share a nonce. */
static void
take_nonce(unsigned char *nonce)
{
	static unsigned char store[NONCES_AT_ONCE][NONCE_BYTES];
	static int left = 0;

	if (left == 0)
	{
		require(RAND_bytes(&store[0][0], sizeof(store)) == 1);
		left = NONCES_AT_ONCE;
	}
	memcpy(nonce, store[--left], NONCE_BYTES);
}

/* All of AES-256-GCM but the tag. */
static void
run_cipher(const bytea *key, const unsigned char *nonce, bool encrypt, const unsigned char *in,
		   int size, unsigned char *out)
{
	int written;

	if (aes_gcm == NULL)
	{
		EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

		require(context && EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, NULL, NULL, true));
		aes_gcm = context;
	}
	require(
		EVP_CipherInit_ex(aes_gcm, NULL, NULL, unless_unchanged(key, &aes_key), nonce, encrypt) &&
		EVP_CipherUpdate(aes_gcm, out, &written, in, size));
}

/* Base64 of the nonce, the ciphertext and the tag. */
text *
crypto_encrypt(const bytea *key, const text *plaintext)
{
	int size = (int) VARSIZE_ANY_EXHDR(plaintext);
	unsigned char *sealed = palloc(NONCE_BYTES + size + TAG_BYTES);
	unsigned char *tag = sealed + NONCE_BYTES + size;
	int written;

	take_nonce(sealed);
	run_cipher(key, sealed, true, bytes_of(plaintext), size, sealed + NONCE_BYTES);
	require(EVP_CipherFinal_ex(aes_gcm, tag, &written) &&
			EVP_CIPHER_CTX_ctrl(aes_gcm, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
	return base64_text(sealed, NONCE_BYTES + size + TAG_BYTES);
}

/* Takes the bytes, not their base64. Returns NULL unless this key sealed them. */
bytea *
crypto_decrypt(const bytea *key, const bytea *sealed)
{
	int size = (int) VARSIZE_ANY_EXHDR(sealed) - NONCE_BYTES - TAG_BYTES;
	const unsigned char *nonce = bytes_of(sealed);
	unsigned char tag[TAG_BYTES];
	bytea *plaintext;
	int written;

	if (size < 0)
		return NULL;
	plaintext = palloc(VARHDRSZ + size);
	SET_VARSIZE(plaintext, VARHDRSZ + size);
	run_cipher(key, nonce, false, nonce + NONCE_BYTES, size, (unsigned char *) VARDATA(plaintext));
	memcpy(tag, nonce + NONCE_BYTES + size, TAG_BYTES);
	require(EVP_CIPHER_CTX_ctrl(aes_gcm, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag));
	return EVP_CipherFinal_ex(aes_gcm, tag, &written) ? plaintext : NULL;
}
