/* A pipeline's secrets. No message from here ever holds one. */
#ifndef CDC_SECRETS_H
#define CDC_SECRETS_H

#include "nodes/pg_list.h"

#define ENCRYPTION_KEY_BYTES 32

typedef enum SecretKind
{
	SECRET_HASH_SALT,
	SECRET_ENCRYPTION_KEY,

	/* These and all after them are the shipper's. */
	SECRET_SASL_PASSWORD,
	SECRET_TLS_KEY,
	SECRET_TLS_KEY_PASSWORD,
	SECRET_PASSWORD,
	SECRET_CLIENT_KEY,
	SECRET_NATS_CREDENTIALS,
	SECRET_S3_KEY_ID,
	SECRET_S3_KEY,
	SECRET_S3_SESSION,
	SECRET_KINDS
} SecretKind;

#define secret_is_credential(kind) ((kind) >= SECRET_SASL_PASSWORD)

extern const char *const secret_names[SECRET_KINDS];

typedef struct Secret
{
	List *values;  /* of bytea: the one in use, then those it replaced. NIL if there is none. */
	char *trouble; /* why a file that should hold it does not */
} Secret;

extern bool secret_exists(const char *name);
extern SecretKind secret_kind(const char *name);
extern Secret secret_load(const char *pipeline, SecretKind kind);
extern bool secret_store(const char *pipeline, SecretKind kind, const char *value, bool is_path,
						 bool rotate);
extern void secrets_drop(const char *pipeline);

#endif
