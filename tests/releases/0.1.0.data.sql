-- What a user of this version has stored: the rows of a pg_dump of the extension's tables.
CREATE TABLE people (id int PRIMARY KEY, email text, ssn text);
CREATE SCHEMA sales;
INSERT INTO cdc._pipeline VALUES ('shop', 'kafka://localhost:9092', '{"schemas": "off"}', true);
INSERT INTO cdc._table VALUES ('shop', 'people', '{"history": "on"}', 'public.people', 'public_people', false, false);
INSERT INTO cdc._column VALUES ('shop', 'people', 'exclude', 'ssn', '{3}'), ('shop', 'people', 'hash', 'email', '{2}');
INSERT INTO cdc._protected_name VALUES ('shop', 'ssn', '2027-01-04 12:00+00'), ('shop', 'email', '2027-01-04 12:00+00');
INSERT INTO cdc._schema VALUES ('shop', 'sales', '{drafts}');
