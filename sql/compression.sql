-- Compression of columns.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE DOMAIN essay AS varchar(100000);
CREATE TABLE docs (id int PRIMARY KEY, body text NOT NULL, doc jsonb, raw bytea, remark essay, n int, tags text[]);
SELECT cdc.add_table('p', 'docs', compress => '{body,doc}');
SELECT cdc.compress_columns('p', 'docs', '{RAW, remark}');
SELECT column_name, rule FROM cdc.columns ORDER BY 1;

-- The header names the columns. A null stays one.
INSERT INTO docs VALUES (1, 'grüß', '{"a": [1, 2]}', '\x00ff', '', 1), (2, repeat('long ', 2000), NULL, NULL, NULL, 2);
SELECT headers, left(cdc.decompress(after ->> 'body'), 10), length(after ->> 'body') < 200,
       cdc.decompress(after ->> 'doc'), cdc.decompress(decode(after ->> 'raw', 'base64')),
       cdc.decompress(after ->> 'remark'), after -> 'n', json_typeof(after -> 'doc')
FROM test.sent();

-- So does the schema, in both images, and the types stay as they were.
SELECT cdc.set_table_option('p', 'docs', 'schemas', true);
SELECT image ->> 'field', field FROM cdc.preview('p', 'docs') m,
       json_array_elements(m.value::json #> '{schema,fields}') image,
       json_array_elements(image -> 'fields') field
WHERE image ->> 'field' IN ('before', 'after') AND field ->> 'field' IN ('body', 'doc', 'raw', 'n');
SELECT cdc.set_table_option('p', 'docs', 'schemas', NULL);

-- The placeholder is not compressed. Nor is what a delete's old row lacks.
ALTER TABLE docs ALTER body SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL;
INSERT INTO docs (id, body, raw) VALUES (3, repeat('x', 9000), repeat('y', 9000)::bytea);
SELECT cdc.decompress(after ->> 'body') = repeat('x', 9000) FROM test.sent();
UPDATE docs SET n = 3 WHERE id = 3;
SELECT after FROM test.sent();
DELETE FROM docs WHERE id = 3;
SELECT op, before, headers FROM test.sent();

-- Each level gives the same value back.
SELECT cdc.set_table_option('p', 'docs', 'compression_level', 9);
SELECT bool_and(cdc.decompress(value::json #>> '{after,body}') IN (SELECT body FROM docs)), count(*)
FROM cdc.preview('p', 'docs', 2);

SELECT cdc.compress_columns('p', 'docs', '{n}');
SELECT cdc.compress_columns('p', 'docs', '{tags}');
SELECT cdc.compress_columns('p', 'docs', '{nothing}');
SELECT cdc.set_table_option('p', 'docs', 'compression_level', 10);
CREATE TABLE named (name text PRIMARY KEY);
SELECT cdc.add_table('p', 'named', compress => '{name}');
SELECT cdc.decompress('not base64!');
SELECT cdc.decompress('aGVsbG8=');

-- A column whose type can no longer be compressed is sent as it is, and is not marked.
ALTER TABLE docs ALTER remark TYPE int USING 7;
INSERT INTO docs (id, body, remark) VALUES (4, '', 8);
SELECT after -> 'remark', headers FROM test.sent();
SELECT rule, reason FROM cdc.columns WHERE column_name = 'remark';

SELECT cdc.reset_columns('p', 'docs', '{*}');
INSERT INTO docs (id, body) VALUES (5, 'plain');
SELECT after, headers FROM test.sent();

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
DROP TABLE docs, named;
DROP DOMAIN essay;
