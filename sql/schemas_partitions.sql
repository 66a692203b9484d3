-- Partitions and collisions among the tables that a schema brings.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');
CREATE SCHEMA app;
CREATE TABLE app.events (id int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE app.events_1 PARTITION OF app.events (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10);
CREATE TABLE app.events_2 PARTITION OF app.events (PRIMARY KEY (id)) FOR VALUES FROM (10) TO (20);
ALTER TABLE app.events_1 REPLICA IDENTITY FULL;
ALTER TABLE app.events_2 REPLICA IDENTITY FULL;

-- The partitions have the identity that counts. One that is excepted stays so, call after call.
SELECT cdc.add_schema('p', 'app', '{events_2}');
SELECT cdc.add_schema('p', 'app', '{events_2}');
SELECT cdc.add_table('p', 'app.events');
INSERT INTO app.events VALUES (1), (11);
DELETE FROM app.events;
SELECT topic, op, before, after FROM test.sent();

-- A table that was found has its topic as much as one that was added.
CREATE TABLE app.bin_a (id int PRIMARY KEY);
CREATE TABLE app."bin a" (id int PRIMARY KEY);
CREATE TABLE app.boxes (id int PRIMARY KEY);
SELECT tbl, state, problem FROM cdc.table_status WHERE state <> 'OK';
SELECT cdc.add_table('p', 'app.boxes', alias => 'bin_a');
SELECT cdc.add_table('p', 'app.boxes', alias => 'events_1');
SELECT cdc.set_table_option('p', 'app.events', 'topic_per_partition', true);

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
