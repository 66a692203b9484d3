/* A pipeline's secrets. No message from here ever holds one. */
#ifndef CDC_SECRETS_H
#define CDC_SECRETS_H

#include "nodes/pg_list.h"

#define ENCRYPTION_KEY_BYTES 32

typedef enum SecretKind
{
	SECRET_HASH_SALT,
	SECRET_ENCRYPTION_KEY,
	SECRET_KINDS
} SecretKind;

typedef struct Secret
{
	List *values;  /* of bytea: the one in use, then those it replaced. NIL if there is none. */
	char *trouble; /* why a file that should hold it does not */
} Secret;

extern SecretKind secret_kind(const char *name);
extern Secret secret_load(const char *pipeline, SecretKind kind);
extern bool secret_store(const char *pipeline, SecretKind kind, const char *value, bool is_path,
						 bool rotate);
extern void secrets_drop(const char *pipeline);

#endif
