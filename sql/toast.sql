-- Large values that an update leaves alone are read back where a placeholder will not do.
\pset format unaligned
\pset null -
CREATE TABLE docs (id int PRIMARY KEY, n int, body text, numbers int[], packed int[])
    WITH (autovacuum_enabled = off);
ALTER TABLE docs ALTER body SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL;
CREATE TABLE original AS
    SELECT string_agg(md5(g::text), '') AS body, array_agg(g) AS numbers, array_agg(g / 10) AS packed
    FROM generate_series(1, 20000) g;
CREATE FUNCTION pg_temp.seen(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (op text, body text, numbers text, packed text, unavailable text) LANGUAGE sql AS $$
    SELECT op,
           CASE WHEN after ->> 'body' = body THEN 'whole' ELSE after ->> 'body' END,
           CASE WHEN after::jsonb -> 'numbers' = to_jsonb(numbers) THEN 'whole' ELSE after ->> 'numbers' END,
           CASE WHEN after::jsonb -> 'packed' = to_jsonb(packed) THEN 'whole' ELSE after ->> 'packed' END,
           headers ->> '__cdc.unavailable'
    FROM test.records(VARIADIC options), original WHERE op IN ('c', 'u')
$$;
SELECT test.open_slot();
INSERT INTO docs SELECT 1, 0, * FROM original;
SELECT pg_column_compression(packed) IS NOT NULL AS compressed FROM docs;

UPDATE docs SET n = 1;
SELECT * FROM pg_temp.seen();
UPDATE docs SET n = 2;
SELECT * FROM pg_temp.seen('toast', 'fill');

-- Under a new key, a consumer has no earlier value to keep.
UPDATE docs SET id = 2;
SELECT * FROM pg_temp.seen();

-- The value is that of the change's own moment, even if it has since been replaced.
BEGIN;
UPDATE docs SET n = 3;
UPDATE docs SET numbers = '{1}';
COMMIT;
SELECT op, numbers IN ('whole', '__debezium_unavailable_value') AS own_or_none, numbers = '[1]' AS new
FROM pg_temp.seen();

-- A rewrite takes the old file away. That is said, and nothing is made up.
UPDATE docs SET n = 4;
VACUUM FULL docs;
UPDATE docs SET n = 5;
SELECT * FROM pg_temp.seen();
UPDATE docs SET n = 6;
DROP TABLE docs;
SELECT * FROM pg_temp.seen();

DROP TABLE original;
SELECT pg_drop_replication_slot('regress');
