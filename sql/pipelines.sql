-- Creating and dropping pipelines.
\set SHOW_CONTEXT never

SELECT cdc.create_pipeline('shop', 'kafka://localhost:9092');
SELECT cdc.create_pipeline('Two-2.b', '  KAFKA://Broker-1 , [::1]:19092,10.0.0.1:09092/ ', '{"schemas": false}');
SELECT * FROM cdc.pipelines ORDER BY pipeline;
SELECT * FROM cdc.status WHERE pipeline = 'shop';

-- The same call again changes nothing, and an option that is left out stays.
SELECT cdc.create_pipeline('Two-2.b', 'kafka://broker-1,[::1]:19092,10.0.0.1');
SELECT options FROM cdc.pipelines WHERE pipeline = 'Two-2.b';
SELECT cdc.create_pipeline('shop', 'kafka://elsewhere');

-- A wrong destination is named, unless it may hold a password.
SELECT cdc.create_pipeline('bad', 'localhost:9092');
SELECT cdc.create_pipeline('bad', 'kafak://localhost:9092');
SELECT cdc.create_pipeline('bad', 'kafka://');
SELECT cdc.create_pipeline('bad', 'kafka://a:9092,,b');
SELECT cdc.create_pipeline('bad', 'kafka://a:9092 b:9092');
SELECT cdc.create_pipeline('bad', 'kafka://a:port');
SELECT cdc.create_pipeline('bad', 'kafka://a:65536');
SELECT cdc.create_pipeline('bad', 'kafka://a:9092/topic');
SELECT cdc.create_pipeline('bad', 'kafka://user:hunter2@a:9092');
SELECT cdc.create_pipeline('bad', NULL);

-- So is a wrong name or option, and nothing is left of the attempt.
SELECT cdc.create_pipeline('my shop', 'kafka://a');
SELECT cdc.create_pipeline('', 'kafka://a');
SELECT cdc.create_pipeline(NULL, 'kafka://a');
SELECT cdc.create_pipeline('bad', 'kafka://a', '{"schema": false}');
SELECT cdc.create_pipeline('bad', 'kafka://a', '["schemas"]');
SELECT cdc.start('bad');
SELECT cdc.start(' Shop');

BEGIN;
SELECT cdc.drop_pipeline('shop');
ROLLBACK;
SELECT pipeline FROM cdc.pipelines ORDER BY pipeline;

SELECT cdc.drop_pipeline('shop'), cdc.drop_pipeline('Two-2.b');
SELECT cdc.drop_pipeline('shop');
SELECT count(*) FROM cdc.pipelines;
