-- Nothing is granted to PUBLIC, even if the schema is opened to it.
\set SHOW_CONTEXT never
CREATE ROLE regress_cdc_nobody;
SET ROLE regress_cdc_nobody;
SELECT * FROM cdc.status;
RESET ROLE;

GRANT USAGE ON SCHEMA cdc TO regress_cdc_nobody;
SELECT count(*) > 0 AS some, bool_or(has_function_privilege('regress_cdc_nobody', oid, 'EXECUTE')) AS granted
FROM pg_proc WHERE pronamespace = 'cdc'::regnamespace;
SELECT count(*) > 0 AS some,
       bool_or(has_table_privilege('regress_cdc_nobody', oid, 'SELECT, INSERT, UPDATE, DELETE')) AS granted
FROM pg_class WHERE relnamespace = 'cdc'::regnamespace;
REVOKE USAGE ON SCHEMA cdc FROM regress_cdc_nobody;
DROP ROLE regress_cdc_nobody;

-- Every public function and view says what it is for.
SELECT proname FROM pg_proc WHERE pronamespace = 'cdc'::regnamespace AND proname !~ '^_'
    AND obj_description(oid, 'pg_proc') IS NULL
UNION ALL
SELECT relname FROM pg_class WHERE relnamespace = 'cdc'::regnamespace AND relname !~ '^_'
    AND obj_description(oid, 'pg_class') IS NULL;
