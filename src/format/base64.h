/* Base64, with the processor's vector instructions where it has them. */
#ifndef CDC_BASE64_H
#define CDC_BASE64_H

#include "common/base64.h"

/* Needs room for pg_b64_enc_len(size) characters, and returns their number. */
extern int base64_encode(const void *bytes, int size, char *to);

#endif
