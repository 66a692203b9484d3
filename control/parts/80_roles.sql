-- What a caller may do, and the record of what was done. src/api/caller.c calls both.

-- So that the pipeline cannot gain a table between the check and the call. cdc.start() must make its
-- slot first, and decides nothing about where rows go.
CREATE FUNCTION cdc._await_turn(call text, pipeline text, tbl regclass, arguments text[]) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._take_turn($2)
    WHERE $1 NOT IN ('start', 'wait', 'check', 'metrics', 'preview', 'hash', 'decrypt', 'maintain')
$$;

-- Whoever controls a pipeline can have all its rows sent to them, with no row security.
CREATE FUNCTION cdc._authorize(call text, pipeline text, tbl regclass, arguments text[]) RETURNS void
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
DECLARE
    caller pg_roles;
    denied regclass;
BEGIN
    IF call IN ('wait', 'check', 'metrics') THEN
        RETURN;
    END IF;
    SELECT * INTO caller FROM pg_roles r WHERE r.oid = cdc._caller();

    IF (call = 'add_schema' OR EXISTS (SELECT FROM cdc._schema s WHERE s.pipeline = pipeline))
       AND NOT (caller.rolbypassrls AND pg_has_role(caller.oid, 'pg_read_all_data', 'USAGE')) THEN
        RAISE EXCEPTION 'permission denied for a pipeline that covers a schema'
            USING ERRCODE = 'insufficient_privilege',
                  DETAIL = 'Its future tables can be anyone''s, so it takes BYPASSRLS and the privileges of pg_read_all_data.';
    END IF;

    SELECT c.oid INTO denied FROM pg_class c
    WHERE c.oid IN (SELECT tbl UNION ALL SELECT t.tbl FROM cdc._table t WHERE t.pipeline = pipeline)
      AND NOT (has_table_privilege(caller.oid, c.oid, 'SELECT')
               AND has_schema_privilege(caller.oid, c.relnamespace, 'USAGE')
               AND (NOT c.relrowsecurity OR caller.rolbypassrls
                    OR (NOT c.relforcerowsecurity AND pg_has_role(caller.oid, c.relowner, 'USAGE'))))
    ORDER BY c.oid LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'permission denied for table %', denied
            USING ERRCODE = 'insufficient_privilege',
                  DETAIL = format('Role %I must be able to read all its rows and columns%s.', caller.rolname,
                                  CASE WHEN denied IS DISTINCT FROM tbl THEN ', since the pipeline captures it' END);
    END IF;
END
$$;

CREATE TABLE cdc._audit (
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    role name NOT NULL,
    session_role name NOT NULL,
    call text NOT NULL,
    pipeline text NOT NULL,
    tbl text,
    arguments jsonb NOT NULL
);
SELECT pg_extension_config_dump('cdc._audit', '');

CREATE VIEW cdc.audit_log AS SELECT * FROM cdc._audit;
COMMENT ON VIEW cdc.audit_log IS 'Who changed what, and when. It holds no secrets.';

CREATE FUNCTION cdc._audit(call text, pipeline text, tbl regclass, arguments text[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO cdc._audit (role, session_role, call, pipeline, tbl, arguments)
        VALUES (pg_get_userbyid(cdc._caller()), session_user, $1, $2, $3, jsonb_strip_nulls(jsonb_object($4)))
$$;
