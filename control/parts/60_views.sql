-- What users read.

CREATE VIEW cdc.pipelines AS
    SELECT p.name AS pipeline, p.destination, coalesce(r.state, 'READY') AS state, p.options
    FROM cdc._pipeline p LEFT JOIN cdc._own_run r ON r.pipeline = p.name;
COMMENT ON VIEW cdc.pipelines IS 'The pipelines of this database.';

-- The tables that were added by name, dropped ones too, and those that are found in a schema.
CREATE VIEW cdc._covered_table AS
    SELECT p.name AS pipeline, p.destination, covered.*, p.options || covered.own_options AS options
    FROM cdc._pipeline p, LATERAL (
        SELECT tbl, t.name, coalesce(c.found, false) AS found, c.tbl IS NOT NULL AS is_captured,
               CASE WHEN c.tbl IS NULL THEN 'It is now a partition of another of the pipeline''s '
                    'tables, under whose topic and options its rows are sent.' ELSE c.collision
               END AS collision,
               CASE WHEN c.tbl IS NULL THEN 'Remove it from the pipeline.' ELSE c.fix END AS fix,
               coalesce(t.options, '{}') AS own_options
        FROM (SELECT * FROM cdc._table WHERE pipeline = p.name) t
        FULL JOIN (SELECT DISTINCT ON (tbl) * FROM cdc._coverage(p.name) ORDER BY tbl, collision) c
        USING (tbl)) covered;

CREATE VIEW cdc.tables AS
    SELECT t.pipeline, t.tbl, cdc._topic(t.pipeline, t.tbl, t.options, t.destination) AS topic,
           t.own_options AS options, t.found AS from_schema
    FROM cdc._covered_table t;
COMMENT ON VIEW cdc.tables IS 'The tables of each pipeline, with their topics.';

CREATE VIEW cdc.columns AS
    SELECT t.pipeline, t.tbl, c.name AS column_name, c.rule, c.reason
    FROM cdc._covered_table t, cdc._inspect_columns(t.pipeline, t.tbl) c
    UNION ALL
    SELECT c.pipeline, c.tbl, c.name, c.rule, 'no column has this name now' FROM cdc._column c
    WHERE c.rule NOT IN ('include', 'plain')
      AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.tbl AND a.attname = c.name);
COMMENT ON VIEW cdc.columns IS 'The rule that each column of each captured table is under.';

CREATE VIEW cdc.schemas AS
    SELECT s.pipeline, s.name AS schema, s.except_names AS except_tables FROM cdc._schema s;
COMMENT ON VIEW cdc.schemas IS 'The schemas whose tables each pipeline covers.';

CREATE VIEW cdc.options AS
    SELECT p.name AS pipeline, NULL::regclass AS tbl, s.name,
           coalesce(p.options ->> s.name, s.default_value,
                    CASE s.name WHEN 'topic_prefix' THEN p.name END) AS value,
           NOT p.options ? s.name AS is_default, s.type,
           CASE WHEN s.on_table THEN 'table' ELSE 'pipeline' END AS scope, s.description
    FROM cdc._pipeline p, cdc._option_specs() s
    WHERE s.on_pipeline
    UNION ALL
    SELECT t.pipeline, t.tbl, s.name, t.options ->> s.name, false, s.type, 'table', s.description
    FROM cdc._table t JOIN cdc._option_specs() s ON t.options ? s.name;
COMMENT ON VIEW cdc.options IS 'Every option of each pipeline, and those set on its tables.';

-- For readers who may not look into its schema.
CREATE FUNCTION cdc._table_named(name text) RETURNS regclass
LANGUAGE sql STABLE STRICT AS $$
    SELECT to_regclass(name)
$$;

