-- What the extension stores. Names that begin with an underscore are private.
-- src/catalog/store.c reads these tables by their primary keys, which begin with the pipeline.
-- Options are JSON objects of strings, each in its canonical spelling.

CREATE TABLE cdc._pipeline (
    name text COLLATE "C" PRIMARY KEY,
    destination text NOT NULL,
    options jsonb NOT NULL DEFAULT '{}'
);

CREATE TABLE cdc._table (
    pipeline text COLLATE "C",
    tbl regclass,
    options jsonb NOT NULL DEFAULT '{}',
    -- As of when it was added: to name it once it is dropped, and to find colliding topics fast.
    name text NOT NULL,
    topic_key text COLLATE "C" NOT NULL,
    is_partitioned boolean NOT NULL,
    include_only boolean NOT NULL DEFAULT false,
    PRIMARY KEY (pipeline, tbl)
);
CREATE INDEX ON cdc._table (pipeline, topic_key);
CREATE INDEX ON cdc._table (pipeline) WHERE is_partitioned;

-- "plain" is the choice to send a generated column as it is. The numbers are those of the columns
-- that have had the name under this rule, dropped ones too.
CREATE TABLE cdc._column (
    pipeline text COLLATE "C",
    tbl regclass,
    rule text CHECK (rule IN ('include', 'plain', 'compress', 'encrypt', 'hash', 'exclude')),
    name text COLLATE "C",
    attnums int2[] NOT NULL,
    PRIMARY KEY (pipeline, tbl, rule, name)
);
CREATE INDEX ON cdc._column (tbl);

-- Names of protected columns. They outlast their tables, until a column of that name is reset.
CREATE TABLE cdc._protected_name (
    pipeline text COLLATE "C",
    name text COLLATE "C",
    -- A restore may note a name before it loads the same one.
    noted_at timestamptz DEFAULT clock_timestamp(),
    PRIMARY KEY (pipeline, name, noted_at)
);

CREATE VIEW cdc._protected_column AS
    SELECT pipeline, tbl, name FROM cdc._column WHERE rule IN ('encrypt', 'hash', 'exclude')
    UNION ALL
    SELECT t.pipeline, t.tbl, a.attname::text COLLATE "C"
    FROM cdc._table t JOIN pg_attribute a ON a.attrelid = t.tbl AND a.attnum > 0 AND NOT a.attisdropped
    WHERE t.include_only AND NOT EXISTS (
        SELECT FROM cdc._column c WHERE c.pipeline = t.pipeline AND c.tbl = t.tbl
        AND c.rule = 'include' AND a.attnum = ANY (c.attnums));

CREATE TYPE cdc._fault AS (tbl regclass, detail text, hint text);

CREATE TABLE cdc._schema (
    pipeline text COLLATE "C",
    name text COLLATE "C",
    except_names text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (pipeline, name)
);

CREATE TABLE cdc._exception (
    pipeline text COLLATE "C",
    schema text COLLATE "C" NOT NULL,
    tbl regclass,
    PRIMARY KEY (pipeline, tbl)
);

-- The tables above have no foreign keys, since a parallel pg_restore fills them in any order, and
-- would then restore a table without its column rules. This does the cascading instead.
CREATE FUNCTION cdc._cascade() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    CASE TG_TABLE_NAME
    WHEN '_pipeline' THEN
        DELETE FROM cdc._table WHERE pipeline = OLD.name;
        DELETE FROM cdc._schema WHERE pipeline = OLD.name;
        DELETE FROM cdc._protected_name WHERE pipeline = OLD.name;
    WHEN '_table' THEN
        DELETE FROM cdc._column WHERE pipeline = OLD.pipeline AND tbl = OLD.tbl;
    WHEN '_schema' THEN
        DELETE FROM cdc._exception WHERE pipeline = OLD.pipeline AND schema = OLD.name;
    END CASE;
    RETURN NULL;
END
$$;

