-- Adding and removing tables.
\set SHOW_CONTEXT never
SELECT cdc.create_pipeline('p', 'kafka://localhost');
CREATE TABLE crates (id int PRIMARY KEY);
CREATE TABLE "Größe 😀" (a int, b int, PRIMARY KEY (b, a));
CREATE TABLE "bin a" (id int PRIMARY KEY);
SELECT cdc.add_table('p', t) FROM unnest('{crates,crates,"\"Größe 😀\"","\"bin a\""}'::regclass[]) t;
SELECT topic, state, key_columns FROM cdc.tables JOIN cdc.table_status USING (pipeline, tbl)
ORDER BY topic;

-- Two tables never share a topic. To Kafka, a dot and an underscore are alike.
CREATE TABLE "bin#a" (id int PRIMARY KEY);
CREATE TABLE "bin.a" (id int PRIMARY KEY);
SELECT cdc.add_table('p', '"bin#a"');
SELECT cdc.add_table('p', '"bin.a"');

-- What has no changes in the WAL is refused.
CREATE VIEW crate_view AS SELECT * FROM crates;
CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
SELECT cdc.add_table('p', 'crate_view');
SELECT cdc.add_table('p', 'fleeting');
SELECT cdc.add_table('p', 'pg_class');
SELECT cdc.add_table('p', 'cdc._pipeline');
SELECT cdc.add_table('p', 'missing');
SELECT cdc.add_table('p', 4000000000);
SELECT cdc.add_table('p', NULL);
SELECT cdc.add_table('q', 'crates');

-- So is a table whose updates and deletes cannot be identified, with the fix that suits it.
CREATE TABLE ticks (v int NOT NULL, w int NOT NULL);
SELECT cdc.add_table('p', 'ticks');
CREATE UNIQUE INDEX ticks_v ON ticks (v);
SELECT cdc.add_table('p', 'ticks');
ALTER TABLE ticks ADD PRIMARY KEY (w), REPLICA IDENTITY USING INDEX ticks_v;
SELECT cdc.add_table('p', 'ticks');

-- Unless it is declared insert-only, which cannot then be taken back.
SELECT cdc.add_table('p', 'ticks', options => '{"skip": "update,delete"}');
SELECT cdc.set_table_option('p', 'ticks', 'skip', 'delete');
SELECT cdc.set_option('p', 'skip', 'update,delete'), cdc.set_table_option('p', 'ticks', 'skip', NULL);
SELECT cdc.set_option('p', 'skip', NULL);
SELECT cdc.remove_table('p', 'ticks'), cdc.set_option('p', 'skip', NULL);
SELECT cdc.remove_table('p', 'ticks');

-- A partitioned table covers its partitions, also one that had been added by itself.
CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE events_2 (id int PRIMARY KEY);
SELECT cdc.add_table('p', 'events'), cdc.add_table('p', 'events_2');
SELECT cdc.add_table('p', 'events_1');
SELECT cdc.remove_table('p', 'events_1');
ALTER TABLE events ATTACH PARTITION events_2 DEFAULT;
SELECT state, problem FROM cdc.table_status WHERE state <> 'OK';
SELECT cdc.remove_table('p', 'events_2'), cdc.remove_table('p', 'events');
DROP TABLE events;

-- The status shows a table that loses its key, or is replaced by another of the same name.
ALTER TABLE "bin a" DROP CONSTRAINT "bin a_pkey";
DROP TABLE crates CASCADE;
CREATE TABLE crates (id int PRIMARY KEY);
SELECT state, problem FROM cdc.table_status WHERE state <> 'OK' ORDER BY state;
SELECT fix FROM cdc.table_status WHERE state = 'DROPPED' \gset
:fix
SELECT count(*) FROM cdc.tables;

SELECT cdc.drop_pipeline('p');
DROP TABLE crates, "Größe 😀", "bin a", "bin#a", "bin.a", fleeting, ticks;
