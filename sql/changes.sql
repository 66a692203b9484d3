-- What each kind of change becomes: keys, tombstones, key changes, truncates, TOAST.
\pset format unaligned
\pset null -
SELECT test.open_slot();
CREATE TABLE crates (id int PRIMARY KEY, qty int, note text);

INSERT INTO crates VALUES (1, 1, 'a');
UPDATE crates SET qty = 2;
UPDATE crates SET id = 99;
INSERT INTO crates VALUES (99, 0, 'b') ON CONFLICT (id) DO UPDATE SET qty = 3;
DELETE FROM crates;
TRUNCATE crates;
SELECT * FROM test.records();

-- Only committed work is sent.
BEGIN;
INSERT INTO crates VALUES (1);
SAVEPOINT s;
INSERT INTO crates VALUES (2);
ROLLBACK TO s;
INSERT INTO crates VALUES (3);
COMMIT;
BEGIN;
INSERT INTO crates VALUES (4);
ROLLBACK;
SELECT key FROM test.records();

-- Without its key a tombstone says nothing, so it is only among records.
DELETE FROM crates;
SELECT m ->> 'op' AS op FROM test.decode('schemas', 'off') m;

INSERT INTO crates VALUES (1);
UPDATE crates SET qty = 1;
DELETE FROM crates;
TRUNCATE crates;
SELECT op FROM test.records('skip', 'delete,truncate');

-- Full identity gives the whole old row, and the key stays the primary key.
ALTER TABLE crates REPLICA IDENTITY FULL;
INSERT INTO crates VALUES (1, 1, 'a');
UPDATE crates SET qty = 2;
DELETE FROM crates;
SELECT key, op, before, after FROM test.records();

-- A large value that an update leaves alone is not in the WAL, unless the old row is.
CREATE TABLE documents (id int PRIMARY KEY, n int, body text, bytes bytea);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL, ALTER bytes SET STORAGE EXTERNAL;
INSERT INTO documents VALUES (1, 0, repeat('x', 50000), repeat('y', 30000)::bytea);
SELECT after ->> 'body' = repeat('x', 50000) AS body,
       decode(after ->> 'bytes', 'base64') = repeat('y', 30000)::bytea AS bytes FROM test.records();
UPDATE documents SET n = 1;
SELECT after, headers FROM test.records();
ALTER TABLE documents REPLICA IDENTITY FULL;
UPDATE documents SET n = 2;
SELECT after ->> 'body' = repeat('x', 50000) AS body, headers FROM test.records();

-- A large key is never a placeholder.
CREATE TABLE long_keys (id text PRIMARY KEY, n int);
ALTER TABLE long_keys ALTER id SET STORAGE EXTERNAL;
INSERT INTO long_keys VALUES (repeat('k', 2500), 0);
UPDATE long_keys SET n = 1;
SELECT op, key ->> 'id' = repeat('k', 2500) AS whole_key FROM test.records();

-- Without a primary key, a unique index that cannot repeat a value is the key.
CREATE TABLE indexed (a int UNIQUE, b int NOT NULL, c int NOT NULL UNIQUE);
CREATE UNIQUE INDEX indexed_b_partly ON indexed (b) WHERE b > 0;
ALTER TABLE indexed REPLICA IDENTITY FULL;
CREATE TABLE keyless (v int);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE nothing ();
INSERT INTO indexed VALUES (1, 2, 3);
INSERT INTO keyless VALUES (1);
UPDATE keyless SET v = 2;
INSERT INTO nothing DEFAULT VALUES;
SELECT topic, key, op, before, after FROM test.records();

DROP TABLE crates, documents, long_keys, indexed, keyless, nothing;
SELECT pg_drop_replication_slot('regress');
