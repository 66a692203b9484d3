-- Options: how values are read, where they apply, and how wrong ones are refused.
\set SHOW_CONTEXT never
CREATE TABLE crates (id int PRIMARY KEY);
SELECT cdc.create_pipeline('p', 'kafka://localhost');
SELECT cdc.add_table('p', 'crates');
SELECT name, value, type, scope FROM cdc.options ORDER BY name COLLATE "C";

-- Values are read as PostgreSQL reads its own settings, and kept in one spelling.
SELECT cdc.set_option('p', 'schemas', false), cdc.set_option('p', 'topic_partitions', 5),
       cdc.set_option('p', ' Queue_Size ', ' 2048 kB'), cdc.set_option('p', 'kafka.linger.ms', '0.5s'),
       cdc.set_option('p', 'KAFKA.compression.type', 'ZSTD '), cdc.set_option('p', 'topic_prefix', ' Shop '),
       cdc.set_option('p', 'skip', 'Truncate, DELETE');
SELECT cdc.set_table_option('p', 'crates', 'schemas', 'Yes'),
       cdc.set_table_option('p', 'crates', 'skip', ARRAY['update', 'insert']);
SELECT tbl, name, value FROM cdc.options WHERE NOT is_default ORDER BY tbl, name COLLATE "C";

-- NULL resets.
SELECT cdc.set_option('p', 'queue_size', NULL), cdc.set_table_option('p', 'crates', 'skip', NULL);
SELECT tbl, name, value, is_default FROM cdc.options WHERE name IN ('queue_size', 'skip') ORDER BY name;

-- JSON has its own types for values.
SELECT cdc.add_table('p', 'crates', options => '{"skip": ["delete"], "schemas": null}');
SELECT options FROM cdc.tables;

-- A call that changes nothing writes nothing.
BEGIN;
SELECT cdc.set_option('p', 'schemas', 'off'), cdc.add_table('p', 'crates'),
       cdc.create_pipeline('p', 'kafka://localhost');
SELECT pg_current_xact_id_if_assigned();
COMMIT;

SELECT cdc.set_option('p', 'shemas', 'off');
SELECT cdc.set_option('p', 'nothing_like_it', NULL);
SELECT cdc.set_option('p', NULL, 'off');
SELECT cdc.set_option('p', 'schemas', 'maybe');
SELECT cdc.set_option('p', 'topic_partitions', 0);
SELECT cdc.set_option('p', 'topic_partitions', 'many');
SELECT cdc.set_option('p', 'queue_size', '16 megs');
SELECT cdc.set_option('p', 'queue_size', '2GB');
SELECT cdc.set_option('p', 'topic_prefix', 'a b');
SELECT cdc.set_option('p', 'skip', 'insert,upsert');
SELECT cdc.set_option('p', 'kafka.compression.type', 'rar');
SELECT cdc.set_option('p', 'output', 'record');
SELECT cdc.set_table_option('p', 'crates', 'queue_size', '1MB');
SELECT cdc.set_table_option('p', 'pg_class', 'schemas', 'off');

-- What would weaken delivery or run code is not on the list.
SELECT cdc.set_option('p', 'kafka.acks', 1);
SELECT cdc.set_option('p', 'kafka.plugin.library.paths', '/tmp/evil.so');

SELECT cdc.drop_pipeline('p');
DROP TABLE crates;