CREATE VIEW cdc.table_status AS
    SELECT t.pipeline, t.tbl, verdict.state, i.key_columns,
           coalesce(live.inserts, 0) AS inserts, coalesce(live.updates, 0) AS updates,
           coalesce(live.deletes, 0) AS deletes, coalesce(live.truncates, 0) AS truncates,
           live.last_commit_at, verdict.problem, verdict.fix
    FROM cdc._covered_table t
    LEFT JOIN cdc._own_run r ON r.pipeline = t.pipeline
    LEFT JOIN cdc._run_table added ON added.pipeline = t.pipeline AND added.tbl = t.tbl
    LEFT JOIN cdc._inspect_table(t.pipeline, t.tbl) i ON true
    LEFT JOIN cdc._table_progress(r.id, t.tbl) live ON true
    CROSS JOIN LATERAL (
        SELECT * FROM (VALUES
            (1, 'DROPPED',
             CASE WHEN i.key_columns IS NULL THEN
                 format('Table %s was dropped. A new table of that name is not captured '
                        'until it is added.', t.name) END,
             format('SELECT cdc.remove_table(%L, %L);', t.pipeline, t.tbl::oid)),
            (2, CASE WHEN t.found THEN 'HELD' ELSE 'UNFIT' END,
             coalesce(t.collision, i.problem), coalesce(t.fix, i.fix)),
            (3, 'REPLACED',
             (SELECT format('Another table now has its former name, %s, and is not captured.', t.name)
              FROM cdc._table_named(t.name) heir
              WHERE heir <> t.tbl AND NOT EXISTS (SELECT FROM cdc._inspect_table(t.pipeline, heir) h
                                                  WHERE h.key_columns IS NOT NULL)),
             format('SELECT cdc.add_table(%L, %L); -- or add %s again, if only that is wanted',
                    t.pipeline, t.name, t.tbl)),
            (4, 'INCOMPLETE',
             (SELECT string_agg(cdc._gap_description(kind), ' ' ORDER BY kind) FROM (
                  SELECT DISTINCT g.kind FROM cdc._gap g WHERE g.run = r.id AND g.tbl = t.tbl
                  AND g.noted_at >= coalesce(added.captured_from, '0/0')) kinds),
             CASE WHEN cdc._has_ended(r.state) THEN format('SELECT cdc.start(%L);', t.pipeline)
                  WHEN EXISTS (SELECT FROM cdc._tracked_backfill b
                               WHERE b.run = r.id AND b.tbl = t.tbl AND b.is_open)
                  THEN 'A backfill is under way; see cdc.backfills.'
                  ELSE format('SELECT cdc.backfill(%L, %L);', t.pipeline, t.tbl) END),
            (5, 'OK', NULL, NULL)) verdicts (rank, state, problem, fix)
        WHERE problem IS NOT NULL OR state = 'OK' ORDER BY rank LIMIT 1) verdict
    UNION ALL
    SELECT s.pipeline, NULL, 'DROPPED', NULL, 0, 0, 0, 0, NULL,
           format('Schema %I was dropped or renamed, so nothing of it is captured.', s.name),
           format('SELECT cdc.remove_schema(%L, %L);', s.pipeline, s.name)
    FROM cdc._schema s WHERE NOT EXISTS (SELECT FROM pg_namespace n WHERE n.nspname = s.name);
COMMENT ON VIEW cdc.table_status IS 'Whether each table can be captured, and what was sent of it.';

-- Judging every table takes a while, so it is done only on a sign that something is lacking.
CREATE FUNCTION cdc._warn_of_tables(pipeline text, run bigint) RETURNS text
LANGUAGE sql AS $$
    SELECT format('%s is %s%s. See cdc.table_status.', coalesce('Table ' || t.name, 'A schema'), s.state,
                  ', and ' || nullif(count(*) OVER () - 1, 0) || ' more are not OK')
    FROM cdc.table_status s LEFT JOIN LATERAL (
        SELECT CASE s.state WHEN 'DROPPED' THEN (SELECT name FROM cdc._table WHERE pipeline = $1 AND tbl = s.tbl)
               ELSE s.tbl::text END AS name) t ON true
    WHERE s.pipeline = $1 AND s.state <> 'OK' AND (SELECT
        EXISTS (SELECT FROM cdc._gap g WHERE g.run = $2)
        OR EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = $1 AND (to_regclass(t.name) IS DISTINCT FROM t.tbl
                   OR EXISTS (SELECT FROM pg_class c WHERE c.oid = t.tbl AND c.relpersistence <> 'p')))
        OR EXISTS (SELECT FROM cdc._schema n WHERE n.pipeline = $1 AND to_regnamespace(quote_ident(n.name)) IS NULL))
    ORDER BY s.tbl::oid LIMIT 1
$$;

