-- A pipeline takes over the position of another consumer's slot.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE TABLE crates (id int PRIMARY KEY);
INSERT INTO crates VALUES (1);
SELECT slot_name FROM pg_create_logical_replication_slot('regress_old', 'pgoutput');
INSERT INTO crates VALUES (2);

SELECT cdc.create_pipeline('cutover', test.destination(), '{"schemas": false}');
SELECT cdc.add_table('cutover', 'crates');
SELECT cdc.start('cutover', from_slot => 'regress_missing');
SELECT cdc.start('cutover', from_slot => ' Regress_Old');
SELECT cdc.start('cutover', from_slot => 'regress_old');
SELECT cdc.start('cutover', from_slot => 'regress_other');
INSERT INTO crates VALUES (3);
SELECT cdc.wait('cutover');
SELECT pg_drop_replication_slot('regress_old');
SELECT key FROM test.consume('cutover.public.crates');
SELECT options FROM cdc.pipelines;

SELECT cdc.drop_pipeline('cutover');
DROP TABLE crates;
