-- The C functions that the calls are built on; see src/api.

CREATE FUNCTION cdc._option_specs(OUT name text, OUT type text, OUT default_value text,
                                  OUT on_pipeline boolean, OUT on_table boolean,
                                  OUT description text) RETURNS SETOF record
    IMMUTABLE ROWS 40 LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_option_specs';

CREATE FUNCTION cdc._canonical_option(INOUT name text, INOUT value text, on_table boolean)
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_canonical_option';

CREATE FUNCTION cdc._canonical_destination(url text) RETURNS text
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_canonical_destination';

CREATE FUNCTION cdc._destination_password(url text) RETURNS text
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_destination_password';

CREATE FUNCTION cdc._has_tables(destination text) RETURNS boolean
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_has_tables';

CREATE FUNCTION cdc._name_problem(name text) RETURNS text
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_name_problem';

CREATE FUNCTION cdc._coverage(pipeline text, OUT tbl regclass, OUT found boolean,
                              OUT collision text, OUT fix text) RETURNS SETOF record
    STRICT ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_coverage';

CREATE FUNCTION cdc._topic(pipeline text, tbl regclass, options jsonb, destination text) RETURNS text
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_topic';

-- For a table's options, with the pipeline's under them.
CREATE FUNCTION cdc._backfills_by_itself(options jsonb) RETURNS boolean
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_backfills_by_itself';

CREATE FUNCTION cdc._find_column(tbl regclass, name text) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_find_column';

CREATE FUNCTION cdc._former_column_name(command pg_ddl_command) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_former_column_name';

CREATE FUNCTION cdc._inspect_table(pipeline text, tbl regclass, OUT key_columns text[],
                                   OUT problem text, OUT fix text, OUT awaits_adding boolean)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_inspect_table';

CREATE FUNCTION cdc._inspect_columns(pipeline text, tbl regclass,
                                     OUT name text, OUT rule text, OUT reason text)
    RETURNS SETOF record STRICT ROWS 20 LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_inspect_columns';

CREATE FUNCTION cdc._preview(pipeline text, tbl regclass, rows integer,
                             OUT topic text, OUT key text, OUT headers text, OUT value text)
    RETURNS SETOF record STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_preview';

CREATE FUNCTION cdc._store_secret(pipeline text, name text, value text, is_path boolean,
                                  rotate boolean) RETURNS boolean
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_store_secret';

CREATE FUNCTION cdc._has_secret(pipeline text, name text) RETURNS boolean
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_has_secret';

CREATE FUNCTION cdc._require_secrets(pipeline text) RETURNS void
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_require_secrets';

CREATE FUNCTION cdc._drop_secrets(pipeline text) RETURNS void
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_drop_secrets';

CREATE FUNCTION cdc._begin_run(pipeline text, from_slot text,
                               OUT id bigint, OUT slot_name text, OUT slot_created boolean)
    LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_begin_run';

CREATE FUNCTION cdc._end_run(id bigint, slot_name text, drop_slot boolean) RETURNS void
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_end_run';

CREATE FUNCTION cdc._flush_wal() RETURNS pg_lsn
    LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_flush_wal';

CREATE FUNCTION cdc._await_run(id bigint, lsn pg_lsn, milliseconds integer, OUT state text,
                               OUT is_delivered boolean, OUT is_backfilled boolean)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_await_run';

CREATE FUNCTION cdc._allow_plugin() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_allow_plugin';

CREATE FUNCTION cdc._settle_condition(tbl regclass, condition text) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_settle_condition';

CREATE FUNCTION cdc._check_destination(pipeline text, topics text[],
                                       OUT item text, OUT detail text, OUT fix text) RETURNS SETOF record
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_check_destination';

CREATE FUNCTION cdc._upkeep(pipeline text, task text, tbl oid,
                            OUT copy text, OUT result text, OUT error text) RETURNS SETOF record
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_upkeep';

CREATE FUNCTION cdc._caller() RETURNS oid
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_caller';

CREATE FUNCTION cdc._caller_is_superuser() RETURNS boolean
    STABLE LANGUAGE sql AS 'SELECT rolsuper FROM pg_roles WHERE oid = cdc._caller()';

CREATE FUNCTION cdc._version_problem() RETURNS text
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_version_problem';

CREATE FUNCTION cdc._is_preloaded() RETURNS boolean
    STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_is_preloaded';

CREATE FUNCTION cdc._run_progress(id bigint, OUT worker_pid integer, OUT shipper_pid integer,
                                  OUT complete_as_of timestamptz, OUT events bigint,
                                  OUT bytes bigint, OUT dead_letters bigint,
                                  OUT event_rate float8, OUT byte_rate float8,
                                  OUT wal_warning text, OUT error text)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_run_progress';

CREATE FUNCTION cdc._table_progress(id bigint, tbl regclass, OUT inserts bigint, OUT updates bigint,
                                    OUT deletes bigint, OUT truncates bigint,
                                    OUT last_commit_at timestamptz)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_table_progress';

CREATE FUNCTION cdc._gap_description(kind integer) RETURNS text
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_gap_description';

