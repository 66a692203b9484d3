-- Hashing. The two values for "hello world" are those that Artie gives.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE TABLE users (email text PRIMARY KEY, phone text, note text);
SELECT cdc.add_table('p', 'users', hash => '{email}');
SELECT cdc.hash('p', 'hello world');
SELECT cdc.set_option('p', 'unsalted_hashes', true);
SELECT cdc.add_table('p', 'users', hash => '{email,phone}');
INSERT INTO users VALUES ('hello world', NULL, 'n');
SELECT key, after FROM test.sent();
SELECT cdc.set_option('p', 'unsalted_hashes', false);

-- A salt changes every hash, so it is a rotation, as is replacing it.
SELECT cdc.set_hash_salt('p', 'pepper');
SELECT cdc.set_hash_salt('p', 'pepper', rotate => true);
SELECT cdc.set_hash_salt('p', 'pepper');
SELECT cdc.set_hash_salt('p', 'other');
SELECT cdc.set_hash_salt('p', '');
SELECT cdc.hash('p', 'hello world'), cdc.hash('p', NULL);

-- Keys, old rows and the headers of a key change have the hash too.
ALTER TABLE users REPLICA IDENTITY FULL;
UPDATE users SET email = 'new', phone = '';
SELECT op, regexp_replace(concat_ws(' ', key, before, after, headers), '([0-9a-f]{8})[0-9a-f]{56}', '\1', 'g')
FROM test.sent();

-- The placeholder is not hashed.
ALTER TABLE users REPLICA IDENTITY DEFAULT, ALTER phone SET STORAGE EXTERNAL;
UPDATE users SET phone = repeat('5', 9000);
UPDATE users SET note = 'o';
SELECT after ->> 'phone' = cdc.hash('p', repeat('5', 9000)), left(after ->> 'phone', 28) LIKE '\_\_debezium%' FROM test.sent();

-- A value hashes as its text, the same in any table and pipeline, and whatever the settings.
SELECT cdc.create_pipeline('q', 'kafka://localhost', '{"schemas": false, "decimal_handling": "double", "binary_handling": "hex"}'),
       cdc.set_hash_salt('q', 'pepper');
CREATE TABLE typed (id int PRIMARY KEY, i bigint, b bool, n numeric(6,2), f float8, d date, t timestamptz,
                    y bytea, j jsonb, a int[], v varchar(9), u uuid, s interval);
SELECT cdc.add_table('q', 'typed', hash => '{i,b,n,f,d,t,y,j,a,v,u,s}');
INSERT INTO typed VALUES (1, 42, true, 12.5, 0.1::float8 + 0.2, '2024-01-02', '2024-01-02 03:04:05+01', 'hi',
    '{"b":1,"a":2}', '{1,2}', 'hello', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '1 day 2 hours');
SET datestyle = 'German'; SET timezone = 'Asia/Tokyo'; SET extra_float_digits = -3;
SET intervalstyle = 'sql_standard'; SET bytea_output = 'escape';
SELECT field.name, field.as_text, sent.value = field.called, sent.value = cdc.hash('p', field.as_text)
FROM typed, LATERAL (VALUES
    ('i', '42', cdc.hash('p', i)), ('b', 'true', cdc.hash('p', b)), ('n', '12.50', cdc.hash('p', n)),
    ('f', '0.30000000000000004', cdc.hash('p', f)), ('d', '2024-01-02', cdc.hash('p', d)),
    ('t', '2024-01-02 02:04:05+00', cdc.hash('p', t)), ('y', 'aGk=', cdc.hash('p', y)),
    ('j', '{"a": 2, "b": 1}', cdc.hash('p', j)), ('a', '{1,2}', cdc.hash('p', a)),
    ('v', 'hello', cdc.hash('p', v)), ('u', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', cdc.hash('p', u)),
    ('s', '1 day 02:00:00', cdc.hash('p', s))) field (name, as_text, called)
JOIN (SELECT e.* FROM test.records_of('pipeline', 'q') r, json_each_text(r.after) e) sent ON sent.key = field.name
ORDER BY 1;
RESET ALL;

-- The field becomes a string.
SELECT cdc.set_option('q', 'schemas', true);
SELECT value::json #> '{schema,fields,1,fields,3}' FROM cdc.preview('q', 'typed');
SELECT cdc.drop_pipeline('q');

SELECT cdc.hash_columns('p', 'users', '{nothing}');
SELECT cdc.compress_columns('p', 'users', '{phone}');
SELECT cdc.hash('nowhere', 'a');

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
DROP TABLE users, typed;
