-- A pipeline's slot and worker follow the transactions that start, pause and drop it.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE TABLE crates (id int PRIMARY KEY);
SELECT cdc.create_pipeline('runs', test.destination(), '{"schemas": false}'), cdc.add_table('runs', 'crates');
CREATE VIEW seen AS
    SELECT state, worker_pid IS NOT NULL AS has_worker, (SELECT count(*) FROM test.slots) AS slots
    FROM cdc.status;
SELECT cdc.wait('runs');
SELECT cdc.pause('runs');

-- An abort leaves no slot.
BEGIN;
SELECT cdc.start('runs');
SELECT * FROM seen;
ROLLBACK;
SELECT * FROM seen;
BEGIN;
SAVEPOINT s;
SELECT cdc.start('runs');
ROLLBACK TO s;
COMMIT;
SELECT * FROM seen;

-- What was rolled back to a savepoint does not count as configuring.
BEGIN;
SAVEPOINT s;
SELECT cdc.set_option('runs', 'skip', 'delete');
ROLLBACK TO s;
SELECT cdc._flush_wal() > '0/0' AS may_wait;
COMMIT;

-- Everything after the call is captured, beginning with its own transaction.
BEGIN;
SELECT cdc.start('runs');
INSERT INTO crates VALUES (1);
SAVEPOINT s;
SELECT cdc.wait('runs');
ROLLBACK TO s;
COMMIT;
SELECT cdc.start('runs');
SELECT cdc.wait('runs');
SELECT * FROM seen;

-- A pause keeps the slot, and with it the changes.
SELECT cdc.pause('runs'), cdc.pause('runs');
SELECT * FROM seen;
INSERT INTO crates VALUES (2);
SELECT lag_bytes > 0 AS behind, lag > '0' AS late, retained_wal_bytes >= lag_bytes AS retained FROM cdc.status;
SELECT cdc.wait('runs');
SELECT cdc.start('runs');
SELECT cdc.resume('runs'), cdc.resume('runs');
SELECT cdc.wait('runs');

-- A drop that is rolled back takes nothing away.
BEGIN;
SELECT cdc.drop_pipeline('runs');
ROLLBACK;
BEGIN;
SAVEPOINT s;
SELECT cdc.drop_pipeline('runs');
ROLLBACK TO s;
COMMIT;
INSERT INTO crates VALUES (3);
SELECT cdc.wait('runs');
SELECT key FROM test.consume('runs.public.crates');

SELECT cdc.drop_pipeline('runs');
SELECT count(*) FROM test.slots;

-- A transaction that has written, such as a migration, leaves the slot to the worker.
BEGIN;
SELECT cdc.create_pipeline('migrated', test.destination(), '{"schemas": false}');
SELECT cdc.add_table('migrated', 'crates');
SELECT cdc.start('migrated');
COMMIT;
SELECT cdc.wait('migrated');
INSERT INTO crates VALUES (4);
SELECT cdc.wait('migrated');
SELECT key FROM test.consume('migrated.public.crates');

-- Dropping the extension drops its slots.
DROP VIEW seen;
DROP EXTENSION cdc_decoder;
SELECT count(*) FROM test.slots;
CREATE EXTENSION cdc_decoder;
DROP TABLE crates;
