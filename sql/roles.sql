-- What cdc_admin and the monitoring roles may do, and the record of it.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
DELETE FROM cdc.audit_log;
CREATE ROLE regress_ann IN ROLE cdc_admin;
CREATE ROLE regress_dashboard IN ROLE cdc_monitor;
CREATE ROLE regress_agent IN ROLE pg_monitor;
CREATE SCHEMA own AUTHORIZATION regress_ann;
CREATE TABLE salaries (id int PRIMARY KEY, amount int);
CREATE TABLE partly (id int PRIMARY KEY, hidden int);
CREATE TABLE guarded (id int PRIMARY KEY);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
GRANT SELECT (id) ON partly TO regress_ann;
GRANT SELECT ON guarded TO regress_ann;
SELECT cdc.create_pipeline('payroll', test.destination()), cdc.add_table('payroll', 'salaries'),
       cdc.set_hash_salt('payroll', 'salt');
SELECT test.destination() AS destination \gset

-- An administrator runs a pipeline of what she may read.
SET ROLE regress_ann;
CREATE TABLE own.crates (id int PRIMARY KEY, note text);
INSERT INTO own.crates VALUES (1, 'a'), (2, 'b');
SELECT cdc.create_pipeline('anns', :'destination', '{"schemas": false}'), cdc.set_hash_salt('anns', 'her salt');
SELECT cdc.add_table('anns', 'own.crates', hash => '{note}', options => '{"row_filter": "id > 1"}');
SELECT cdc.add_table('anns', 'own.crates');
SELECT cdc.start('anns');
SELECT cdc.wait('anns');
SELECT key, value::json #>> '{after,note}' = cdc.hash('anns', 'b'::text) FROM cdc.preview('anns', 'own.crates');
SELECT bool_and(ok) FROM cdc.check('anns');
SELECT count(*) > 0 FROM cdc.pipelines, cdc.tables, cdc.columns, cdc.status, cdc.backfills;
SELECT name, value FROM cdc.options WHERE tbl IS NOT NULL ORDER BY name;

-- And of nothing else.
SELECT cdc.add_table('anns', 'salaries');
SELECT cdc.add_table('anns', 'partly');
SELECT cdc.add_table('anns', 'guarded');
ALTER TABLE own.crates ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT cdc.backfill('anns', 'own.crates');
ALTER TABLE own.crates NO FORCE ROW LEVEL SECURITY;
SELECT cdc.add_schema('anns', 'own');
\set VERBOSITY terse
SELECT cdc.set_destination('payroll', 'kafka://localhost:1');
SELECT cdc.create_pipeline('payroll', :'destination', '{"topic_prefix": "hers"}');
SELECT * FROM cdc.preview('payroll', 'salaries');
SELECT cdc.reset_columns('payroll', 'salaries', '{*}');
SELECT cdc.add_table('payroll', 'own.crates', hash => '{note}');
SELECT cdc.hash('payroll', 1);
SELECT cdc.drop_pipeline('payroll');
UPDATE cdc._table SET options = '{}';
SELECT cdc._do_add_table('anns', 'salaries');
DELETE FROM cdc.audit_log;

-- She gets no file of the server's.
SELECT cdc.set_secret_file('anns', 'hash_salt', '/no/such/file');
SELECT cdc.set_option('anns', 'kafka.ssl.ca.location', '/no/such/file');
SELECT cdc.set_option('anns', 'kafka.plugin.library.paths', 'any');
SELECT cdc.set_option('anns', 'kafka.acks', 0);

-- Her code runs as her, or not at all.
CREATE FUNCTION own.who() RETURNS text STABLE LANGUAGE plpgsql AS
    $$BEGIN RAISE NOTICE 'running as %', current_user; RETURN 'x'; END$$;
CREATE TYPE own.choice AS ENUM ('off');
CREATE FUNCTION own.as_text(own.choice) RETURNS text RETURN own.who();
CREATE CAST (own.choice AS text) WITH FUNCTION own.as_text;
CREATE DOMAIN own.checked AS int CHECK (own.who() = 'x');
SELECT cdc.set_option('anns', 'tombstones', 'off'::own.choice);
SELECT cdc.backfill('anns', 'own.crates', 'note = own.who()');
SELECT cdc.backfill('anns', 'own.crates', $$note = table_to_xml('public.salaries', true, true, '')::text$$);
SELECT cdc.set_table_option('anns', 'own.crates', 'row_filter', $$id = ANY ('{1}'::own.checked[]) AND own.who() = ''$$);
SELECT cdc.set_table_option('anns', 'own.crates', 'row_filter', $$cdc._name_problem(id::text) IS NULL$$);
SELECT cdc.set_table_option('anns', 'own.crates', 'row_filter_author', 'postgres');

-- Nor does a superuser lend her rights by running her function.
CREATE FUNCTION own.helpful() RETURNS void SECURITY DEFINER LANGUAGE sql
    AS $$SELECT cdc.add_table('anns', 'public.salaries')$$;
RESET ROLE;
SELECT own.helpful();
SELECT key FROM test.consume('anns.own.crates');

-- Monitors read the status, and nothing else.
SELECT format('SET ROLE %I', role), query
FROM unnest('{regress_dashboard,regress_agent}'::text[]) role, unnest(ARRAY[
    $$SELECT string_agg(state, ',' ORDER BY s.pipeline), bool_and(s::text <> '') FROM cdc.status s$$,
    $$SELECT bool_and(t::text || b::text || cdc.metrics() <> '') FROM cdc.table_status t, cdc.backfills b$$]) query \gexec
SET ROLE regress_dashboard;
SELECT cdc.pause('anns');
SELECT cdc.preview('anns', 'salaries');
SELECT cdc.decrypt('anns', 'AAAA');
SELECT * FROM cdc.options;
SELECT * FROM cdc.audit_log;
SELECT * FROM cdc._backfill_progress;
RESET ROLE;
SELECT proname FROM pg_proc WHERE pronamespace = 'cdc'::regnamespace AND has_function_privilege('cdc_monitor', oid, 'EXECUTE')
ORDER BY proname;

-- Calls that changed something are on record, without their secrets.
SELECT role, session_role = session_user, call, pipeline, tbl, arguments - 'destination', at <= clock_timestamp()
FROM cdc.audit_log WHERE role = 'regress_ann' ORDER BY at;

SELECT cdc.drop_pipeline('anns'), cdc.drop_pipeline('payroll');
SET client_min_messages = warning;
DROP OWNED BY regress_ann CASCADE;
DROP ROLE regress_ann, regress_dashboard, regress_agent;
DROP TABLE salaries, partly, guarded;
