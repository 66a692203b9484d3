/* The C behind the calls that set secrets, and that hash, decrypt and decompress single values. */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "api/result.h"
#include "compat.h"
#include "format/gzip.h"
#include "format/settings.h"
#include "rules/column_rules.h"
#include "rules/crypto.h"
#include "api/caller.h"

SQL_FUNCTION(cdc_store_secret);
SQL_FUNCTION(cdc_drop_secrets);
SQL_FUNCTION(cdc_require_secrets);
SQL_FUNCTION(cdc_has_secret);
SQL_FUNCTION(cdc_generate_encryption_key);
SQL_FUNCTION(cdc_hash);
SQL_FUNCTION(cdc_decrypt);
SQL_FUNCTION(cdc_decompress_bytes);
SQL_FUNCTION(cdc_decompress_text);

/* (pipeline, name, value, whether that is a path, rotate) returns whether anything changed */
Datum
cdc_store_secret(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(secret_store(GETARG_CSTRING_OF_TEXT(0), secret_kind(GETARG_CSTRING_OF_TEXT(1)),
								GETARG_CSTRING_OF_TEXT(2), PG_GETARG_BOOL(3), PG_GETARG_BOOL(4)));
}

Datum
cdc_drop_secrets(PG_FUNCTION_ARGS)
{
	secrets_drop(GETARG_CSTRING_OF_TEXT(0));
	PG_RETURN_VOID();
}

Datum
cdc_require_secrets(PG_FUNCTION_ARGS)
{
	secrets_require_all(pipeline_load(GETARG_CSTRING_OF_TEXT(0), NIL));
	PG_RETURN_VOID();
}

/* (pipeline, name) */
Datum
cdc_has_secret(PG_FUNCTION_ARGS)
{
	Secret secret = secret_load(GETARG_CSTRING_OF_TEXT(0), secret_kind(GETARG_CSTRING_OF_TEXT(1)));

	PG_RETURN_BOOL(secret.values != NIL || secret.trouble != NULL);
}

Datum
cdc_generate_encryption_key(PG_FUNCTION_ARGS)
{
	bytea *key = palloc(VARHDRSZ + ENCRYPTION_KEY_BYTES);

	SET_VARSIZE(key, VARHDRSZ + ENCRYPTION_KEY_BYTES);
	if (!pg_strong_random(VARDATA(key), ENCRYPTION_KEY_BYTES))
		elog(ERROR, "could not generate a key");
	return DirectFunctionCall2(binary_encode, PointerGetDatum(key), CStringGetTextDatum("base64"));
}

/* What a query's calls share. */
typedef struct CallState
{
	Pipeline *pipeline;
	Encoder *encoder;
} CallState;

/* The first argument is the pipeline, and the second a value. */
static CallState *
call_state(FunctionCallInfo fcinfo, RuleKind rule)
{
	CallState *state = fcinfo->flinfo->fn_extra;
	char *name = GETARG_CSTRING_OF_TEXT(0);
	MemoryContext outer;

	if (state && strcmp(state->pipeline->name, name) == 0)
		return state;

	caller_require_pipeline(fcinfo);
	outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	state = palloc(sizeof(CallState));
	state->pipeline = pipeline_load_part(name, NIL);
	state->encoder =
		encoder_create(get_fn_expr_argtype(fcinfo->flinfo, 1), -1, state->pipeline->options, false);
	MemoryContextSwitchTo(outer);

	secrets_require(state->pipeline, rule);
	fcinfo->flinfo->fn_extra = state;
	return state;
}

Datum
cdc_hash(PG_FUNCTION_ARGS)
{
	CallState *state = call_state(fcinfo, RULE_HASH);
	List *salts = state->pipeline->secrets[SECRET_HASH_SALT].values;
	text *plaintext = crypto_plaintext(state->encoder, PG_GETARG_DATUM(1));

	settings_release();
	PG_RETURN_TEXT_P(crypto_hash(salts ? linitial(salts) : NULL, plaintext));
}

static bool
is_placeholder(const text *value)
{
	return VARSIZE_ANY_EXHDR(value) == strlen(UNAVAILABLE_TEXT) &&
		   memcmp(VARDATA_ANY(value), UNAVAILABLE_TEXT, strlen(UNAVAILABLE_TEXT)) == 0;
}

static bytea *
from_base64(const text *value)
{
	return DatumGetByteaPP(
		DirectFunctionCall2(binary_decode, PointerGetDatum(value), CStringGetTextDatum("base64")));
}

static Datum
text_from_utf8(const bytea *bytes)
{
	return DirectFunctionCall2(pg_convert_from, PointerGetDatum(bytes),
							   DirectFunctionCall1(namein, CStringGetDatum("UTF8")));
}

Datum
cdc_decrypt(PG_FUNCTION_ARGS)
{
	const Pipeline *pipeline = call_state(fcinfo, RULE_ENCRYPT)->pipeline;
	text *value = PG_GETARG_TEXT_PP(1);
	bytea *sealed;
	ListCell *cell;

	if (is_placeholder(value))
		PG_RETURN_TEXT_P(value);
	sealed = from_base64(value);
	foreach (cell, pipeline->secrets[SECRET_ENCRYPTION_KEY].values)
	{
		bytea *plaintext = crypto_decrypt(lfirst(cell), sealed);

		if (plaintext)
			return text_from_utf8(plaintext);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("no key of pipeline \"%s\" decrypts this value", pipeline->name));
}

Datum
cdc_decompress_bytes(PG_FUNCTION_ARGS)
{
	bytea *value = PG_GETARG_BYTEA_PP(0);

	PG_RETURN_BYTEA_P(is_placeholder(value) ? value : gzip_decompress(value));
}

Datum
cdc_decompress_text(PG_FUNCTION_ARGS)
{
	text *value = PG_GETARG_TEXT_PP(0);

	return is_placeholder(value) ? PointerGetDatum(value)
								 : text_from_utf8(gzip_decompress(from_base64(value)));
}
