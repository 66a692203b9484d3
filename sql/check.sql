-- cdc.check() on a server that is set up. tests/test_setup.py has one that is not.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE VIEW checked AS SELECT * FROM cdc.check() WHERE item <> 'output_plugin_libraries';
SELECT item, ok, fix FROM checked;

CREATE TABLE crates (id int PRIMARY KEY);
SELECT cdc.create_pipeline('good', test.destination()), cdc.add_table('good', 'crates');
-- The embedded broker has every topic that it is asked about.
SELECT item, ok, regexp_replace(detail, '^(1 exist, 0|0 exist, 1)', 'one') AS detail FROM cdc.check('good') WHERE item LIKE 'good:%';

ALTER TABLE crates REPLICA IDENTITY NOTHING;
SELECT cdc.create_pipeline('closed', 'kafka://127.0.0.1:1');
SELECT item, substring(detail FROM '^[^:]*:?\d*') AS detail, fix FROM checked WHERE NOT ok;
SELECT * FROM cdc.check('missing');

SELECT cdc.drop_pipeline('good'), cdc.drop_pipeline('closed');
DROP VIEW checked;
DROP TABLE crates;
