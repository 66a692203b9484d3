-- An event that cannot be delivered stops the pipeline, and there are ways on.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
CREATE TABLE crates (id int PRIMARY KEY, qty int DEFAULT 1, note text);
ALTER TABLE crates REPLICA IDENTITY FULL;
CREATE FUNCTION pg_temp.masked(text) RETURNS text
    RETURN regexp_replace(regexp_replace($1, '[0-9A-F]{16}-', 'LSN-'), '\m20\d{3}\M', 'about 20000');
CREATE VIEW failure AS SELECT pg_temp.masked(last_error), pg_temp.masked(failed_event) AS event FROM cdc.status;
\set failed 'CALL test.await($$SELECT state = \'FAILED\' FROM cdc.status$$)'
SELECT cdc.create_pipeline('refused', test.destination(), '{"schemas": false, "kafka.message.max.bytes": "10kB"}');
SELECT cdc.add_table('refused', 'crates');
SELECT cdc.start('refused');
SELECT cdc.wait('refused');
SELECT cdc.skip_event('refused', 'none');

-- What came before it is delivered, and nothing after it.
INSERT INTO crates VALUES (1, 1, 'small'), (2, 1, repeat('x', 20000)), (3, 1, 'small');
:failed;
SELECT * FROM failure;
SELECT key FROM test.consume('refused.public.crates');
SELECT cdc.resume('refused');
:failed;

-- Raising the limit.
SELECT cdc.set_option('refused', 'kafka.message.max.bytes', '30kB'), cdc.resume('refused');
SELECT key, length(value ->> 'note') FROM test.news('refused.public.crates');
SELECT state, last_error, failed_event FROM cdc.status;

-- Compressing the column.
SELECT cdc.set_option('refused', 'kafka.message.max.bytes', '10kB');
INSERT INTO crates VALUES (4, 1, repeat('x', 20000));
:failed;
SELECT cdc.compress_columns('refused', 'crates', '{note}'), cdc.resume('refused');
SELECT key, length(cdc.decompress(value ->> 'note')) FROM test.news('refused.public.crates');
SELECT cdc.reset_columns('refused', 'crates', '{note}');

-- Skipping it. That is one event, and the table says that it lacks it.
INSERT INTO crates VALUES (5, 1, repeat('x', 20000)), (6, 1, 'small'), (7, 1, repeat('x', 20000));
:failed;
\set VERBOSITY terse
SELECT cdc.skip_event('refused', 'another');
\set VERBOSITY default
SELECT cdc.skip_event('refused', ' ' || lower(failed_event)) FROM cdc.status;
:failed;
SELECT event FROM failure;

-- A dead letter.
SELECT cdc.set_option('refused', 'on_error', 'dead_letter'), cdc.resume('refused');
SELECT key FROM test.news('refused.public.crates');
SELECT value ->> 'id' = id, pg_temp.masked((value::jsonb - 'id')::text) FROM test.news('refused.dead_letter');
SELECT state, dead_letters, warning FROM cdc.status;
SELECT problem FROM cdc.table_status;

-- A row that cannot be encoded. Nothing tells its values.
DELETE FROM crates WHERE id = 1;
SELECT count(*) FROM test.news('refused.public.crates');
SELECT cdc.set_table_option('refused', 'crates', 'row_filter', '100 / qty > 0');
INSERT INTO crates VALUES (8, 0, 'private'), (9, 1, 'small');
SELECT key FROM test.news('refused.public.crates');
SELECT value::jsonb - 'id' FROM test.news('refused.dead_letter');
SELECT cdc.set_option('refused', 'on_error', NULL);
INSERT INTO crates VALUES (10, 0, 'private'), (11, 1, 'small');
:failed;
SELECT * FROM failure;
SELECT cdc.skip_event('refused', failed_event) FROM cdc.status;
SELECT key FROM test.news('refused.public.crates');

-- A backfilled row has another id each time, and is skipped all the same, with its history.
SELECT cdc.set_table_option('refused', 'crates', 'history', true);
SELECT cdc.backfill('refused', 'crates', 'id IN (7, 8, 9)');
:failed;
SELECT substring(last_error FROM 'with key \S*') FROM cdc.status;
SELECT cdc.skip_event('refused', failed_event) FROM cdc.status;
:failed;
SELECT substring(last_error FROM 'with key \S*') FROM cdc.status;
SELECT cdc.skip_event('refused', failed_event) FROM cdc.status;
SELECT op, key FROM test.news('refused.public.crates');

-- A skip that finds nothing to skip does not wait for a later backfill.
SELECT cdc.backfill('refused', 'crates', 'id = 7');
:failed;
SELECT cdc.cancel_backfill('refused', 'crates'), cdc.skip_event('refused', failed_event) FROM cdc.status;
CALL test.await($$SELECT bool_and(used_at > '0/0') FROM cdc._refusal$$);
SELECT cdc.set_option('refused', 'kafka.message.max.bytes', '30kB'), cdc.backfill('refused', 'crates', 'id = 7');
SELECT op, key FROM test.news('refused.public.crates');
SELECT cdc.set_option('refused', 'kafka.message.max.bytes', '10kB');

-- A logical message, which any role can write.
SELECT pg_logical_emit_message(true, 'large', repeat('x', 15000)) > '0/0';
:failed;
SELECT * FROM failure;
SELECT cdc.skip_event('refused', failed_event) FROM cdc.status;
SELECT cdc.wait('refused');

SELECT cdc.drop_pipeline('refused');
DROP VIEW failure;
DROP TABLE crates;