-- A dropped table would be dumped as a bare OID, which may be another table's after a restore.
SELECT pg_extension_config_dump('cdc._pipeline', '');
SELECT pg_extension_config_dump('cdc._schema', '');
SELECT pg_extension_config_dump('cdc._table',
    'WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = tbl)');
SELECT pg_extension_config_dump('cdc._exception',
    'WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = tbl)');
SELECT pg_extension_config_dump('cdc._protected_name', '');

-- A rule that reveals a dropped column must not pass to a new one of the same name.
SELECT pg_extension_config_dump('cdc._column', $$WHERE EXISTS (
    SELECT FROM pg_catalog.pg_attribute a WHERE a.attrelid = tbl AND (rule NOT IN ('include', 'plain')
        OR (a.attname = name AND a.attnum = ANY (attnums))))$$);

-- Runs are not dumped, and name their database, so that no copy of it ever publishes.
CREATE TABLE cdc._run (
    pipeline text COLLATE "C" PRIMARY KEY REFERENCES cdc._pipeline ON DELETE CASCADE,
    id bigint NOT NULL UNIQUE,
    database oid NOT NULL,
    slot_name text NOT NULL,
    slot_created boolean NOT NULL,
    from_slot text,
    slot_lost boolean NOT NULL DEFAULT false,
    state text NOT NULL DEFAULT 'RUNNING' CHECK (state IN ('RUNNING', 'PAUSED', 'FAILED')),
    left_at pg_lsn,
    error text,
    failed_event text,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- Tables and schemas that were added during a run, and from where they are captured.
CREATE TABLE cdc._run_table (
    pipeline text COLLATE "C" REFERENCES cdc._run ON DELETE CASCADE,
    tbl regclass,
    captured_from pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn(),
    added_by xid NOT NULL DEFAULT pg_current_xact_id()::xid,
    PRIMARY KEY (pipeline, tbl),
    FOREIGN KEY (pipeline, tbl) REFERENCES cdc._table ON DELETE CASCADE
);

CREATE TABLE cdc._run_schema (
    pipeline text COLLATE "C" REFERENCES cdc._run ON DELETE CASCADE,
    name text COLLATE "C",
    captured_from pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn(),
    added_by xid NOT NULL DEFAULT pg_current_xact_id()::xid,
    PRIMARY KEY (pipeline, name),
    FOREIGN KEY (pipeline, name) REFERENCES cdc._schema ON DELETE CASCADE
);

-- What a destination lacks; see src/catalog/gap.h. Only the controller writes here.
CREATE TABLE cdc._gap (
    run bigint,
    tbl regclass,
    kind integer,
    noted_at pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn(),
    PRIMARY KEY (run, tbl, kind)
);

CREATE VIEW cdc._own_run AS
    SELECT * FROM cdc._run
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- Each table that was added by name, with the options that apply to it.
CREATE VIEW cdc._configured_table AS
    SELECT t.pipeline, t.tbl, t.name, t.topic_key, t.options AS own_options,
           p.options || t.options AS options
    FROM cdc._table t JOIN cdc._pipeline p ON p.name = t.pipeline;

CREATE FUNCTION cdc._configuration_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_configuration_changed';

DO $$
DECLARE
    stored text;
BEGIN
    FOREACH stored IN ARRAY '{_pipeline,_table,_column,_protected_name,_schema,_exception,_run}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON cdc.%I '
                       'FOR EACH ROW EXECUTE FUNCTION cdc._configuration_changed()', stored);
        EXECUTE format('ALTER TABLE cdc.%I ENABLE ALWAYS TRIGGER changed', stored);
    END LOOP;
    FOREACH stored IN ARRAY '{_pipeline,_table,_schema}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER cascade AFTER DELETE ON cdc.%I '
                       'FOR EACH ROW EXECUTE FUNCTION cdc._cascade()', stored);
        EXECUTE format('ALTER TABLE cdc.%I ENABLE ALWAYS TRIGGER cascade', stored);
    END LOOP;
END
$$;

