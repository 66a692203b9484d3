-- No function depends on the caller's search path, and none is for everyone.

DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT p.oid::regprocedure AS function, l.lanname
        FROM pg_depend d JOIN pg_proc p ON p.oid = d.objid JOIN pg_language l ON l.oid = p.prolang
        WHERE d.classid = 'pg_proc'::regclass AND d.refclassid = 'pg_extension'::regclass
          AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cdc_decoder')
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', member.function);
        IF member.lanname <> 'c' THEN
            EXECUTE format('ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp', member.function);
        END IF;
    END LOOP;
END
$$;
