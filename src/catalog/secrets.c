/*
 * A pipeline's secrets.
 *
 * They are options of a user mapping, on a foreign server that belongs to the extension. As catalog
 * rows they are transactional and reach standbys, yet no slot decodes them and pg_dump leaves them
 * out. An option is named PIPELINE/SECRET and has entries, newest first, with commas between. An
 * entry is a value in hex, or for a file "@", a digest of its first line, and its path in hex.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "common/base64.h"
#include "foreign/foreign.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "catalog/options.h"
#include "catalog/secrets.h"
#include "catalog/store.h"
#include "compat.h"
#include "catalog/utf8.h"

#define FILE_MARK '@'
#define DIGEST_DIGITS 64
#define MAX_SECRET_BYTES 65536

const char *const secret_names[] = {
	[SECRET_HASH_SALT] = "hash_salt",
	[SECRET_ENCRYPTION_KEY] = "encryption_key",
	[SECRET_SASL_PASSWORD] = "kafka.sasl.password",
	[SECRET_TLS_KEY] = "kafka.ssl.key.pem",
	[SECRET_TLS_KEY_PASSWORD] = "kafka.ssl.key.password",
	[SECRET_PASSWORD] = "destination.password",
	[SECRET_CLIENT_KEY] = "destination.key.pem",
	[SECRET_NATS_CREDENTIALS] = "nats.credentials",
	[SECRET_S3_KEY_ID] = "s3.access_key_id",
	[SECRET_S3_KEY] = "s3.secret_access_key",
	[SECRET_S3_SESSION] = "s3.session_token",
};

static SecretKind
find_kind(const char *name)
{
	SecretKind kind = 0;

	while (kind < SECRET_KINDS && pg_strcasecmp(secret_names[kind], trim_spaces(name)) != 0)
		kind++;
	return kind;
}

bool
secret_exists(const char *name)
{
	return find_kind(name) < SECRET_KINDS;
}

SecretKind
secret_kind(const char *name)
{
	StringInfo known = makeStringInfo();

	if (secret_exists(name))
		return find_kind(name);

	/* The name is not repeated, since it may be a value in the wrong place. */
	for (int kind = 0; kind < SECRET_KINDS; kind++)
		appendStringInfo(known, "%s%s", kind > 0 ? ", " : "", secret_names[kind]);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("unrecognized name of a secret"),
			errhint("The secrets are: %s.", known->data));
}

static char *
hex_of(const bytea *bytes)
{
	char *hex = palloc(2 * VARSIZE_ANY_EXHDR(bytes) + 1);

	hex[hex_encode(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes), hex)] = '\0';
	return hex;
}

static bytea *
from_hex(const char *hex)
{
	bytea *bytes = palloc(VARHDRSZ + strlen(hex) / 2);

	SET_VARSIZE(bytes, VARHDRSZ + hex_decode(hex, strlen(hex), VARDATA(bytes)));
	return bytes;
}

static char *
digest_of(const bytea *bytes)
{
	return hex_of(DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, PointerGetDatum(bytes))));
}

/* Returns NULL if the text is not a secret of this kind. Most are their bytes, spaces and all. */
static bytea *
parse_value(SecretKind kind, const char *typed)
{
	char *base64;
	bytea *key;
	int room;

	if (kind != SECRET_ENCRYPTION_KEY)
		return *typed && strlen(typed) <= MAX_SECRET_BYTES ? cstring_to_text(typed) : NULL;

	base64 = trim_spaces(typed);
	room = pg_b64_dec_len((int) strlen(base64));
	key = palloc(VARHDRSZ + room);
	SET_VARSIZE(key, VARHDRSZ + ENCRYPTION_KEY_BYTES);
	return pg_b64_decode(base64, (int) strlen(base64), (void *) VARDATA(key), room) ==
				   ENCRYPTION_KEY_BYTES
			   ? key
			   : NULL;
}

static const char *
describe_value(SecretKind kind)
{
	return kind == SECRET_HASH_SALT ? "A salt has 1 to 65536 bytes."
		   : secret_is_credential(kind)
			   ? "It must have 1 to 65536 bytes."
			   : "A key is 32 bytes in base64, as cdc.generate_encryption_key() gives one.";
}

/* A file has one value on each line, unless it is PEM. Only encryption keys can be several. */
static Secret
read_file(SecretKind kind, const char *path)
{
	FILE *file = AllocateFile(path, "r");
	char *contents = palloc0(MAX_SECRET_BYTES + 2);
	Secret secret = {NIL, NULL};
	const char *ends =
		kind == SECRET_TLS_KEY || kind == SECRET_CLIENT_KEY || kind == SECRET_NATS_CREDENTIALS
			? ""
			: "\r\n";
	char *rest;

	if (file == NULL || (fread(contents, 1, MAX_SECRET_BYTES + 1, file) == 0 && ferror(file)))
		secret.trouble = psprintf("Could not read file \"%s\": %m.", path);
	if (file)
		FreeFile(file);

	for (char *line = strtok_r(contents, ends, &rest); line && !secret.trouble;
		 line = strtok_r(NULL, ends, &rest))
		secret.values = lappend(secret.values, parse_value(kind, line));
	if (!secret.trouble && (secret.values == NIL || list_member_ptr(secret.values, NULL) ||
							(kind != SECRET_ENCRYPTION_KEY && list_length(secret.values) > 1)))
		secret =
			(Secret){NIL, psprintf("File \"%s\" does not hold one valid value on each line. %s",
								   path, describe_value(kind))};
	return secret;
}

