-- No function depends on the caller's search path, and none is for everyone.

DO $$
DECLARE
    name text;
BEGIN
    -- Roles belong to the cluster, so another database may have brought them.
    FOREACH name IN ARRAY '{cdc_admin,cdc_monitor}'::text[] LOOP
        IF to_regrole(name) IS NULL THEN
            EXECUTE format('CREATE ROLE %I', name);
        END IF;
    END LOOP;
END
$$;

CREATE VIEW cdc._function AS
    SELECT p.oid::regprocedure AS function, p.proname AS name, p.proname !~ '^_' AS is_public,
           l.lanname = 'c' AS is_c
    FROM pg_depend d JOIN pg_proc p ON p.oid = d.objid JOIN pg_language l ON l.oid = p.prolang
    WHERE d.classid = 'pg_proc'::regclass AND d.refclassid = 'pg_extension'::regclass
      AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cdc_decoder');

DO $$
DECLARE
    member record;
    monitors constant text := 'cdc_admin, cdc_monitor, pg_monitor';
    monitored constant text[] := '{status,table_status,backfills,maintenance_runs,metrics}';
BEGIN
    -- Each call gets a front in C, which runs it as its owner; see src/api/caller.c.
    FOR member IN SELECT * FROM cdc._function WHERE is_public AND NOT is_c LOOP
        EXECUTE format('ALTER FUNCTION %s RENAME TO %I', member.function, '_do_' || member.name);
        EXECUTE format('CREATE FUNCTION cdc.%I(%s) RETURNS %s LANGUAGE c AS %L, %L', member.name,
                       pg_get_function_arguments(member.function), pg_get_function_result(member.function),
                       'MODULE_PATHNAME', 'cdc_call');
        EXECUTE format('COMMENT ON FUNCTION cdc.%I IS %L', member.name, obj_description(member.function, 'pg_proc'));
    END LOOP;

    FOR member IN SELECT * FROM cdc._function LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', member.function);
        IF NOT member.is_c THEN
            EXECUTE format('ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp', member.function);
        ELSIF member.is_public THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', member.function,
                           CASE WHEN member.name = ANY (monitored) THEN monitors ELSE 'cdc_admin' END);
        END IF;
    END LOOP;

    -- A view's functions are called with its reader's privileges. They only describe.
    FOR member IN
        WITH RECURSIVE used (class, object, readers) AS (
            SELECT 'pg_class'::regclass::oid, c.oid, CASE WHEN c.relname = ANY (monitored) THEN monitors ELSE 'cdc_admin' END
            FROM pg_class c WHERE c.relnamespace = 'cdc'::regnamespace AND c.relkind = 'v' AND c.relname !~ '^_'
            UNION
            SELECT d.refclassid, d.refobjid, used.readers
            FROM used JOIN pg_rewrite r ON used.class = 'pg_class'::regclass AND r.ev_class = used.object
            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid)
        SELECT used.readers, f.function, f.is_c, c.oid::regclass AS view FROM used
        LEFT JOIN cdc._function f ON used.class = 'pg_proc'::regclass AND f.function = used.object
        LEFT JOIN pg_class c ON used.class = 'pg_class'::regclass AND c.oid = used.object
             AND c.relnamespace = 'cdc'::regnamespace AND c.relname !~ '^_'
    LOOP
        IF member.view IS NOT NULL THEN
            EXECUTE format('GRANT SELECT ON %s TO %s', member.view, member.readers);
        ELSIF member.function IS NOT NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', member.function, member.readers);
            EXECUTE format('ALTER FUNCTION %s SECURITY %s', member.function,
                           CASE WHEN member.is_c THEN 'INVOKER' ELSE 'DEFINER' END);
        END IF;
    END LOOP;
    EXECUTE format('GRANT USAGE ON SCHEMA cdc TO %s', monitors);
END
$$;

DROP VIEW cdc._function;
