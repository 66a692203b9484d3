-- One insert, update and delete under each option that shapes rows, and under all.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE TABLE crates (id int PRIMARY KEY, qty int);
ALTER TABLE crates REPLICA IDENTITY FULL;

-- Clocks and positions are masked.
CREATE FUNCTION pg_temp.messages() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(regexp_replace(regexp_replace(
        concat_ws(' ', topic, key, op, before, after, headers),
        '\d{4}-\d\d-\d\dT[0-9:.]+Z', 'TIME', 'g'), '[0-9A-F]{16}-[0-9A-F]{10}-(\d)', 'ID-\1', 'g'),
        '(ts_ms|lsn|transaction_id)\\":\d+', '\1\\":N', 'g')
    FROM test.sent()
$$;
CREATE PROCEDURE pg_temp.configure(options jsonb) LANGUAGE sql AS $$
    SET LOCAL client_min_messages = warning;
    SELECT cdc.remove_table('p', 'crates');
    SELECT cdc.add_table('p', 'crates', options => options);
$$;
\set write 'INSERT INTO crates VALUES (1, 5) \\; UPDATE crates SET qty = 50 \\; DELETE FROM crates;'
\set messages 'SELECT pg_temp.messages();'

CALL pg_temp.configure('{"soft_delete": true}');
:write :messages
CALL pg_temp.configure('{"history": true}');
:write :messages
CALL pg_temp.configure('{"skip": "delete"}');
:write :messages
CALL pg_temp.configure('{"skip": "Insert, update"}');
:write :messages
CALL pg_temp.configure('{"alias": "boxes"}');
:write :messages
CALL pg_temp.configure('{"system_columns": "all"}');
:write :messages
CALL pg_temp.configure('{"system_columns": "operation", "system_column_prefix": "_", "static_columns": {"region": "e\"u"}}');
:write :messages
CALL pg_temp.configure('{"row_filter": "qty < 10"}');
:write :messages
CALL pg_temp.configure('{"row_filter": "qty > 10"}');
:write :messages
CALL pg_temp.configure('{"row_filter": "id = 2"}');
:write :messages
CALL pg_temp.configure('{"soft_delete": true, "history": true, "skip": "update", "alias": "boxes",
                         "system_columns": "operation,db_updated_at", "row_filter": "qty > 0"}');
:write :messages

-- A row that leaves the filter, or its key, is deleted softly too.
CALL pg_temp.configure('{"soft_delete": true, "history": true, "row_filter": "qty < 10"}');
INSERT INTO crates VALUES (1, 5);
UPDATE crates SET id = 2;
UPDATE crates SET qty = NULL;
TRUNCATE crates;
:messages

-- Who skips deletes gets none for a changed key either. The history has every change.
CALL pg_temp.configure('{"skip": "delete", "history": true}');
INSERT INTO crates VALUES (1, 5);
UPDATE crates SET id = 2;
DELETE FROM crates;
:messages

-- An update that changes no published column can be skipped.
CALL pg_temp.configure('{"skip": "unchanged"}');
ALTER TABLE crates ADD hidden int;
SELECT cdc.exclude_columns('p', 'crates', '{hidden}');
INSERT INTO crates VALUES (1, 5);
UPDATE crates SET qty = 5;
UPDATE crates SET hidden = 1;
UPDATE crates SET qty = NULL;
DELETE FROM crates;
:messages
ALTER TABLE crates DROP hidden;

-- What needs old values is refused where the WAL has none.
ALTER TABLE crates REPLICA IDENTITY DEFAULT;
CALL pg_temp.configure('{"soft_delete": true}');
CALL pg_temp.configure('{"skip": "unchanged"}');
CALL pg_temp.configure('{"row_filter": "qty > 1"}');
SELECT cdc.remove_table('p', 'crates'), cdc.add_table('p', 'crates', history => true, options => '{"row_filter": "id = 1"}');
:write :messages

-- An update from before the table was fit for soft deletes still arrives.
CALL pg_temp.configure('{"row_filter": "date ''2020-01-01'' + id < ''2030-01-01'' AND id::text <> ''now''"}');
INSERT INTO crates VALUES (1, 5);
UPDATE crates SET qty = 6;
ALTER TABLE crates REPLICA IDENTITY FULL;
SELECT cdc.set_table_option('p', 'crates', 'soft_delete', true), cdc.set_table_option('p', 'crates', 'history', true);
DELETE FROM crates;
:messages

CALL pg_temp.configure('{"row_filter": "random() > 0.5"}');
CALL pg_temp.configure('{"row_filter": "date ''2020-01-01'' + id < '' Today''"}');
CALL pg_temp.configure('{"row_filter": "crates.id = 1"}');
CALL pg_temp.configure('{"row_filter": "id IN (SELECT 1)"}');
CALL pg_temp.configure('{"row_filter": "nothing = 1"}');
CALL pg_temp.configure('{"row_filter": "id"}');
CALL pg_temp.configure('{"row_filter": "true; DROP TABLE crates"}');
CALL pg_temp.configure('{"row_filter": "true FROM crates"}');
CALL pg_temp.configure('{"row_filter": "xmin::text = ''1''"}');
CALL pg_temp.configure('{"static_columns": {"qty": "1"}}');
CALL pg_temp.configure('{"static_columns": "region"}');
CALL pg_temp.configure('{"system_columns": "colour"}');
CALL pg_temp.configure('{"alias": ""}');
CREATE TABLE crates__history (id int PRIMARY KEY);
SELECT cdc.add_table('p', 'crates__history');
SELECT cdc.add_table('p', 'crates__history', alias => 'crates');

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
DROP TABLE crates, crates__history;
