-- Rows that come, go or change without row events are sent again, or the status says what is lacking.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
CREATE TYPE colour AS ENUM ('red');
CREATE TABLE crates (id int PRIMARY KEY, qty int);
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
INSERT INTO crates VALUES (1, 1);
INSERT INTO parted VALUES (1);
CREATE FUNCTION pg_temp.unwell() RETURNS TABLE (state text, problem text, fix text) LANGUAGE sql AS $$
    SELECT cdc.wait('gaps');
    SELECT state, problem, fix FROM cdc.table_status WHERE state <> 'OK' ORDER BY problem;
$$;
SELECT cdc.create_pipeline('gaps', test.destination(), '{"schemas": false}');
SELECT cdc.add_table('gaps', 'crates'), cdc.add_table('gaps', 'parted');
SELECT cdc.start('gaps');
SELECT op, value FROM test.news('gaps.public.crates');
SELECT op, value FROM test.news('gaps.public.parted');

-- Values that change.
ALTER TABLE crates ALTER qty TYPE bigint USING qty * 100;
SELECT op, value FROM test.news('gaps.public.crates');
ALTER TABLE crates ADD paint colour DEFAULT 'red';
SELECT op, value FROM test.news('gaps.public.crates');
ALTER TABLE crates ADD twice bigint GENERATED ALWAYS AS (qty * 2) STORED;
SELECT op, value FROM test.news('gaps.public.crates');
ALTER TYPE colour RENAME VALUE 'red' TO 'ruby';
SELECT op, value FROM test.news('gaps.public.crates');
ALTER TABLE crates SET UNLOGGED;
UPDATE crates SET qty = 7;
ALTER TABLE crates SET LOGGED;
SELECT op, value FROM test.news('gaps.public.crates');

ALTER TABLE crates DROP paint, ADD paint int;
SELECT op, value FROM test.news('gaps.public.crates');
BEGIN;
ALTER TABLE crates ADD weight int DEFAULT 5;
CLUSTER crates USING crates_pkey;
COMMIT;
SELECT op, value FROM test.news('gaps.public.crates');

-- So does the key.
ALTER TABLE crates DROP CONSTRAINT crates_pkey, ADD PRIMARY KEY (weight);
SELECT op, key FROM test.news('gaps.public.crates');
ALTER TABLE crates DROP weight, ADD PRIMARY KEY (id);
SELECT op, key FROM test.news('gaps.public.crates');

-- Values that do not.
VACUUM FULL crates;
CLUSTER crates USING crates_pkey;
ALTER TABLE crates ADD note varchar(5), DROP paint, ALTER qty SET DEFAULT 1;
ALTER TABLE crates ALTER note TYPE text;
CREATE INDEX ON crates (qty);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
UPDATE crates SET qty = 8;
SELECT op, value FROM test.news('gaps.public.crates');

-- Of an attached partition, only that is read.
CREATE TABLE parted_3 AS SELECT 3 AS id;
ALTER TABLE parted_3 ADD PRIMARY KEY (id);
ALTER TABLE parted ATTACH PARTITION parted_3 FOR VALUES IN (3);
SELECT op, value FROM test.news('gaps.public.parted');
SELECT tbl, partition, state, reason FROM cdc.backfills ORDER BY id;
SELECT * FROM pg_temp.unwell();

-- Rows that vanish are left to a full backfill, after which a consumer sweeps.
ALTER TABLE parted DETACH PARTITION parted_3;
SELECT * FROM pg_temp.unwell();
SELECT state, warning FROM cdc.status;
SELECT cdc.backfill('gaps', 'parted');
SELECT * FROM pg_temp.unwell();
SELECT key, max(id COLLATE "C") < (SELECT value ->> 'stale_before' FROM test.consume('gaps.backfill')
                                   ORDER BY id COLLATE "C" DESC LIMIT 1) AS stale
FROM (SELECT key::jsonb, id FROM test.consume('gaps.public.parted')) m GROUP BY key ORDER BY key;
TRUNCATE parted_1;
DROP TABLE parted_2;
SELECT * FROM pg_temp.unwell();
SELECT cdc.backfill('gaps', 'parted');

-- With the option off, the status says so until a backfill has made up for it.
SELECT cdc.set_table_option('gaps', 'crates', 'backfill', false);
ALTER TABLE crates ADD origin text DEFAULT 'port';
SELECT * FROM pg_temp.unwell();
SELECT count(*) FROM test.news('gaps.public.crates');
SELECT cdc.backfill('gaps', 'crates', 'id > 1');
SELECT state FROM pg_temp.unwell();
SELECT cdc.backfill('gaps', 'crates'), cdc.set_table_option('gaps', 'crates', 'backfill', NULL);
SELECT op, value FROM test.news('gaps.public.crates');
SELECT * FROM pg_temp.unwell();

