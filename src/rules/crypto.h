/*
 * Hashing and encryption of values, in Artie's formats. Results are in the current memory
 * context.
 */
#ifndef CDC_CRYPTO_H
#define CDC_CRYPTO_H

#include "format/encoder.h"

extern text *crypto_plaintext(Encoder *encoder, Datum value);
extern text *crypto_hash(const bytea *salt, const text *plaintext);
extern text *crypto_encrypt(const bytea *key, const text *plaintext);
extern bytea *crypto_decrypt(const bytea *key, const bytea *sealed);

#endif
