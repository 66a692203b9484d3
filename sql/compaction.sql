-- Compaction. Time flushes nothing here: only the limits and cdc.wait() do.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
CREATE TABLE crates (id int PRIMARY KEY, qty int, note text);
ALTER TABLE crates ALTER note SET STORAGE EXTERNAL;
SELECT cdc.create_pipeline('merged', test.destination(), '{"schemas": false, "flush_interval": "1h"}');
SELECT cdc.add_table('merged', 'crates', options => '{"compaction": true}');
SELECT cdc.start('merged');

CREATE TEMP TABLE shown (topic text, id text);
CREATE FUNCTION pg_temp.news(topic text DEFAULT 'merged.public.crates') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT cdc.wait('merged');
    WITH new AS (SELECT * FROM test.consume(topic) c WHERE (topic, c.id) NOT IN (TABLE shown)),
         noted AS (INSERT INTO shown SELECT topic, id FROM new)
    SELECT replace(concat_ws(' ', key, op, before, jsonb_strip_nulls(after) - ARRAY['__artie_position', '__artie_db_updated_at']),
                   repeat('x', 9000), 'LARGE')
    FROM (SELECT DISTINCT ON (id) id, key, value ->> 'op' AS op, value -> 'before' AS before,
                 (value ->> 'after')::jsonb AS after FROM new) m
    ORDER BY id
$$;

-- The last change of a key wins. An insert and its delete do not cancel out.
INSERT INTO crates VALUES (1, 1), (2, 1), (3, 1);
UPDATE crates SET qty = 2 WHERE id = 1;
DELETE FROM crates WHERE id IN (2, 3);
INSERT INTO crates VALUES (3, 3);
SELECT pg_temp.news();

-- A large value that an update left alone is taken from the change that it replaces.
UPDATE crates SET note = repeat('x', 9000) WHERE id = 1;
UPDATE crates SET qty = 3 WHERE id = 1;
SELECT pg_temp.news();
UPDATE crates SET qty = 4 WHERE id = 1;
UPDATE crates SET qty = 5 WHERE id = 1;
SELECT pg_temp.news();

-- Nothing passes a truncate.
INSERT INTO crates VALUES (4, 1);
TRUNCATE crates;
INSERT INTO crates VALUES (4, 2);
SELECT pg_temp.news();

-- An update's old row is the one that consumers last saw.
ALTER TABLE crates REPLICA IDENTITY FULL;
UPDATE crates SET qty = 20;
UPDATE crates SET qty = 21;
SELECT pg_temp.news();
ALTER TABLE crates REPLICA IDENTITY DEFAULT;

-- The first limit that is met flushes.
SELECT cdc.set_option('merged', 'flush_rows', 2);
UPDATE crates SET qty = 3;
UPDATE crates SET qty = 4;
INSERT INTO crates VALUES (5, 1);
UPDATE crates SET qty = 5 WHERE id = 4;
SELECT pg_temp.news();
SELECT cdc.set_option('merged', 'flush_rows', NULL), cdc.set_option('merged', 'flush_bytes', '4kB');
UPDATE crates SET qty = 6, note = repeat('x', 9000) WHERE id = 4;
UPDATE crates SET qty = 7, note = NULL WHERE id = 4;
UPDATE crates SET qty = 8 WHERE id = 4;
SELECT pg_temp.news();

-- A history is never compacted.
SELECT cdc.set_table_option('merged', 'crates', 'history', true);
UPDATE crates SET qty = 9 WHERE id = 4;
UPDATE crates SET qty = 10 WHERE id = 4;
SELECT pg_temp.news();
SELECT pg_temp.news('merged.public.crates__history');

SELECT cdc.set_option('merged', 'transaction_metadata', true);
SELECT cdc.set_option('merged', 'flush_rows', 0);

SELECT cdc.drop_pipeline('merged');
DROP TABLE crates;
