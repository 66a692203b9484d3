-- Arrays and the other types with structure. tests/test_debezium.py holds them to the real Debezium;
-- here is what arrives where that has nothing.
\pset format unaligned
\pset tuples_only on
SELECT test.show_type('int4[]', '{}', '{1,NULL}', '{{1,2},{3,NULL}}', '{{{1}}}', '[0:0][1:1]={{1}}');
SELECT test.show_type('numeric(3,1)[]', '{1.5}', '{1.5,NaN}');
SELECT test.show_type('interval[]', '{"1 day",NULL}');
SELECT test.show_type('money[]', '{-0.01}');
SELECT test.show_type('bit(2)[]', '{10}');
SELECT test.show_type('int2vector', '1 2');
SELECT test.show_type('name', 'abc');

CREATE TYPE mood AS ENUM ('sad', 'a,b');
CREATE TYPE pair AS (n float8, t timestamptz, b bytea, i interval, r regclass, m money);
CREATE DOMAIN small AS int2;
CREATE DOMAIN smalls AS small[];
SELECT test.show_type('mood[]', '{sad}', '{NULL,sad}');
SELECT test.show_type('smalls[]', '{"{1,2}"}', '{"{{1},{2}}"}');
SELECT test.show_type('int4multirange', '{[1,3),[5,7]}');

-- No setting shows in a type's text.
SET DateStyle = 'German';
SET TimeZone = 'Asia/Tokyo';
SET IntervalStyle = 'iso_8601';
SET bytea_output = 'escape';
SET extra_float_digits = -3;
SET search_path = test, public;
SELECT test.show_type('pair', '(0.1234567890123456,"2020-01-02 09:00",a,"1 day",kafka,1.5)');
RESET ALL;
DROP TYPE mood, pair, smalls, small;

-- A value that its schema cannot hold is sent as its text.
SELECT test.show_type('interval', '00:00:01.001', '178000000 years');
SELECT test.show_type('varbit(1)', '1', '');
SELECT test.show_type('float8[]', '{1,NaN}');
SET test.options = '{"time_precision": "nanoseconds"}';
SELECT test.show_type('timestamp', '2262-04-11', '2262-04-12');
SET test.options = '{"decimal_handling": "double"}';
SELECT test.show_type('numeric', '0.1', '1e400');
SET test.options = '{"time_precision": "isostring"}';
SELECT test.show_type('date', '0001-01-01 BC', 'infinity');
SET test.options = '{"money_fraction_digits": 0, "decimal_handling": "string"}';
SELECT test.show_type('money', '1.23');
RESET test.options;

-- What Debezium's form leaves out is in a header. A key never leaves anything out.
SELECT test.open_slot();
CREATE TABLE detailed (id varbit PRIMARY KEY, i interval, t timetz, b varbit, a int[]);
ALTER TABLE detailed REPLICA IDENTITY FULL;
INSERT INTO detailed VALUES ('1', '1 day', '10:00Z', '10', '{1}');
UPDATE detailed SET i = '1 mon', t = '10:00+02', b = '010', a = '[0:0]={1}';
UPDATE detailed SET i = NULL, t = NULL, b = NULL;
INSERT INTO detailed VALUES ('01');
SELECT key, after, headers ->> '__cdc.exact' FROM test.records();

-- Numbers that are equal are one key.
CREATE TABLE priced (id numeric PRIMARY KEY);
INSERT INTO priced VALUES (1.50);
SELECT key, after FROM test.records();

-- A new label shows in the schema from its own moment on, also within an array.
CREATE TYPE level AS ENUM ('low');
CREATE TABLE levels (id int PRIMARY KEY, l level[]);
INSERT INTO levels VALUES (1);
ALTER TYPE level ADD VALUE 'none' BEFORE 'low';
INSERT INTO levels VALUES (2);
SELECT m #>> '{schema,fields,1,fields,1,items,parameters,allowed}' FROM test.decode() m;

DROP TABLE detailed, priced, levels;
DROP TYPE level;
SELECT pg_drop_replication_slot('regress');
