-- Keys under each replica identity, and keys that are chosen by name.
\set SHOW_CONTEXT never
\pset format unaligned
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost');

-- An identity index that has the primary key's columns will do. It also gives old values.
CREATE TABLE indexed (id int PRIMARY KEY, code text NOT NULL, note text NOT NULL);
CREATE UNIQUE INDEX indexed_code ON indexed (code, id);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code;
SELECT cdc.add_table('p', 'indexed');
INSERT INTO indexed VALUES (1, 'a', 'x');
UPDATE indexed SET code = 'b';
DELETE FROM indexed;
SELECT key, op, before, after FROM test.records('pipeline', 'p', 'tombstones', 'off');

-- Named columns must exist, and be in the identity. Their case need not match.
SELECT cdc.set_table_option('p', 'indexed', 'key_columns', 'cod');
SELECT cdc.set_table_option('p', 'indexed', 'key_columns', 'note');
SELECT cdc.set_table_option('p', 'indexed', 'key_columns', '');
SELECT cdc.set_table_option('p', 'indexed', 'key_columns', ' CODE , id');
INSERT INTO indexed VALUES (1, 'a', 'x');
UPDATE indexed SET code = 'b';
SELECT key, op, headers FROM test.records('pipeline', 'p');

CREATE TABLE odd ("a,b" int, "x""y" int, "Id" int);
ALTER TABLE odd REPLICA IDENTITY FULL;
SELECT cdc.add_table('p', 'odd'), cdc.set_table_option('p', 'odd', 'key_columns', ARRAY['x"y', 'a,b', 'Id']);
SELECT options, key_columns FROM cdc.tables JOIN cdc.table_status USING (tbl) WHERE tbl = 'odd'::regclass;

-- A deferrable key can belong to two rows at once.
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
ALTER TABLE deferred REPLICA IDENTITY FULL;
SELECT cdc.add_table('p', 'deferred');
SELECT cdc.add_table('p', 'deferred', options => '{"key_columns": "id"}');

-- A default that reads the clock would change a key's bytes.
CREATE TABLE stamped (at timestamp PRIMARY KEY DEFAULT ('now'::text)::timestamp);
INSERT INTO stamped VALUES ('epoch');
SELECT cdc.add_table('p', 'stamped');
SELECT key::json #> '{schema,fields,0}' AS field FROM cdc.preview('p', 'stamped');

-- Changes that were made while a table had no key can be left out, and only those.
BEGIN;
ALTER TABLE stamped DROP CONSTRAINT stamped_pkey;
UPDATE stamped SET at = at;
ALTER TABLE stamped ADD PRIMARY KEY (at);
COMMIT;
DELETE FROM stamped;
SELECT op FROM test.records('pipeline', 'p');
SELECT cdc.set_table_option('p', 'stamped', 'skip', 'unidentified');
SELECT op FROM test.records('pipeline', 'p');

SELECT cdc.drop_pipeline('p');
DROP TABLE indexed, odd, deferred, stamped;
SELECT pg_drop_replication_slot('regress');
