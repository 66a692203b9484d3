-- Committed rows arrive in Kafka.
\set SHOW_CONTEXT never
\pset format unaligned
\pset null -
CREATE TABLE crates (id int PRIMARY KEY, qty int);
CREATE TABLE boxes (id int PRIMARY KEY, note text);
SELECT cdc.create_pipeline('shop', test.destination(),
                           '{"schemas": false, "topic_partitions": 4, "backfill": false}');
SELECT cdc.add_table('shop', 'crates');
SELECT cdc.start('shop');

INSERT INTO crates VALUES (1, 1), (2, 2);
INSERT INTO boxes VALUES (1);
UPDATE crates SET qty = 10 WHERE id = 1;
UPDATE crates SET id = 3 WHERE id = 2;
SET synchronous_commit = off;
DELETE FROM crates WHERE id = 1;
RESET synchronous_commit;
TRUNCATE crates;
SELECT cdc.wait('shop');
SELECT partition, key, value ->> 'op' AS op, value -> 'after' AS after, headers
FROM test.consume('shop.public.crates');
SELECT state, events, bytes > 0 AS bytes, last_error FROM cdc.status;
SELECT tbl, state, inserts, updates, deletes, truncates, last_commit_at < now() AS timed
FROM cdc.table_status;

-- Configuration takes effect exactly with its own transaction.
BEGIN;
INSERT INTO boxes VALUES (2);
SELECT cdc.add_table('shop', 'boxes');
INSERT INTO boxes VALUES (3);
COMMIT;
SELECT cdc.wait('shop');
SELECT cdc.set_table_option('shop', 'boxes', 'schemas', true);
INSERT INTO boxes VALUES (4);
SELECT cdc.wait('shop');
SELECT cdc.remove_table('shop', 'boxes');
INSERT INTO boxes VALUES (5);
SELECT cdc.wait('shop');

-- What committed before a table was added stays out, also when the slot still holds it.
SELECT cdc.pause('shop');
INSERT INTO boxes VALUES (6);
SELECT cdc.add_table('shop', 'boxes');
INSERT INTO boxes VALUES (7);
SELECT cdc.resume('shop');
SELECT cdc.wait('shop');
SELECT key, value #> '{payload,after}' AS payload FROM test.consume('shop.public.boxes');

-- A transaction far larger than the queue passes, and a new setting repeats nothing of it.
SELECT cdc.set_option('shop', 'topic_prefix', 'large'), cdc.set_option('shop', 'queue_size', '64kB');
INSERT INTO crates SELECT g, g FROM generate_series(1, 5000) g;
SELECT cdc.set_option('shop', 'kafka.compression.type', 'gzip');
INSERT INTO crates VALUES (0, 0);
SELECT cdc.wait('shop');
SELECT count(*), count(DISTINCT id) AS ids, sum((value #>> '{after,qty}')::int)
FROM test.consume('large.public.crates');

-- With exactly-once delivery the messages are the same. tests/test_exactly_once.py has the faults.
SELECT cdc.set_option('shop', 'delivery', 'Exactly_Once');
INSERT INTO boxes VALUES (8), (9);
SELECT cdc.wait('shop');
SELECT key FROM test.consume('large.public.boxes');

SELECT cdc.drop_pipeline('shop');
DROP TABLE crates, boxes;
