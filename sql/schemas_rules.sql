-- No call, and no ALTER TABLE of another table, silently holds a table that a schema has brought.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA app;
CREATE TABLE app.users (id int PRIMARY KEY, name text, email text);
CREATE TABLE app.products (id int PRIMARY KEY, name text, notes text);
CREATE TABLE app.letters (id int PRIMARY KEY, email text);
SELECT cdc.create_pipeline('ruled', test.destination()), cdc.add_schema('ruled', 'app');
SELECT cdc.set_option('ruled', 'soft_delete', true);

-- Before the start, nothing can be lost yet.
SELECT cdc.exclude_columns('ruled', 'app.users', '{email}');
SELECT cdc.exclude_columns('ruled', 'app.letters', '{email}');
SELECT cdc.start('ruled');
SELECT cdc.exclude_columns('ruled', 'app.users', '{name}');
SELECT cdc.include_columns('ruled', 'app.users', '{id,name}');
ALTER TABLE app.users ADD notes text, ADD phone text;
CREATE TABLE app.calls (id int PRIMARY KEY, phone text);
SELECT tbl, state FROM cdc.table_status ORDER BY tbl::text;

SELECT cdc.add_table('ruled', 'app.calls');
SELECT cdc.remove_table('ruled', 'app.users');

SELECT cdc.drop_pipeline('ruled');
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
