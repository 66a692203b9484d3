-- Compression of whole messages.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE TABLE docs (id int PRIMARY KEY, body text);
SELECT cdc.add_table('p', 'docs', compress => '{body}');

-- One kind of compression excludes the other, in either order.
SELECT cdc.set_option('p', 'message_compression', 'gzip');
SELECT cdc.reset_columns('p', 'docs', '{body}'), cdc.set_option('p', 'message_compression', 'GZIP');
SELECT cdc.compress_columns('p', 'docs', '{body}');
SELECT cdc.set_option('p', 'message_compression', 'zip');

-- The key stays as it is, and so does a tombstone.
SELECT cdc.drop_pipeline('p'), cdc.create_pipeline('p', test.destination(),
    '{"schemas": false, "message_compression": "gzip", "topic_prefix": "zipped"}');
SELECT cdc.add_table('p', 'docs');
SELECT cdc.start('p');
INSERT INTO docs VALUES (1, repeat('a', 10000));
DELETE FROM docs;
SELECT cdc.wait('p');
CREATE TEMP TABLE seen (line text);
SELECT format('kcat -C -q -e -b %s -t zipped.public.docs', brokers) AS kcat FROM test.kafka \gset
SELECT :'kcat' || ' -f "%k %h\n"' AS headers, :'kcat' || ' -c 1 -f %s | gunzip' AS first_value \gset
COPY seen FROM PROGRAM :'headers';
SELECT regexp_replace(line, '__cdc.id=[^,]*', 'id') FROM seen;
TRUNCATE seen;
COPY seen FROM PROGRAM :'first_value' (FORMAT csv, DELIMITER E'\t', QUOTE E'\b');
SELECT line::json ->> 'op', line::json #>> '{after,body}' = repeat('a', 10000) FROM seen;

SELECT cdc.drop_pipeline('p');
DROP TABLE docs;
