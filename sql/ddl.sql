-- Each event has the names, columns and key of its own moment, however late it is decoded.
\pset format unaligned
\pset null -
SELECT test.open_slot();
CREATE SCHEMA depot;
CREATE TABLE depot.crates (id int PRIMARY KEY, qty int);
INSERT INTO depot.crates VALUES (1, 1);
BEGIN;
ALTER TABLE depot.crates ADD note text, ADD twice int GENERATED ALWAYS AS (id * 2) STORED;
INSERT INTO depot.crates VALUES (2, 2, 'b');
ALTER TABLE depot.crates DROP qty;
INSERT INTO depot.crates VALUES (3, 'c');
COMMIT;
ALTER TABLE depot.crates RENAME note TO remark;
ALTER TABLE depot.crates RENAME TO boxes;
INSERT INTO depot.boxes VALUES (4, 'd');
ALTER SCHEMA depot RENAME TO yard;
INSERT INTO yard.boxes VALUES (5, 'e');
ALTER TABLE yard.boxes DROP CONSTRAINT crates_pkey, ADD PRIMARY KEY (id, twice);
VACUUM FULL yard.boxes;
INSERT INTO yard.boxes VALUES (6, 'f');
DROP TABLE yard.boxes;
DROP SCHEMA yard;
SELECT topic, key, after FROM test.records();

-- A partition's rows are its table's, whatever the order of its columns.
CREATE TABLE events (id int, day int, note text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_2 (note text, day int NOT NULL, id int NOT NULL);
ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES IN (2);
INSERT INTO events VALUES (1, 1, 'a'), (2, 2, 'b');
UPDATE events SET day = 2 WHERE id = 1;
ALTER TABLE events RENAME TO happenings;
DELETE FROM happenings WHERE id = 2;

-- Truncating one partition is not truncating the table.
TRUNCATE events_2;
TRUNCATE happenings;
ALTER TABLE happenings DETACH PARTITION events_1;
INSERT INTO events_1 VALUES (3, 1, 'c');
SELECT topic, key, op, after FROM test.records();

DROP TABLE happenings, events_1;
SELECT pg_drop_replication_slot('regress');
