-- Exclusion and inclusion of columns.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE TABLE people (id int PRIMARY KEY, name text, ssn text, "Mixed Case" text);
ALTER TABLE people REPLICA IDENTITY FULL;
SELECT cdc.add_table('p', 'people', exclude => '{ssn}');
INSERT INTO people VALUES (1, 'a', 'secret', 'm');
UPDATE people SET ssn = 'other';
DELETE FROM people;
SELECT op, before, after FROM test.sent();

-- A rule holds for changes that are older than it. Names are taken as stored, or as SQL reads them.
INSERT INTO people VALUES (2, 'a', 'secret', 'm');
SELECT cdc.exclude_columns('p', 'people', '{"Mixed Case", " NAME "}');
SELECT after FROM test.sent();
SELECT cdc.reset_columns('p', 'people', '{name,"Mixed Case"}');

-- It follows a renamed column, and stays with the old name as well.
ALTER TABLE people RENAME ssn TO tax_id;
UPDATE people SET name = 'b';
ALTER TABLE people ADD ssn text DEFAULT 'secret', DROP tax_id;
UPDATE people SET name = 'c';
SELECT after FROM test.sent();
SELECT column_name, rule, reason FROM cdc.columns ORDER BY 1;
SELECT cdc.reset_columns('p', 'people', '{tax_id,ssn}');
SELECT count(*) FROM cdc.columns WHERE rule = 'exclude';

-- Under a list of included columns, a new one stays private, even with an included one's old name.
CREATE TABLE accounts (id int PRIMARY KEY, plan text, iban text);
SELECT cdc.add_table('p', 'accounts', include => '{id,plan}');
ALTER TABLE accounts RENAME plan TO tier;
ALTER TABLE accounts ADD plan text, ADD city text;
INSERT INTO accounts VALUES (1, 'gold', 'secret', 'secret', 'Oslo');
SELECT after FROM test.sent();
SELECT cdc.include_columns('p', 'accounts', '{city}');
SELECT column_name, rule, reason FROM cdc.columns WHERE tbl = 'accounts'::regclass ORDER BY 1;

-- What is computed from a protected column needs a rule of its own. One added later is left out.
CREATE TABLE cards (id int PRIMARY KEY, pan text, last4 text GENERATED ALWAYS AS (right(pan, 4)) STORED);
SELECT cdc.add_table('p', 'cards', exclude => '{pan}');
SELECT cdc.add_table('p', 'cards', exclude => '{pan,last4}');
SELECT cdc.reset_columns('p', 'cards', '{last4}');
ALTER TABLE cards ADD copy text GENERATED ALWAYS AS (pan) STORED;
INSERT INTO cards VALUES (1, '4111111111111234');
SELECT after FROM test.sent();
SELECT column_name, rule, reason FROM cdc.columns WHERE tbl = 'cards'::regclass ORDER BY 1;

-- A table that a schema brings is held if it looks like a protected one.
CREATE SCHEMA staging;
SELECT cdc.add_schema('p', 'staging');
CREATE TABLE staging.cards_new (id int PRIMARY KEY, "PAN" text);
CREATE TABLE staging.other (id int PRIMARY KEY);
INSERT INTO staging.cards_new VALUES (1, 'secret');
INSERT INTO staging.other VALUES (1);
SELECT topic, after FROM test.sent();
SELECT tbl, state, problem, fix FROM cdc.table_status WHERE state = 'HELD';
SELECT * FROM cdc.preview('p', 'staging.cards_new');
SELECT cdc.set_table_option('p', 'staging.cards_new', 'history', true);
SELECT cdc.compress_columns('p', 'staging.cards_new', '{PAN}');
SELECT cdc.add_table('p', 'staging.cards_new', exclude => '{PAN}');
INSERT INTO staging.cards_new VALUES (2, 'secret');
SELECT topic, after FROM test.sent();
-- Protecting each such column releases it too.
CREATE TABLE staging.both (id int PRIMARY KEY, pan text, iban text);
SELECT cdc.exclude_columns('p', 'staging.both', '{pan}');
SELECT cdc.exclude_columns('p', 'staging.both', '{pan,iban}');
INSERT INTO staging.both VALUES (1, 'secret', 'secret');
SELECT topic, after FROM test.sent();
SELECT cdc.remove_schema('p', 'staging');

SELECT cdc.exclude_columns('p', 'people', '{nothing}');
SELECT cdc.exclude_columns('p', 'people', '{ctid}');
SELECT cdc.exclude_columns('p', 'people', '{NULL}');
SELECT cdc.exclude_columns('p', 'people', NULL);
SELECT cdc.reset_columns('p', 'people', NULL);
SELECT cdc.exclude_columns('p', 'people', '{id}');
SELECT cdc.include_columns('p', 'people', '{name}');
SELECT cdc.add_table('p', 'people', include => '{id}', exclude => '{name}');
SELECT cdc.include_columns('p', 'cards', '{id,pan}');
SELECT cdc.compress_columns('p', 'cards', '{pan}');
SELECT cdc.compress_columns('p', 'accounts', '{iban}');
SELECT cdc.set_table_option('p', 'cards', 'key_columns', 'pan');
SELECT cdc.exclude_columns('p', 'staging.other', '{id}');

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
DROP TABLE people, accounts, cards, staging.cards_new, staging.both, staging.other;
DROP SCHEMA staging;
