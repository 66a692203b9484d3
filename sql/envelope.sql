-- The envelope, with and without its schema, through the plugin on its own.
\pset format unaligned
SELECT test.open_slot();
CREATE TABLE crates (id serial PRIMARY KEY, qty int NOT NULL DEFAULT 1, "x""y" text DEFAULT 'none');

CREATE FUNCTION pg_temp.masked(message json) RETURNS text LANGUAGE sql AS $$
    SELECT replace(regexp_replace(regexp_replace(message::text,
        '"(ts_[mun]s|txId|lsn)":\d+', '"\1":0', 'g'), '\\"\d+\\"', '\\"0\\"', 'g'),
        current_database(), 'DB')
$$;

-- Only NOT NULL columns declare a default: JsonConverter would turn a null into it.
INSERT INTO crates VALUES (DEFAULT, 2, NULL);
SELECT pg_temp.masked(m) FROM test.decode() m;

UPDATE crates SET qty = 3;
SELECT pg_temp.masked(m) FROM test.decode('schemas', 'off') m;

-- A delete invents no value for a NOT NULL column, and its schema allows for that.
DELETE FROM crates;
SELECT m #> '{key}' AS key, m #> '{value,payload,before}' AS before,
       m #> '{value,schema,fields,0,fields,1}' AS qty_before,
       m #> '{value,schema,fields,1,fields,1}' AS qty_after
FROM test.decode('output', 'record', 'topic_prefix', 'p') m;

-- The source names the transaction, and its times are one instant in three units.
BEGIN;
INSERT INTO crates VALUES (2), (3);
SELECT pg_current_xact_id()::xid AS xid, clock_timestamp() AS before_commit \gset
COMMIT;
SELECT clock_timestamp() AS after_commit \gset
INSERT INTO crates VALUES (4);
CREATE TEMP TABLE seen AS
    SELECT n, m::jsonb #> '{value,source}' AS source, m #>> '{headers,__cdc.id}' AS id
    FROM test.decode('schemas', 'off', 'output', 'record') WITH ORDINALITY d (m, n);
SELECT n, source ->> 'txId' = :'xid' AS same_xid,
       'epoch'::timestamptz + (source ->> 'ts_us' || ' us')::interval
           BETWEEN :'before_commit' AND :'after_commit' AS at_commit,
       (source ->> 'ts_ms')::bigint = (source ->> 'ts_us')::bigint / 1000 AS ms,
       (source ->> 'ts_ns')::bigint = (source ->> 'ts_us')::bigint * 1000 AS ns,
       (source ->> 'sequence')::jsonb ->> 0 IS NULL AS first_commit,
       (source ->> 'sequence')::jsonb ->> 1 = source ->> 'lsn' AS own_lsn,
       substr(id, 17) AS id_suffix
FROM seen ORDER BY id COLLATE "C";

-- A transaction that was applied from elsewhere names its origin.
SELECT pg_replication_origin_create('regress_origin') > 0;
SELECT pg_replication_origin_session_setup('regress_origin');
BEGIN;
SELECT pg_replication_origin_xact_setup('0/10', now());
INSERT INTO crates VALUES (5);
COMMIT;
SELECT pg_replication_origin_session_reset();
SELECT m #>> '{source,origin}' AS origin, m #>> '{source,origin_lsn}' AS lsn
FROM test.decode('schemas', 'off') m;
SELECT pg_replication_origin_drop('regress_origin');

DROP TABLE crates;
SELECT pg_drop_replication_slot('regress');