CREATE VIEW cdc.status AS
    SELECT p.name AS pipeline, coalesce(r.state, 'READY') AS state,
           (wal.flushed - s.confirmed_flush_lsn)::bigint AS lag_bytes,
           CASE WHEN wal.flushed <= s.confirmed_flush_lsn THEN interval '0'
                WHEN NOT cdc._has_ended(r.state)
                THEN clock_timestamp() - coalesce(live.complete_as_of, r.started_at) END AS lag,
           (wal.flushed - s.restart_lsn)::bigint AS retained_wal_bytes,
           coalesce(live.events, 0) AS events, coalesce(live.bytes, 0) AS bytes,
           CASE WHEN r.state <> 'RUNNING' THEN r.error
                WHEN r.state = 'RUNNING' AND NOT cdc._is_preloaded()
                THEN 'cdc_decoder is not in shared_preload_libraries. See cdc.check().'
                WHEN r.state = 'RUNNING' AND current_setting('cdc_decoder.publish', true) = 'off'
                THEN 'The setting cdc_decoder.publish is off, so nothing is sent.'
                WHEN r.state = 'RUNNING' AND pg_is_in_recovery() THEN 'This server is a standby, so it sends nothing.'
                ELSE coalesce(CASE WHEN r.state = 'RUNNING' THEN cdc._version_problem() END, live.error) END AS last_error,
           r.failed_event, r.slot_name, s.confirmed_flush_lsn AS confirmed_lsn,
           live.worker_pid, live.shipper_pid, r.started_at,
           nullif(concat_ws(' ', CASE WHEN s.slot_name IS NOT NULL THEN live.wal_warning END,
                            CASE WHEN r.state <> 'STOPPED' AND cdc._version_problem() IS NULL
                                 THEN cdc._warn_of_tables(p.name, r.id) END), '') AS warning,
           coalesce(round(live.event_rate), 0)::bigint AS events_per_second,
           coalesce(round(live.byte_rate), 0)::bigint AS bytes_per_second,
           coalesce(live.dead_letters, 0) AS dead_letters
    FROM cdc._pipeline p
    LEFT JOIN cdc._own_run r ON r.pipeline = p.name
    LEFT JOIN pg_replication_slots s ON s.slot_name = r.slot_name COLLATE "C"
    LEFT JOIN cdc._run_progress(r.id) live ON true
    -- Read after the slot, so that the difference is never negative.
    CROSS JOIN LATERAL (SELECT CASE WHEN s.slot_name IS NOT NULL AND NOT pg_is_in_recovery()
                                    THEN pg_current_wal_flush_lsn() END AS flushed) wal;
COMMENT ON VIEW cdc.status IS 'The state, lag and last error of each pipeline.';

-- The planner's figure, or for a table that was never analyzed that of the statistics.
CREATE FUNCTION cdc._estimate_rows(tbl regclass) RETURNS bigint
LANGUAGE sql AS $$
    WITH RECURSIVE tree (relid) AS (
        SELECT tbl::oid
        UNION ALL
        SELECT i.inhrelid FROM pg_inherits i JOIN tree ON i.inhparent = tree.relid
        JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition)
    SELECT sum(greatest(c.reltuples::bigint, pg_stat_get_live_tuples(c.oid)))::bigint
    FROM tree JOIN pg_class c ON c.oid = tree.relid AND c.relkind = 'r'
$$;

CREATE VIEW cdc.backfills AS
    SELECT r.pipeline, b.tbl, b.id, s.state, b.part AS partition, b.condition, b.reason,
           b.rows_done, b.rows_sent, e.total AS estimated_rows,
           CASE WHEN b.state = 'FINISHED' THEN 100.0
                ELSE least(trunc(100.0 * b.rows_done / nullif(e.total, 0), 1), 99.9) END AS percent,
           round(e.rate)::bigint AS rows_per_second,
           CASE WHEN s.state = 'RUNNING' AND e.total > b.rows_done
                THEN ceil((e.total - b.rows_done) / nullif(e.rate, 0)) * interval '1s' END AS time_left,
           b.problem, b.requested_at,
           CASE WHEN b.state = 'FINISHED' THEN b.updated_at END AS finished_at
    FROM cdc._tracked_backfill b JOIN cdc._own_run r ON r.id = b.run,
    LATERAL (SELECT CASE WHEN b.state IN ('WAITING', 'RUNNING') AND (b.cancelled OR cdc._has_ended(r.state))
                         THEN 'CANCELLED' ELSE b.state END AS state) s,
    LATERAL (SELECT CASE WHEN b.state = 'FINISHED' THEN b.rows_done WHEN b.of_one_key THEN 1
                         ELSE greatest(cdc._estimate_rows(coalesce(b.part, b.tbl)), b.rows_done) END AS total,
                    1000.0 * b.rows_done / nullif(b.milliseconds, 0) AS rate OFFSET 0) e;
COMMENT ON VIEW cdc.backfills IS 'The backfills of each pipeline''s run, and how far they have come.';
