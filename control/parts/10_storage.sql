-- What the extension stores. Names that begin with an underscore are private.
-- src/catalog/store.c reads these tables by their primary keys, which begin with the pipeline.
-- Options are JSON objects of strings, each in its canonical spelling.

CREATE TABLE cdc._pipeline (
    name text COLLATE "C" PRIMARY KEY,
    destination text NOT NULL,
    options jsonb NOT NULL DEFAULT '{}',
    -- Otherwise a database must ask for the password, or the server's own rights would be lent out.
    set_by_superuser boolean NOT NULL DEFAULT false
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

-- The present name of a column that had one of those. It holds only its own table.
CREATE TABLE cdc._renamed_lookalike (
    pipeline text COLLATE "C",
    tbl regclass,
    name text COLLATE "C",
    PRIMARY KEY (pipeline, tbl, name)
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

-- See 57_copies.sql.
CREATE TYPE cdc._ingredient AS (tbl regclass, name text, value text);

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
        DELETE FROM cdc._renamed_lookalike WHERE pipeline = OLD.name;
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
SELECT pg_extension_config_dump('cdc._renamed_lookalike',
    'WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = tbl)');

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
    state text NOT NULL DEFAULT 'RUNNING' CHECK (state IN ('RUNNING', 'PAUSED', 'FAILED',
        'STOPPED', 'FINISHED', 'TIME_LIMIT_REACHED', 'EVENT_LIMIT_REACHED')),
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

-- The next six belong to a run, and the controller removes the rows of one that is gone. It must
-- never wait for a user's transaction, so they have no foreign keys.

-- What a destination lacks; see src/catalog/gap.h. "mended_by" is a backfill, or zero.
CREATE TABLE cdc._gap (
    run bigint,
    tbl regclass,
    kind integer,
    mended_by bigint DEFAULT 0,
    noted_at pg_lsn NOT NULL,
    PRIMARY KEY (run, tbl, kind, mended_by)
);

-- How many row events have been delivered, for the option event_limit.
CREATE TABLE cdc._row_events (
    run bigint PRIMARY KEY,
    count bigint NOT NULL
);

-- A backfill that was asked for: of a table, of the partitions under "part", or of one key.
CREATE TABLE cdc._backfill (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run bigint NOT NULL,
    tbl regclass NOT NULL,
    part regclass,
    condition text,
    author oid NOT NULL,
    time_zone text NOT NULL,
    of_one_key boolean NOT NULL,
    reason text NOT NULL,
    cancelled boolean NOT NULL DEFAULT false,
    requested_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON cdc._backfill (run, tbl);

-- What the destination has stored of it; see src/catalog/backfill.h. Only the controller updates it.
CREATE TABLE cdc._backfill_progress (
    id bigint PRIMARY KEY,
    state text NOT NULL DEFAULT 'WAITING',
    begins_at pg_lsn,
    streamed_from xid8,
    streamed_too bytea,
    member oid,
    sorted_by oid,
    next_key bytea,
    last_key bytea,
    rows_done bigint NOT NULL DEFAULT 0,
    rows_sent bigint NOT NULL DEFAULT 0,
    milliseconds bigint NOT NULL DEFAULT 0,
    problem text,
    updated_at timestamptz,
    reported_at timestamptz
);

-- The same as it will be, once the destination has what was read at that position.
CREATE TABLE cdc._chunk (
    run bigint,
    lsn pg_lsn,
    backfill bigint,
    progress jsonb NOT NULL,
    PRIMARY KEY (run, lsn, backfill)
);

-- See src/catalog/refusal.h.
CREATE TABLE cdc._refusal (
    run bigint,
    event text COLLATE "C",
    of_change boolean NOT NULL,
    print bigint NOT NULL,
    size bigint NOT NULL,
    reason text NOT NULL,
    skipped boolean NOT NULL,
    used_at pg_lsn NOT NULL,
    PRIMARY KEY (run, event)
);

CREATE VIEW cdc._tracked_backfill AS
    SELECT *, NOT cancelled AND state IN ('WAITING', 'RUNNING') AS is_open,
           part IS NULL AND condition IS NULL AND NOT of_one_key AS is_full
    FROM cdc._backfill JOIN cdc._backfill_progress USING (id);

CREATE VIEW cdc._own_run AS
    SELECT * FROM cdc._run
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- Those that have not ended.
CREATE VIEW cdc._live_run AS
    SELECT * FROM cdc._own_run WHERE state IN ('RUNNING', 'PAUSED', 'FAILED');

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
    FOREACH stored IN ARRAY '{_pipeline,_table,_column,_protected_name,_renamed_lookalike,_schema,
                              _exception,_run,_backfill}'::text[] LOOP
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

