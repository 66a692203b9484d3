-- The schema and the values of the everyday types.
\pset format unaligned
\pset tuples_only on
SELECT test.show_type('bool', 'true', 'false', NULL);
SELECT test.show_type('int2', '-32768', '32767');
SELECT test.show_type('int4', '-2147483648', '0');
SELECT test.show_type('int8', '-9223372036854775808', '9223372036854775807');

-- Floats are laid out as in Java.
SELECT test.show_type('float4', '0', '-0', '1.5', '100', '0.001', '9.99e-4', '9999999', '1e7',
                      '3.4028235e38', 'NaN', '1.8e10', '33554432', '1e-45');
SELECT test.show_type('float8', '0.1', '-0.0123', '123456.789', '12345678.9', '1e-300',
                      '1.7976931348623157e308', 'Infinity', '-Infinity', '-2e23', '5e-324');

SELECT test.show_type('numeric(10,2)', '0', '123.45', '-0.01', '1.28', '-1.28', '-1.29', 'NaN');
SELECT test.show_type('numeric(5,-2)', '12300');
SELECT test.show_type('numeric', '0.000', '1.500', '100', '-0.0100', '1e30', 'Infinity');

-- Strings are escaped as Jackson does it.
SELECT test.show_type('text', '', 'é "q" \ /', '😀');
SELECT substring(line FROM '=> .*') FROM test.show_type('text', E'\b\t\n\f\r\x01\x1f') line OFFSET 1;
SELECT test.show_type('char(3)', 'a');
SELECT test.show_type('bytea', '\x', '\x01ff', '\xfbfffe');
SELECT test.show_type('uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11');
SELECT test.show_type('json', '{"b" : 1,"a":"\n"}');
SELECT test.show_type('jsonb', '{"b" : 1.50,"a":["\n"]}', '"s"');

SELECT test.show_type('date', '1970-01-01', '2024-02-29', '0300-05-01 BC', '5874897-12-31',
                      'infinity', '-infinity');
SELECT test.show_type('time', '00:00:00.000001', '24:00');
SELECT test.show_type('time(3)', '01:02:03.5', '24:00');
SELECT test.show_type('timestamp', '1969-12-31 23:59:59.9995', '0300-05-01 BC', 'infinity',
                      '-infinity', '294276-12-31 23:59:59');
SELECT test.show_type('timestamp(3)', '1969-12-31 23:59:59.999', '294276-12-31 23:59:59',
                      'infinity', '-infinity');
SELECT test.show_type('timestamptz', '2024-02-29 12:00:00.5+02', '1999-12-31 23:59:59.999999Z',
                      '0001-01-01 00:00Z BC', '0300-05-01 00:00Z BC', '20000-01-01 00:00Z', 'infinity');
SELECT test.show_type('timestamptz(2)', '2020-01-01 00:00:00.1Z');
SELECT test.show_type('timestamptz(0)', '2020-01-01 00:00Z');

CREATE DOMAIN price AS numeric(6,1);
SELECT test.show_type('price', '12.8');
DROP DOMAIN price;

-- Any other type is its text, which no setting changes. Nor do we change any setting.
SET DateStyle = 'German';
SET TimeZone = 'Asia/Tokyo';
SELECT test.show_type('tstzrange', '[2020-01-02 09:00,)');
SHOW TimeZone;
RESET ALL;

-- Defaults are declared as Debezium declares them.
CREATE TABLE defaults (
    a serial PRIMARY KEY, b int NOT NULL DEFAULT -5, c int NOT NULL DEFAULT 1 + 2,
    d text NOT NULL DEFAULT 'it''s', e numeric(5,2) NOT NULL DEFAULT 1.5,
    f timestamptz NOT NULL DEFAULT now(), g date NOT NULL DEFAULT CURRENT_DATE,
    h uuid NOT NULL DEFAULT gen_random_uuid(), i bool NOT NULL DEFAULT true,
    j jsonb NOT NULL DEFAULT '[]', k bytea NOT NULL DEFAULT '', l int DEFAULT 7);
INSERT INTO defaults DEFAULT VALUES;
SELECT cdc.create_pipeline('p', 'kafka://localhost'), cdc.add_table('p', 'defaults');
SELECT f ->> 'field', f -> 'default'
FROM cdc.preview('p', 'defaults'), json_array_elements(value::json #> '{schema,fields,1,fields}') f;
SELECT cdc.drop_pipeline('p');
DROP TABLE defaults;
