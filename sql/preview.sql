-- cdc.preview() shows rows as messages, without a slot or a broker.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE TABLE crates (id int PRIMARY KEY, gone int, note text);
ALTER TABLE crates DROP gone;
INSERT INTO crates VALUES (1, 'a'), (2, repeat('b', 100000)), (3, NULL);
SELECT cdc.create_pipeline('shop', 'kafka://localhost:1');
SELECT * FROM cdc.preview('shop', 'crates');
SELECT cdc.add_table('shop', 'crates');

SELECT topic, key, headers, value::json #> '{payload,after}' AS after FROM cdc.preview('shop', 'crates');

SELECT cdc.set_option('shop', 'schemas', false);
SELECT key, value::json ->> 'op' AS op, length(value::json #>> '{after,note}') AS note
FROM cdc.preview('shop', 'crates', 10);
SELECT count(*) FROM cdc.preview('shop', 'crates', 0);
SELECT count(*) FROM cdc.preview('shop', 'crates', -1);

SELECT cdc.drop_pipeline('shop');
DROP TABLE crates;
