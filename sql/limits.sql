-- What is past a stated limit is refused.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE TABLE documents (id int PRIMARY KEY, body text, tree jsonb);
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}'), cdc.add_table('p', 'documents');
SELECT test.open_lasting_slot();

-- A row's size is known before it is read.
INSERT INTO documents VALUES (1, repeat(repeat('x', 1024), 257 * 1024));
SELECT count(*) FROM test.sent();
SELECT cdc.exclude_columns('p', 'documents', '{body}');
SELECT after FROM test.sent();

-- Nesting is limited by the stack, as it is in the server.
INSERT INTO documents VALUES (2, NULL, (repeat('[', 5000) || repeat(']', 5000))::jsonb);
SET max_stack_depth = '100kB';
\set VERBOSITY terse
SELECT count(*) FROM test.sent();
\set VERBOSITY default
RESET max_stack_depth;
SELECT length(after ->> 'tree') FROM test.sent();
SELECT pg_drop_replication_slot('regress');

-- Filled directly, since the calls would take a while.
CREATE TABLE one_more (id int PRIMARY KEY);
BEGIN;
INSERT INTO cdc._pipeline SELECT 'p' || g, 'kafka://localhost' FROM generate_series(2, 1000) g;
SELECT cdc.create_pipeline('one_more', 'kafka://localhost');
ROLLBACK;
BEGIN;
INSERT INTO cdc._table SELECT 'p', 4000000000 + g, '{}', '', '', false FROM generate_series(2, 100000) g;
SELECT cdc.add_table('p', 'one_more');
ROLLBACK;
VACUUM cdc._table;

SELECT cdc.drop_pipeline('p');
DROP TABLE documents, one_more;