static UserMapping *
find_mapping(void)
{
	return GetUserMapping(InvalidOid, get_foreign_server_oid(EXTENSION_NAME, false));
}

static char *
option_name(const char *pipeline, SecretKind kind)
{
	return psprintf("%s/%s", pipeline, secret_names[kind]);
}

static List *
stored_entries(const char *pipeline, SecretKind kind)
{
	List *options = find_mapping()->options;
	List *entries = NIL;
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(((DefElem *) lfirst(cell))->defname, option_name(pipeline, kind)) == 0)
			SplitGUCList(pstrdup(defGetString(lfirst(cell))), ',', &entries);
	return entries;
}

static Secret
read_entry(SecretKind kind, const char *entry, bool in_use)
{
	char *path;
	Secret secret;

	if (*entry != FILE_MARK)
		return (Secret){list_make1(from_hex(entry)), NULL};

	path = text_to_cstring(from_hex(entry + 1 + DIGEST_DIGITS));
	secret = read_file(kind, path);
	if (in_use && secret.values && !secret_is_credential(kind) &&
		strncmp(digest_of(linitial(secret.values)), entry + 1, DIGEST_DIGITS) != 0)
		secret = (Secret){
			NIL,
			psprintf(
				"File \"%s\" now holds another value. To use that, call cdc.set_secret_file() with rotate => true.",
				path)};
	return secret;
}

/* Needs a transaction, and no historic snapshot. */
Secret
secret_load(const char *pipeline, SecretKind kind)
{
	List *entries = stored_entries(pipeline, kind);
	Secret secret = entries ? read_entry(kind, linitial(entries), true) : (Secret){NIL, NULL};

	for (int i = 1; i < list_length(entries) && secret.values; i++)
		secret.values =
			list_concat(secret.values, read_entry(kind, list_nth(entries, i), false).values);
	return secret;
}

/* All pipelines share the one catalog row. Waiting for the lock brings its latest version. */
static void
lock_mapping(void)
{
	LockDatabaseObject(ForeignServerRelationId, get_foreign_server_oid(EXTENSION_NAME, false), 0,
					   ShareUpdateExclusiveLock);
}

/* Without SQL, so that no statement's text holds the value. */
static void
alter_mapping(char *name, char *value, DefElemAction action)
{
	AlterUserMappingStmt *statement = makeNode(AlterUserMappingStmt);

	PreventCommandIfReadOnly("a change of a secret");
	statement->user = makeNode(RoleSpec);
	statement->user->roletype = ROLESPEC_PUBLIC;
	statement->servername = EXTENSION_NAME;
	statement->options = list_make1(
		makeDefElemExtended(NULL, name, value ? (Node *) makeString(value) : NULL, action, -1));
	AlterUserMapping(statement);
	CommandCounterIncrement();
}

/* Returns the entry for what a user gave, and sets the digest of its value. */
static char *
make_entry(SecretKind kind, const char *given, bool is_path, char **digest)
{
	Secret secret = {NIL, NULL};
	bytea *value;

	if (is_path && !is_absolute_path(given))
		secret.trouble = "The file's path must be absolute.";
	else if (is_path)
		secret = read_file(kind, given);
	value = is_path ? (secret.values ? linitial(secret.values) : NULL)
					: parse_value(kind, utf8_copy(given));
	if (value == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid %s", secret_names[kind]),
				errdetail("%s", secret.trouble ? secret.trouble : describe_value(kind)));

	*digest = digest_of(value);
	return is_path ? psprintf("%c%s%s", FILE_MARK, *digest, hex_of(cstring_to_text(given)))
				   : hex_of(value);
}

/* Returns false if it was stored just so already. */
bool
secret_store(const char *pipeline, SecretKind kind, const char *value, bool is_path, bool rotate)
{
	char *digest;
	char *entry = make_entry(kind, value, is_path, &digest);
	List *entries;
	const char *current;
	StringInfoData text;
	ListCell *cell;

	lock_mapping();
	entries = stored_entries(pipeline, kind);
	current = entries ? linitial(entries) : NULL;
	if (entries && strcmp(current, entry) == 0)
		return false;
	if (entries && !rotate && !secret_is_credential(kind) &&
		strncmp(*current == FILE_MARK ? current + 1 : digest_of(from_hex(current)), digest,
				DIGEST_DIGITS) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pipeline \"%s\" already has another %s", pipeline, secret_names[kind]),
				errdetail("%s", kind == SECRET_HASH_SALT
									? "A new salt changes every hash, also those in message keys."
									: "Consumers need the new key before it is used."),
				errhint("To replace it, pass rotate => true."));

	/* An old key still decrypts. An old salt is of no use. */
	initStringInfo(&text);
	appendStringInfoString(&text, entry);
	foreach (cell, entries)
		if (kind == SECRET_ENCRYPTION_KEY && strcmp(lfirst(cell), entry) != 0)
			appendStringInfo(&text, ",%s", (char *) lfirst(cell));
	alter_mapping(option_name(pipeline, kind), text.data, current ? DEFELEM_SET : DEFELEM_ADD);
	return true;
}

void
secrets_drop(const char *pipeline)
{
	lock_mapping();
	for (int kind = 0; kind < SECRET_KINDS; kind++)
		if (stored_entries(pipeline, kind))
			alter_mapping(option_name(pipeline, kind), NULL, DEFELEM_DROP);
}
