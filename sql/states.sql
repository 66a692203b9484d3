-- The eight states of a pipeline, and the ways between them.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
CREATE TABLE crates (id int PRIMARY KEY, note text);
INSERT INTO crates VALUES (1);
CREATE VIEW seen AS SELECT state, (SELECT count(*) FROM test.slots) AS slots FROM cdc.status;
SELECT cdc.create_pipeline('life', test.destination(), '{"schemas": false}'), cdc.add_table('life', 'crates');
SELECT * FROM seen;
SELECT cdc.stop('life');
SELECT cdc.resume('life');

SELECT cdc.start('life');
SELECT op, key FROM test.news('life.public.crates');
SELECT * FROM seen;
SELECT cdc.set_option('life', 'mode', 'load');

-- Stopping discards nothing unless it is told to.
SELECT cdc.pause('life');
SELECT * FROM seen;
INSERT INTO crates VALUES (2);
SELECT cdc.stop('life');
SELECT cdc.resume('life');
SELECT cdc.stop('life');
SELECT * FROM seen;
SELECT key FROM test.consume('life.public.crates');
SELECT cdc.stop('life');
SELECT cdc.resume('life');
SELECT cdc.pause('life');
SELECT cdc.wait('life');
SELECT cdc.backfill('life', 'crates');

-- A later start is a new run, with a new backfill.
INSERT INTO crates VALUES (3);
SELECT cdc.start('life');
SELECT op, key FROM test.news('life.public.crates') OFFSET 1;
SELECT cdc.pause('life');
CREATE TABLE uncaptured AS SELECT 1;
SELECT cdc.stop('life');

SELECT cdc.set_option('life', 'kafka.message.max.bytes', '10kB'), cdc.set_option('life', 'backfill', false);
SELECT cdc.start('life');
UPDATE crates SET note = repeat('x', 20000) WHERE id = 3;
CALL test.await($$SELECT state = 'FAILED' FROM seen$$);
SELECT * FROM seen;
SELECT cdc.stop('life');
SELECT cdc.stop('life', force => true);
SELECT * FROM seen;
UPDATE crates SET note = NULL;

-- The event limit ends the run with the transaction that reaches it.
SELECT cdc.set_option('life', 'event_limit', 3);
SELECT cdc.start('life');
INSERT INTO crates VALUES (4), (5);
SELECT cdc.wait('life');
SELECT cdc.pause('life');
INSERT INTO crates VALUES (6), (7);
INSERT INTO crates VALUES (8);
SELECT cdc.resume('life');
SELECT op, key FROM test.news('life.public.crates');
SELECT * FROM seen;
SELECT cdc.resume('life');
SELECT cdc.stop('life');

-- A backfill has no transactions, so it ends at the very row.
SELECT cdc.set_option('life', 'backfill', NULL);
SELECT cdc.start('life');
SELECT op, key FROM test.news('life.public.crates');
SELECT state, rows_sent FROM cdc.backfills;
SELECT * FROM seen;

-- The time limit goes by when a transaction committed, however late it is decoded.
SELECT cdc.set_option('life', 'event_limit', NULL), cdc.set_option('life', 'backfill', false);
SELECT cdc.start('life');
SELECT cdc.pause('life');
INSERT INTO crates VALUES (9);
SELECT cdc.set_option('life', 'time_limit', ceil(extract(epoch FROM clock_timestamp() - started_at)) || ' s'),
       pg_sleep(1)
FROM cdc.status;
INSERT INTO crates VALUES (10);
SELECT cdc.resume('life');
SELECT op, key FROM test.news('life.public.crates');
SELECT * FROM seen;

-- It also ends a run in which nothing happens.
SELECT cdc.set_option('life', 'time_limit', '1s');
SELECT cdc.start('life');
CALL test.await($$SELECT state = 'TIME_LIMIT_REACHED' AND slots = 0 FROM seen$$);

-- A load copies once.
DELETE FROM crates WHERE id > 2;
SELECT cdc.set_option('life', 'time_limit', NULL), cdc.set_option('life', 'mode', ' Load');
SELECT cdc.start('life');
SELECT op, key FROM test.news('life.public.crates');
SELECT * FROM seen;
SELECT cdc.resume('life');
SELECT item FROM cdc.check() WHERE NOT ok;

-- One that leaves a table out says so.
CREATE SCHEMA app;
SELECT cdc.add_schema('life', 'app');
CREATE TABLE app.keyless AS SELECT 1 AS id;
SELECT cdc.start('life');
SELECT count(*) FROM test.news('life.public.crates');
SELECT state, warning FROM cdc.status;
SELECT cdc.remove_schema('life', 'app');
DROP SCHEMA app CASCADE;

-- Moving. What the old destination has not acknowledged goes to the new one.
SELECT cdc.set_option('life', 'mode', NULL), cdc.set_destination('life', 'kafka://localhost:1');
SELECT cdc.start('life');
INSERT INTO crates VALUES (3);
SELECT cdc.set_destination('life', test.destination());
SELECT cdc.set_destination('life', 'localhost');
SELECT cdc.set_destination('life', test.destination(), backfill => false);
SELECT op, key FROM test.news('life.public.crates');
SELECT cdc.set_destination('life', test.destination() || ',localhost:1');
SELECT count(*) FROM test.news('life.public.crates');
SELECT cdc.set_destination('life', test.destination(), backfill => true);
SELECT op, key FROM test.news('life.public.crates');

SELECT cdc.drop_pipeline('life');
DROP VIEW seen;
DROP TABLE crates, uncaptured;
