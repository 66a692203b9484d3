-- Seeded random values come back from their encoding, as read by the server's own parsers.
SELECT setseed(0.25);
CREATE FUNCTION pg_temp.digits(most int) RETURNS text LANGUAGE sql AS $$
    SELECT '0' || string_agg(substr('0009123456789', 1 + floor(random() * 13)::int, 1), '')
    FROM generate_series(0, floor(random() * most)::int)
$$;
CREATE FUNCTION pg_temp.characters() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(CASE WHEN random() < 0.9 THEN 'a'
                      ELSE chr(('{1,9,10,31,32,34,92,127,233,8364,65535,128512}'::int[])
                               [1 + floor(random() * 12)]) END, '')
    FROM generate_series(0, floor(random() * 80)::int)
$$;

-- Reads big-endian two's complement, and insists on its shortest form.
CREATE FUNCTION pg_temp.unscaled(encoded text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    bytes bytea := decode(encoded, 'base64');
    number numeric := CASE WHEN get_byte(bytes, 0) > 127 THEN -1 ELSE 0 END;
BEGIN
    FOR i IN 0 .. length(bytes) - 1 LOOP
        number := number * 256 + get_byte(bytes, i);
        ASSERT i <> 1 OR number NOT BETWEEN -128 AND 127;
    END LOOP;
    RETURN number;
END
$$;

CREATE TABLE samples AS
    SELECT id, free, (free % 1e30)::numeric(45,7) AS fixed,
           ((random() - 0.5) * 10 ^ floor(random() * 40 - 20))::float8 AS double,
           ((random() - 0.5) * 10 ^ floor(random() * 20 - 10))::float4 AS single,
           round(((random() - 0.5) * 10 ^ floor(random() * 10 - 2))::numeric, id % 9)::float8 AS typed,
           pg_temp.characters() AS string,
           substr(sha512(id::text::bytea) || sha512('x' || id::text::bytea), 1, id % 128) AS bytes,
           CASE id % 10 WHEN 0 THEN to_jsonb(free) WHEN 1 THEN to_jsonb(pg_temp.characters())
           ELSE jsonb_build_array(free, NULL, true, '{}'::jsonb, '[]'::jsonb, (
               SELECT jsonb_object_agg(pg_temp.characters() || n, ARRAY[n * 0.001, id])
               FROM generate_series(1, id % 40) n)) END AS document,
           to_timestamp(random() * 2e11 - 6e10) AS instant
    FROM (SELECT id, (CASE WHEN random() < 0.5 THEN '-' ELSE '' END || pg_temp.digits(id % 200)
                      || '.' || pg_temp.digits(id % 30) || 'e' || id % 21 - 10)::numeric AS free
          FROM generate_series(1, 3000) id) numbers;
ALTER TABLE samples ADD PRIMARY KEY (id);
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}'), cdc.add_table('p', 'samples');

SELECT count(*),
       bool_and((pg_temp.unscaled(sent #>> '{free,value}') || 'e-' || (sent #>> '{free,scale}'))::numeric = free) AS free,
       bool_and((sent #>> '{free,scale}')::int = scale(free)) AS scale,
       bool_and(pg_temp.unscaled(sent ->> 'fixed') = fixed * 1e7) AS fixed,
       bool_and((sent ->> 'double')::float8 = double) AS double,
       bool_and((sent ->> 'single')::float4 = single) AS single,
       bool_and((sent ->> 'typed')::numeric = typed::text::numeric) AS typed,
       bool_and(sent ->> 'string' = string) AS string,
       bool_and(sent ->> 'bytes' = translate(encode(bytes, 'base64'), E'\n', '')) AS bytes,
       bool_and(sent ->> 'document' = document::text) AS document,
       bool_and((sent ->> 'instant')::timestamptz = instant) AS instant
FROM (SELECT value::json -> 'after' AS sent FROM cdc.preview('p', 'samples', 3000)) messages
JOIN samples ON id = (sent ->> 'id')::int;

SELECT cdc.drop_pipeline('p');
DROP TABLE samples;