-- A table that was added by name is followed to its new topic, and what takes its place is not.
CREATE TABLE crates_new AS SELECT 2 AS id;
ALTER TABLE crates_new ADD PRIMARY KEY (id);
BEGIN;
ALTER TABLE crates RENAME TO crates_old;
ALTER TABLE crates_new RENAME TO crates;
COMMIT;
SELECT op, key FROM test.news('gaps.public.crates_old');
SELECT * FROM pg_temp.unwell();
DROP TABLE crates_old;
SELECT state, problem FROM pg_temp.unwell();
SELECT state, warning FROM cdc.status;
SELECT cdc.remove_table('gaps', tbl) FROM cdc.table_status WHERE state = 'DROPPED';

-- In a schema, the name is what counts.
CREATE SCHEMA app;
CREATE TABLE app.crates (id int PRIMARY KEY);
INSERT INTO app.crates VALUES (1);
SELECT cdc.add_schema('gaps', 'app');
SELECT op, key FROM test.news('gaps.app.crates');
BEGIN;
DROP TABLE app.crates;
ALTER TABLE crates SET SCHEMA app;
COMMIT;
SELECT op, key FROM test.news('gaps.app.crates');
SELECT value ->> 'status', value ->> 'topics', value ->> 'rows' FROM test.consume('gaps.backfill')
ORDER BY id COLLATE "C" DESC LIMIT 1;

-- A table that was held is sent once it is fit.
CREATE TABLE app.copied AS SELECT 5 AS id;
SELECT state FROM pg_temp.unwell();
ALTER TABLE app.copied ADD PRIMARY KEY (id);
SELECT op, key FROM test.news('gaps.app.copied');
SELECT * FROM pg_temp.unwell();

CREATE TABLE app.log AS SELECT 6 AS id;
SELECT state FROM pg_temp.unwell();
SELECT cdc.set_option('gaps', 'skip', 'update,delete');
SELECT op, value FROM test.news('gaps.app.log');
SELECT cdc.remove_table('gaps', 'app.log'), cdc.set_option('gaps', 'skip', NULL);

-- One that is held for a column's name stays so, whatever that column is called next.
CREATE TABLE app.people (id int PRIMARY KEY, ssn text);
SELECT cdc.exclude_columns('gaps', 'app.people', '{ssn}');
CREATE TABLE app.staged (LIKE app.people INCLUDING ALL);
INSERT INTO app.staged VALUES (1, 'private');
ALTER TABLE app.staged RENAME ssn TO ssn_old;
ALTER TABLE app.staged RENAME ssn_old TO number;
INSERT INTO app.staged VALUES (2, 'private');
SELECT * FROM pg_temp.unwell();
SELECT cdc.add_table('gaps', 'app.staged', exclude => '{number}');
SELECT op, value FROM test.news('gaps.app.staged');

-- An outbox's events do not happen again.
CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text NOT NULL, aggregateid text, payload text);
INSERT INTO outbox VALUES (1, 'order', 'a', 'placed');
SELECT cdc.add_table('gaps', 'outbox', options => '{"format": "outbox", "outbox_topic_prefix": "gaps."}');
SELECT value FROM test.news('gaps.order');
ALTER TABLE outbox ADD position bigserial;
SELECT count(*) FROM test.news('gaps.order');

-- A key is read again if its large value could not be read back.
CREATE TABLE app.docs (id int PRIMARY KEY, n int, numbers int[]);
ALTER TABLE app.docs ALTER numbers SET STORAGE EXTERNAL;
INSERT INTO app.docs SELECT id, 0, array_fill(id, '{3000}') FROM generate_series(1, 3) id;
SELECT count(*) FROM test.news('gaps.app.docs');
SELECT cdc.pause('gaps');
UPDATE app.docs SET n = 1 WHERE id = 2;
VACUUM FULL app.docs;
SELECT cdc.resume('gaps');
SELECT op, key, left(value ->> 'numbers', 8) FROM test.news('gaps.app.docs');
SELECT * FROM pg_temp.unwell();

SELECT cdc.drop_pipeline('gaps');
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP TABLE parted, parted_3, outbox;
DROP TYPE colour;
