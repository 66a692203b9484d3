-- URLs of files and Iceberg, who may use them, and what a table needs for them.
\set SHOW_CONTEXT never
\pset format unaligned
SELECT test.spelled(url) FROM unnest(ARRAY[
    ' FILE:///var//lake/./my files/ ',
    'S3://Bucket/dt=1/?Region=EU-West-1&endpoint=http://minio:9000',
    's3://bucket',
    'iceberg+https://token@Catalog/api/?warehouse=arn:aws:s3tables:::bucket/b&signing_name=S3Tables',
    'iceberg+http://client:secret@[::1]:8181?scope=PRINCIPAL_ROLE:ALL&oauth_url=https://idp/token',
    'file://lake', 'file:///', 'file:///a/../etc', 'file:///a?b=c', 's3://key:secret@bucket',
    's3://host:9000/bucket', 's3://bucket?endpoint=minio:9000', 's3://bucket?secret=x',
    's3://bucket?region=a/b', 'iceberg+https://a,b', 'iceberg://catalog']) url;

CREATE TABLE cased (id int PRIMARY KEY, "ID" int);
CREATE TABLE "a/b" (id int PRIMARY KEY, at date NOT NULL);
CREATE ROLE regress_lake IN ROLE cdc_admin;
SET ROLE regress_lake;
SELECT cdc.create_pipeline('files', 'file:///nonexistent');
SELECT cdc.create_pipeline('files', 's3://bucket?endpoint=http://127.0.0.1:1');
SELECT cdc.set_destination('files', 'file:///nonexistent');
SELECT cdc.set_option('files', 's3.secret_access_key', 'x');
RESET ROLE;
GRANT pg_write_server_files TO regress_lake;
SET ROLE regress_lake;
SELECT cdc.set_destination('files', 'file:///nonexistent');
SELECT count(*) FROM cdc.table_health;
RESET ROLE;

SELECT cdc.add_table('files', 'cased'), cdc.add_table('files', '"a/b"');
SELECT topic FROM cdc.tables WHERE pipeline = 'files' ORDER BY 1;
SELECT cdc.set_option('files', 'format', 'flat');
SELECT cdc.set_option('files', 'file_format', ' Parquet ');
SELECT cdc.maintain('files');

SELECT cdc.create_pipeline('lake', 'iceberg+http://127.0.0.1:1');
SELECT cdc.add_table('lake', '"a/b"');
SELECT cdc.add_table('lake', '"a/b"', alias => 'ab', options => '{"soft_partition_column": "at"}');
SELECT cdc.maintain('lake', 'cased');

SELECT cdc.drop_pipeline('files'), cdc.drop_pipeline('lake');
DROP TABLE cased, "a/b";
DROP ROLE regress_lake;
