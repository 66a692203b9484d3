-- Secrets, and the functions that work on single values. src/catalog/secrets.c has the storage.

CREATE FOREIGN DATA WRAPPER cdc_decoder;
CREATE SERVER cdc_decoder FOREIGN DATA WRAPPER cdc_decoder;
CREATE USER MAPPING FOR PUBLIC SERVER cdc_decoder;

-- A mapping cannot be a member of an extension. This lets it go with its server all the same.
UPDATE pg_depend SET deptype = 'a'
WHERE classid = 'pg_user_mapping'::regclass AND refclassid = 'pg_foreign_server'::regclass
  AND refobjid = (SELECT oid FROM pg_foreign_server WHERE srvname = 'cdc_decoder');

CREATE FUNCTION cdc._set_secret(pipeline text, name text, value text, is_path boolean, rotate boolean)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    hashes_unsalted boolean;
BEGIN
    -- Not the usual message, which would repeat a secret that was given in the wrong place.
    IF NOT EXISTS (SELECT FROM cdc._pipeline p WHERE p.name = pipeline) THEN
        RAISE EXCEPTION 'the first argument is not the name of a pipeline'
            USING ERRCODE = 'undefined_object',
                  HINT = 'The view cdc.pipelines lists the pipelines of this database.';
    END IF;
    PERFORM cdc._take_turn(pipeline), cdc._require('name', name IS NOT NULL),
            cdc._require(CASE WHEN is_path THEN 'path' ELSE 'value' END, value IS NOT NULL),
            cdc._require('rotate', rotate IS NOT NULL);

    hashes_unsalted := NOT cdc._has_secret(pipeline, 'hash_salt')
        AND EXISTS (SELECT FROM cdc._column c WHERE c.pipeline = pipeline AND c.rule = 'hash')
        AND (cdc._find_pipeline(pipeline)).options @> '{"unsalted_hashes": "on"}';
    IF cdc._store_secret(pipeline, name, value, is_path, rotate) THEN
        -- This makes a running worker reload.
        UPDATE cdc._pipeline p SET options = p.options WHERE p.name = pipeline;
        PERFORM cdc._follow_recipe(pipeline, NULL, ARRAY(
            SELECT i FROM unnest(cdc._recipe(pipeline, NULL)) i WHERE i.value IS DISTINCT FROM 'hash'))
        WHERE name ~* 'hash_salt';
    END IF;
    IF hashes_unsalted AND NOT rotate AND cdc._has_secret(pipeline, 'hash_salt') THEN
        RAISE EXCEPTION 'pipeline "%" already hashes without a salt', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = 'A salt changes every hash, also those in message keys.',
                  HINT = 'To set it, pass rotate => true.';
    END IF;
END
$$;

CREATE FUNCTION cdc._keep_password(pipeline text, destination text) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._set_secret($1, 'destination.password', password, false, false)
    FROM cdc._destination_password($2) password WHERE password IS NOT NULL
$$;

CREATE FUNCTION cdc.set_secret(pipeline text, name text, value text, rotate boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._set_secret(pipeline, name, value, false, rotate);
END
$$;
COMMENT ON FUNCTION cdc.set_secret IS 'Stores a secret of a pipeline. It cannot be read back.';

CREATE FUNCTION cdc.set_hash_salt(pipeline text, salt text, rotate boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._require('salt', salt IS NOT NULL);
    PERFORM cdc._set_secret(pipeline, 'hash_salt', salt, false, rotate);
END
$$;
COMMENT ON FUNCTION cdc.set_hash_salt IS 'Stores the salt with which a pipeline hashes columns.';

CREATE FUNCTION cdc.set_encryption_key(pipeline text, key text, rotate boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._require('key', key IS NOT NULL);
    PERFORM cdc._set_secret(pipeline, 'encryption_key', key, false, rotate);
END
$$;
COMMENT ON FUNCTION cdc.set_encryption_key IS
    'Stores the key with which a pipeline encrypts columns: 32 bytes in base64.';

CREATE FUNCTION cdc.set_secret_file(pipeline text, name text, path text, rotate boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT cdc._caller_is_superuser() THEN
        RAISE EXCEPTION 'only a superuser can take a secret from a file'
            USING ERRCODE = 'insufficient_privilege';
    END IF;
    PERFORM cdc._set_secret(pipeline, name, path, true, rotate);
END
$$;
COMMENT ON FUNCTION cdc.set_secret_file IS 'Has a pipeline read a secret from a file on the server.';

CREATE FUNCTION cdc.generate_encryption_key() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_generate_encryption_key';
COMMENT ON FUNCTION cdc.generate_encryption_key IS 'Returns a new random key. It stores nothing.';

CREATE FUNCTION cdc.hash(pipeline text, value anycompatible) RETURNS text
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_hash';
COMMENT ON FUNCTION cdc.hash IS 'Returns what a pipeline sends for this value in a hashed column.';

CREATE FUNCTION cdc.decrypt(pipeline text, value text) RETURNS text
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_decrypt';
COMMENT ON FUNCTION cdc.decrypt IS
    'Returns the text of an encrypted column''s value, under the present key or an earlier one.';

CREATE FUNCTION cdc.decompress(value text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_decompress_text';
COMMENT ON FUNCTION cdc.decompress(text) IS 'Returns the text of a compressed column''s value.';

CREATE FUNCTION cdc.decompress(value bytea) RETURNS bytea
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_decompress_bytes';
COMMENT ON FUNCTION cdc.decompress(bytea) IS 'Returns the bytes in a gzip stream.';

