-- Rows that a table already has are sent beside its changes.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
CREATE TABLE crates (id int PRIMARY KEY, qty int, packed date DEFAULT '2020-01-31');
INSERT INTO crates VALUES (3, 30), (1, 10), (2, 0);
SELECT cdc.create_pipeline('fill', test.destination(), '{"schemas": false, "backfill_chunk_rows": 2}');
SELECT cdc.add_table('fill', 'crates');
SELECT cdc.backfill('fill', 'crates');

-- At the start. Row security hides nothing.
ALTER TABLE crates ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT cdc.start('fill');
SELECT op, key, value FROM test.news('fill.public.crates');
SELECT DISTINCT value -> 'source' ->> 'snapshot', value -> 'source' ->> 'txId', value ->> 'before'
FROM test.consume('fill.public.crates');
SELECT tbl, state, reason, rows_done, rows_sent, estimated_rows, percent, time_left, finished_at < now()
FROM cdc.backfills;

-- On demand. What has no message since the mark is stale, and all else lies between the markers.
DELETE FROM crates WHERE id = 3;
SELECT cdc.backfill('fill', 'crates');
CREATE TABLE sent AS SELECT * FROM test.news('fill.public.crates');
CREATE TABLE markers AS SELECT * FROM test.news('fill.backfill') OFFSET 2;
SELECT key, value::jsonb - '{id,stale_before,ts_ms}'::text[] FROM markers ORDER BY id;
SELECT op, key, id < (SELECT value ->> 'stale_before' FROM markers LIMIT 1) COLLATE "C" AS stale,
       id COLLATE "C" BETWEEN (SELECT min(id COLLATE "C") FROM markers) AND (SELECT max(id COLLATE "C") FROM markers)
FROM sent;
DROP TABLE sent, markers;

-- A condition means what it means to its caller at that moment. It has no markers.
SET datestyle = 'SQL, DMY';
SELECT cdc.backfill('fill', 'crates', $$QTY > 5 AND packed = '31/01/2020' AND packed < current_date$$);
RESET datestyle;
SELECT op, key FROM test.news('fill.public.crates');
SELECT count(*) FROM test.news('fill.backfill');
SET timezone = 'Asia/Tokyo';
SELECT cdc.backfill('fill', 'crates', $$id = 2 AND packed = timestamptz '2020-01-30 15:00+00'$$);
RESET timezone;
SELECT op, key FROM test.news('fill.public.crates');
SELECT cdc.backfill('fill', 'crates', 'weight > 5');
SELECT cdc.backfill('fill', 'crates', 'qty');
SELECT cdc.backfill('fill', 'crates', 'true; DROP TABLE crates');
SELECT cdc.backfill('fill', 'crates', 'id IN (SELECT 1)');
SELECT cdc.backfill('fill', 'crates', 'random() < 0.5');
SELECT cdc.backfill('fill', 'crates', ' ');
SELECT cdc.backfill('fill', 'pg_class');

-- One that fails on a row ends its backfill, and not the pipeline.
SELECT cdc.backfill('fill', 'crates', '100 / qty > 1');
SELECT cdc.wait('fill');
SELECT state FROM cdc.status;
SELECT cdc.cancel_backfill('fill', 'crates');
SELECT op, key FROM test.news('fill.public.crates');

-- Cancelling.
SELECT cdc.pause('fill');
SELECT cdc.backfill('fill', 'crates');
SELECT state, rows_done, estimated_rows IS NOT NULL FROM cdc.backfills ORDER BY id DESC LIMIT 1;
SELECT cdc.cancel_backfill('fill', 'crates');
SELECT cdc.cancel_backfill('fill', 'crates');
SELECT cdc.resume('fill');
SELECT count(*) FROM test.news('fill.public.crates');
SELECT state, condition IS NOT NULL FROM cdc.backfills ORDER BY id;

-- When a table is added, under all its rules; or not at all.
CREATE TABLE people (id int PRIMARY KEY, email text, ssn text, age int);
INSERT INTO people VALUES (1, 'ann@example.com', '123', 40), (2, 'bo@example.com', '456', 9);
CREATE TABLE unwanted (id int PRIMARY KEY);
INSERT INTO unwanted VALUES (1);
SELECT cdc.set_hash_salt('fill', 'salt');
ALTER TABLE people REPLICA IDENTITY FULL;
SELECT cdc.add_table('fill', 'people', exclude => '{ssn}', hash => '{email}', soft_delete => true,
                     history => true, options => '{"row_filter": "age > 17"}');
