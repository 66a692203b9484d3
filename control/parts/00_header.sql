\echo Use "CREATE EXTENSION cdc_decoder" to load this file. \quit

-- The schema's owner could replace tables that our workers write as a superuser.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'cdc') THEN
        RAISE EXCEPTION 'schema "cdc" exists and is not owned by a superuser'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Rename that schema, or give it to a superuser.';
    END IF;
END
$$;

