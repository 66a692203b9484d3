-- The flat format, the outbox route, and the messages that belong to no table.
\set SHOW_CONTEXT never
\pset format unaligned
\pset null -
SELECT test.open_lasting_slot();
CREATE FUNCTION pg_temp.seen(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (topic text, key json, value text, id text, headers jsonb) LANGUAGE sql AS $$
    SELECT m ->> 'topic', m -> 'key', m ->> 'value', substr(m #>> '{headers,__cdc.id}', 26),
           nullif((m -> 'headers')::jsonb - '__cdc.id', '{}')
    FROM test.decode(VARIADIC '{output,record,schemas,off,topic_prefix,p}' || options) m
$$;

CREATE TABLE crates (id int PRIMARY KEY, qty int);
INSERT INTO crates VALUES (1, 1);
UPDATE crates SET id = 2;
DELETE FROM crates;
TRUNCATE crates;
SELECT * FROM pg_temp.seen('format', 'flat');

CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload jsonb);
SELECT cdc.create_pipeline('p', 'kafka://localhost');
SELECT cdc.add_table('p', 'crates', options => '{"format": "outbox"}');
SELECT cdc.add_table('p', 'outbox', options => '{"format": "outbox"}');
ALTER TABLE outbox ALTER aggregatetype SET NOT NULL;
SELECT cdc.add_table('p', 'outbox', options => '{"format": "outbox", "outbox_payload_column": "aggregateid", "outbox_expand_json": true}');
SELECT cdc.add_table('p', 'outbox', options => '{"format": "outbox"}');
INSERT INTO outbox VALUES (1, 'order', 'o-1', '{"total": 5}'), (2, 'ä b', NULL, NULL);
UPDATE outbox SET aggregateid = 'other';
DELETE FROM outbox;
SELECT * FROM pg_temp.seen('pipeline', 'p');
INSERT INTO outbox VALUES (3, 'order', 'o-1', '{"total": 5}');
SELECT cdc.set_table_option('p', 'outbox', 'outbox_expand_json', true);
SELECT topic, key, value FROM cdc.preview('p', 'outbox');
INSERT INTO outbox VALUES (4, repeat('x', 250));
SELECT * FROM pg_temp.seen('pipeline', 'p');
-- A flat message says which row it is about only by its key.
CREATE TABLE keyless (note text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
SELECT cdc.add_table('p', 'keyless', options => '{"format": "flat"}');
DROP TABLE keyless;
SELECT cdc.drop_pipeline('p');
SELECT count(*) FROM test.decode();

-- A transaction's events are numbered, in all and for each table, between its begin and end.
BEGIN;
INSERT INTO crates VALUES (1), (2);
INSERT INTO outbox VALUES (5, 'order');
SELECT pg_logical_emit_message(true, 'audit', 'hello') > '0/0';
UPDATE crates SET id = 3 WHERE id = 1;
COMMIT;
SELECT topic, id, coalesce(value::json ->> 'op', value::json ->> 'status') AS op,
       (value::jsonb -> 'transaction') || '{"id": 0}' AS block,
       coalesce(value::json -> 'message', value::json -> 'data_collections') AS more
FROM pg_temp.seen('transaction_metadata', 'on');

-- A message outside a transaction comes at once, even if its sender rolls back.
BEGIN;
SELECT pg_logical_emit_message(false, 'alone', 'a') > '0/0', pg_logical_emit_message(true, 'undone', 'b') > '0/0';
ROLLBACK;
INSERT INTO crates VALUES (4);
SELECT topic, key, value::json #> '{source,txId}' IS NOT NULL AND value::json #>> '{source,txId}' IS NULL AS no_xid
FROM pg_temp.seen();
SELECT pg_logical_emit_message(true, 'audit', 'hello') > '0/0';
INSERT INTO crates VALUES (5);
SELECT topic FROM pg_temp.seen('logical_messages', 'off');

-- Each partition can have a topic of its own, and is then truncated by itself.
CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE events_1 PARTITION OF events DEFAULT;
INSERT INTO events VALUES (1);
TRUNCATE events;
TRUNCATE events_1;
SELECT topic, op FROM test.records('topic_per_partition', 'on');

DROP TABLE crates, outbox, events;
SELECT pg_drop_replication_slot('regress');