SELECT cdc.add_table('fill', 'unwanted', options => '{"backfill": false}');
INSERT INTO unwanted VALUES (2);
SELECT op, value::jsonb - 'email', value ->> 'email' = cdc.hash('fill', 'ann@example.com'::text)
FROM test.news('fill.public.people');
SELECT op, value ->> 'id', value ->> '__artie_operation', value::jsonb ? 'ssn'
FROM test.news('fill.public.people__history');
SELECT op, key FROM test.news('fill.public.unwanted');

-- A table whose first backfill was cancelled lacks rows.
BEGIN;
SELECT cdc.backfill('fill', 'unwanted'), cdc.cancel_backfill('fill', 'unwanted');
COMMIT;
SELECT tbl, state, problem FROM cdc.table_status WHERE state <> 'OK';

-- Adding it again changes nothing.
SELECT cdc.add_table('fill', 'people');
SELECT count(*) FROM test.news('fill.public.people');

-- Each kind of key, in chunks that end anywhere.
CREATE SCHEMA keyed;
CREATE TABLE keyed.pair (a text, b int, PRIMARY KEY (b, a));
INSERT INTO keyed.pair SELECT a, b FROM unnest('{z,é,A,""}'::text[]) a, generate_series(1, 3) b;
CREATE TABLE keyed.random (id uuid PRIMARY KEY);
INSERT INTO keyed.random SELECT md5(g::text)::uuid FROM generate_series(1, 7) g;
CREATE TABLE keyed.long (id varchar PRIMARY KEY);
INSERT INTO keyed.long SELECT repeat(chr(64 + g), 5000) FROM generate_series(1, 5) g;
CREATE TABLE keyed.keyless (v int);
ALTER TABLE keyed.keyless REPLICA IDENTITY FULL;
INSERT INTO keyed.keyless VALUES (1), (1), (1), (NULL), (2);
CREATE TABLE keyed.parted (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE keyed.parted_1 (v text, id int NOT NULL);
ALTER TABLE keyed.parted ATTACH PARTITION keyed.parted_1 FOR VALUES FROM (0) TO (4);
CREATE TABLE keyed.parted_2 PARTITION OF keyed.parted FOR VALUES FROM (4) TO (5);
CREATE TABLE keyed.parted_3 PARTITION OF keyed.parted DEFAULT PARTITION BY HASH (id);
CREATE TABLE keyed.parted_3a PARTITION OF keyed.parted_3 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO keyed.parted SELECT g, 'v' || g FROM unnest('{1,2,3,5,6,7}'::int[]) g;
SELECT cdc.add_schema('fill', 'keyed');
SELECT format($$SELECT %1$L, count(*), jsonb_agg(value::jsonb ORDER BY value::jsonb) =
                       (SELECT jsonb_agg(to_jsonb(t) ORDER BY to_jsonb(t)) FROM keyed.%1$I t)
                FROM test.news('fill.keyed.%1$s')$$, name)
FROM unnest('{pair,random,long,keyless,parted}'::text[]) name \gexec

-- A backfill that is held to a rate shows how far it is, and changes do not wait for it.
INSERT INTO crates SELECT generate_series(10, 10009);
ANALYZE crates;
SELECT cdc.set_option('fill', 'backfill_rate', 20), cdc.backfill('fill', 'crates');
CALL test.await($$SELECT rows_done > 2 FROM cdc.backfills ORDER BY id DESC LIMIT 1$$);
INSERT INTO unwanted VALUES (3);
CALL test.await($$SELECT count(*) = 2 FROM test.consume('fill.public.unwanted')$$);
SELECT state, estimated_rows >= 10002, percent < 50, rows_per_second > 0, time_left > '0'
FROM cdc.backfills ORDER BY id DESC LIMIT 1;
SELECT cdc.set_option('fill', 'backfill_rate', NULL), cdc.set_option('fill', 'backfill_chunk_rows', NULL);
SELECT cdc.wait('fill');
SELECT state, rows_done, percent FROM cdc.backfills ORDER BY id DESC LIMIT 1;

SELECT cdc.drop_pipeline('fill');
SET client_min_messages = warning;
DROP SCHEMA keyed CASCADE;
DROP TABLE crates, people, unwanted;
