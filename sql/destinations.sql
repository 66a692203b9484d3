-- URLs of databases and NATS, and what a table needs for a copy.
\set SHOW_CONTEXT never
\pset format unaligned

-- A URL as people type it. Its password is kept apart.
SELECT test.spelled(url) FROM unnest(ARRAY[
    ' Postgres://Ann:p@ss:w%2Frd@DB.example.com/Sales ',
    'postgresql://ann@a:1,[::1]/größe?SSLMODE=Verify-Full',
    'postgresql:///sales?host=/run/postgresql&port=5433&user=ann&password=a%26b',
    'mariadb://ann:pw@db/sales',
    'nats://token@a,b:1/',
    'nats://ann:pw@a?sslmode=require']) url;

-- What is wrong with one is said without repeating it.
SELECT test.spelled(url) FROM unnest(ARRAY[
    'postgresql://ann:pw@db', 'postgresql://ann:pw', 'postgresql://ann:p/w@db/sales',
    'postgresql://ann:100%@db/sales', 'postgresql://ann:%00@db/sales',
    'postgresql://db/sales?sslmode=prefer', 'postgresql://db/sales?passfile=/etc/passwd',
    'mysql://a,b/sales', 'mysql:///sales', 'nats://a/subject', 'oracle://ann:pw@db/sales',
    'mysql://db/' || repeat('x', 9000)]) url;

CREATE SCHEMA north;
CREATE SCHEMA south;
CREATE TABLE north.sales (id int PRIMARY KEY, at timestamptz NOT NULL, note text);
CREATE TABLE south."Sales" (id int PRIMARY KEY);
CREATE TABLE north.log (note text);
ALTER TABLE north.log REPLICA IDENTITY FULL;
SELECT cdc.create_pipeline('copy', 'postgresql://ann:pw@localhost:1/w');
SELECT destination FROM cdc.pipelines WHERE pipeline = 'copy';
SELECT arguments FROM cdc.audit_log WHERE pipeline = 'copy';

-- A soft delete needs no more than the key here. A preview shows the row as a message.
SELECT cdc.add_table('copy', 'north.sales', soft_delete => true), cdc.add_table('copy', 'south."Sales"');
SELECT tbl, topic FROM cdc.tables WHERE pipeline = 'copy' ORDER BY 2;
INSERT INTO south."Sales" VALUES (1);
SELECT key::jsonb -> 'payload' FROM cdc.preview('copy', 'south."Sales"');

-- Two tables cannot have one copy, and a move must suit all of them.
SELECT cdc.set_destination('copy', 'mysql://localhost:1/w');
SELECT cdc.set_destination('copy', 'kafka://localhost:1');
SELECT cdc.remove_table('copy', 'south."Sales"'), cdc.set_option('copy', 'destination_schema', 'all');
SELECT cdc.add_table('copy', 'south."Sales"', alias => 'sales');
SELECT cdc.add_table('copy', 'south."Sales"', alias => repeat('x', 60), history => true);
SELECT cdc.set_option('copy', 'destination_schema', 'PG_catalog');

-- What places a row must be there in deletes too.
SELECT cdc.set_table_option('copy', 'north.sales', 'soft_partition_column', 'at');
SELECT cdc.set_table_option('copy', 'north.sales', 'merge_predicates', 'at');
SELECT cdc.set_table_option('copy', 'north.sales', 'soft_partition_column', 'note');
SELECT cdc.set_table_option('copy', 'north.sales', 'merge_predicates', 'note');
SELECT cdc.set_table_option('copy', 'north.sales', 'merge_predicates', 'day');
SELECT cdc.add_table('copy', 'north.log', soft_delete => true);
SELECT cdc.set_table_option('copy', 'north.sales', 'format', 'outbox');

SELECT cdc.drop_pipeline('copy');
SET client_min_messages = warning;
DROP SCHEMA north, south CASCADE;
