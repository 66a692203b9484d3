-- The plugin on its own, with a pipeline's tables and options.
\set SHOW_CONTEXT never
\pset format unaligned
SELECT test.open_lasting_slot();
CREATE TABLE crates (id int PRIMARY KEY);
CREATE TABLE other (id int PRIMARY KEY);

-- Configuration is today's: it covers changes that were made before it.
INSERT INTO crates VALUES (1);
INSERT INTO other VALUES (1);
SELECT cdc.create_pipeline('shop', 'kafka://localhost', '{"schemas": false}');
SELECT cdc.add_table('shop', 'crates', options => '{"skip": "update"}');
UPDATE crates SET id = id;
INSERT INTO crates VALUES (2);
SELECT m ->> 'topic' AS topic, m -> 'key' AS key FROM test.decode('pipeline', 'shop', 'output', 'record') m;

-- The plugin's options come on top of the pipeline's and the table's.
UPDATE crates SET id = id WHERE id = 1;
SELECT m #>> '{payload,op}' AS op FROM test.decode('pipeline', 'shop', 'schemas', 'on', 'skip', 'none') m;

-- With no pipeline, every table is sent but the extension's own.
SELECT cdc.add_table('shop', 'other');
INSERT INTO other VALUES (2);
SELECT topic FROM test.records();

-- A change that cannot be identified is an error, which today's options can lift.
ALTER TABLE other REPLICA IDENTITY NOTHING;
DELETE FROM other;
INSERT INTO other VALUES (3);
SELECT op FROM test.records('pipeline', 'shop');
SELECT cdc.set_table_option('shop', 'other', 'skip', 'update,delete');
SELECT op FROM test.records('pipeline', 'shop');

SELECT test.decode('pipeline', 'missing');
SELECT test.decode('schema', 'off');
SELECT test.decode('output', 'xml');
SELECT test.decode('queue_size', '1MB');

SELECT cdc.drop_pipeline('shop');
DROP TABLE crates, other;
SELECT pg_drop_replication_slot('regress');
