-- A schema's present and future tables, with exceptions. What cannot be captured is held.
\set SHOW_CONTEXT never
\pset format unaligned
\pset null -
CREATE SCHEMA app;
CREATE TABLE app.crates (id int PRIMARY KEY);
CREATE TABLE app.secrets (id int PRIMARY KEY);
CREATE TABLE app."Ticks" (v int);
CREATE VIEW app.seen AS SELECT tbl, state, inserts, problem FROM cdc.table_status ORDER BY tbl::text COLLATE "C";
SELECT cdc.create_pipeline('all', test.destination(), '{"schemas": false, "backfill": false}');
SELECT cdc.start('all');

SELECT cdc.add_schema('all', 'ap');
SELECT cdc.add_schema('all', 'pg_catalog');
SELECT cdc.add_schema('all', 'app', '{secret}');
SELECT cdc.add_schema('all', 'app');
SELECT cdc.add_schema('all', ' App', except_tables => '{app.Secrets, Ticks}');
SELECT cdc.add_schema('all', 'app');
SELECT * FROM cdc.schemas;

INSERT INTO app.crates VALUES (1);
INSERT INTO app.secrets VALUES (1);
CREATE TABLE app.later (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE app.later_1 PARTITION OF app.later DEFAULT;
INSERT INTO app.later VALUES (1);

-- An exception follows its table, and also holds for a new table of that name.
ALTER TABLE app.secrets RENAME TO old_secrets;
CREATE TABLE app.secrets (id int PRIMARY KEY);
INSERT INTO app.secrets VALUES (1);
INSERT INTO app.old_secrets VALUES (2);

CREATE TABLE app.keyless (v int);
CREATE TABLE app."bin a" (id int PRIMARY KEY);
CREATE TABLE app."bin#a" (id int PRIMARY KEY);
INSERT INTO app.keyless VALUES (1);
INSERT INTO app."bin#a" VALUES (2);
INSERT INTO app."bin a" VALUES (1);
INSERT INTO app.crates VALUES (2);
SELECT cdc.wait('all');
SELECT * FROM app.seen;
SELECT state, events FROM cdc.status;
SELECT key, value #>> '{source,table}' AS source FROM test.consume('all.app.bin_a');

-- Once mended it is captured, but what was held back is still missing. So are a partition's deletes.
ALTER TABLE app.keyless ADD PRIMARY KEY (v);
INSERT INTO app.keyless VALUES (2);
TRUNCATE app.later_1;
SELECT cdc.remove_table('all', 'app."bin#a"'), cdc.remove_table('all', 'app."bin#a"');
SELECT cdc.wait('all');
SELECT * FROM app.seen;
SELECT cdc.add_table('all', 'app.keyless'), cdc.backfill('all', 'app.keyless');
SELECT cdc.wait('all');
SELECT state FROM app.seen WHERE tbl = 'app.keyless'::regclass;

-- An option of its own adds a table by name, and it loses nothing by that.
SELECT cdc.pause('all');
INSERT INTO app.crates VALUES (3);
SELECT cdc.set_table_option('all', 'app.crates', 'format', 'flat');
SELECT cdc.resume('all');
SELECT cdc.wait('all');
SELECT key, value FROM test.consume('all.app.crates') OFFSET 2;
SELECT topic, from_schema FROM cdc.tables ORDER BY topic COLLATE "C";
SELECT topic, key FROM cdc.preview('all', 'app."bin a"');

-- A schema that is renamed is no longer the one that was named.
ALTER SCHEMA app RENAME TO other;
SELECT state, problem, fix FROM cdc.table_status WHERE tbl IS NULL;
ALTER SCHEMA other RENAME TO app;

SELECT cdc.remove_schema('all', 'app');
SELECT cdc.remove_schema('all', 'app');
SELECT tbl FROM app.seen;

-- Among tables that were added by name, a collision stops the pipeline.
SELECT cdc.add_table('all', 'app."bin a"');
ALTER TABLE app.keyless RENAME TO bin_a;
INSERT INTO app."bin a" VALUES (3);
SELECT cdc.wait('all');
SELECT * FROM app.seen WHERE state = 'UNFIT';

SELECT cdc.drop_pipeline('all');
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
