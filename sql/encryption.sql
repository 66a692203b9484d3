-- Encryption, and the secrets behind it.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\pset null -
SELECT test.open_lasting_slot();
SELECT cdc.create_pipeline('p', 'kafka://localhost', '{"schemas": false}');

CREATE TABLE patients (id int PRIMARY KEY, diagnosis text, born date, scan jsonb);
SELECT cdc.add_table('p', 'patients', encrypt => '{diagnosis}');
SELECT cdc.set_encryption_key('p', 'c2hvcnQ=');
SELECT cdc.set_encryption_key('p', 'not base64!');
SELECT length(decode(cdc.generate_encryption_key(), 'base64')),
       cdc.generate_encryption_key() <> cdc.generate_encryption_key();
SELECT cdc.set_encryption_key('p', E' AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=\n');
SELECT cdc.add_table('p', 'patients', encrypt => '{diagnosis,born,scan}');

-- A value has 28 bytes more than its text, and differs each time.
INSERT INTO patients VALUES (1, 'flü', '1990-01-02', '{"a": 1}'), (2, 'flü', NULL, NULL), (3, '', NULL, NULL);
CREATE TEMP TABLE sent AS SELECT after FROM test.sent();
SELECT cdc.decrypt('p', after ->> 'diagnosis'), length(decode(after ->> 'diagnosis', 'base64')),
       cdc.decrypt('p', after ->> 'born'), cdc.decrypt('p', after ->> 'scan') FROM sent;
SELECT count(DISTINCT after ->> 'diagnosis') FROM sent;

-- A new key encrypts from now on, and the old one still decrypts.
SELECT cdc.set_encryption_key('p', cdc.generate_encryption_key());
SELECT cdc.set_encryption_key('p', cdc.generate_encryption_key(), rotate => true);
INSERT INTO patients VALUES (4, 'new');
INSERT INTO sent SELECT after FROM test.sent();
SELECT after -> 'id', cdc.decrypt('p', after ->> 'diagnosis') FROM sent;
SELECT cdc.create_pipeline('q', 'kafka://localhost'),
       cdc.set_secret('q', 'Encryption_Key', 'AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=');
SELECT cdc.decrypt('q', after ->> 'diagnosis') FROM sent WHERE after ->> 'id' = '1';
SELECT cdc.decrypt('q', after ->> 'diagnosis') FROM sent WHERE after ->> 'id' = '4';

-- Secrets go with their pipeline.
SELECT cdc.drop_pipeline('q'), cdc.create_pipeline('q', 'kafka://localhost');
SELECT cdc.decrypt('q', after ->> 'diagnosis') FROM sent WHERE after ->> 'id' = '1';
SELECT cdc.drop_pipeline('q');

-- The placeholder is not encrypted.
ALTER TABLE patients ALTER diagnosis SET STORAGE EXTERNAL;
UPDATE patients SET diagnosis = repeat('x', 9000) WHERE id = 4;
SELECT cdc.decrypt('p', after ->> 'diagnosis') = repeat('x', 9000) FROM test.sent();
UPDATE patients SET born = NULL WHERE id = 4;
SELECT after FROM test.sent();

SELECT cdc.decrypt('p', 'AAAA');
SELECT cdc.decrypt('p', repeat('A', 44));
SELECT cdc.encrypt_columns('p', 'patients', '{id}');
SELECT cdc.compress_columns('p', 'patients', '{diagnosis}');
SELECT cdc.set_secret('p', 'a secret in the wrong place', 'x');
SELECT cdc.set_hash_salt('a secret in the wrong place', 'p');
SELECT cdc.set_secret_file('p', 'hash_salt', 'relative/path');
SELECT cdc.set_secret_file('p', 'hash_salt', '/no/such/file');

CREATE ROLE regress_operator;
GRANT USAGE ON SCHEMA cdc TO regress_operator;
GRANT EXECUTE ON FUNCTION cdc.set_secret_file TO regress_operator;
GRANT SELECT ON patients TO regress_operator;
SET ROLE regress_operator;
SELECT cdc.set_secret_file('p', 'hash_salt', '/no/such/file');
SELECT cdc.decrypt('p', 'AAAA');
SELECT umoptions FROM pg_user_mappings WHERE srvname = 'cdc_decoder';
RESET ROLE;
DROP OWNED BY regress_operator;
DROP ROLE regress_operator;

SELECT cdc.drop_pipeline('p'), pg_drop_replication_slot('regress');
DROP TABLE patients;
