-- What users read.

CREATE VIEW cdc.pipelines AS
    SELECT p.name AS pipeline, p.destination, coalesce(r.state, 'READY') AS state, p.options
    FROM cdc._pipeline p LEFT JOIN cdc._own_run r ON r.pipeline = p.name;
COMMENT ON VIEW cdc.pipelines IS 'The pipelines of this database.';

-- The tables that were added by name, dropped ones too, and those that are found in a schema.
CREATE VIEW cdc._covered_table AS
    SELECT p.name AS pipeline, covered.*, p.options || covered.own_options AS options
    FROM cdc._pipeline p, LATERAL (
        SELECT tbl, t.name, coalesce(c.found, false) AS found,
               CASE WHEN c.tbl IS NULL THEN 'It is now a partition of another of the pipeline''s '
                    'tables, under whose topic and options its rows are sent.' ELSE c.collision
               END AS collision,
               CASE WHEN c.tbl IS NULL THEN 'Remove it from the pipeline.' ELSE c.fix END AS fix,
               coalesce(t.options, '{}') AS own_options
        FROM (SELECT * FROM cdc._table WHERE pipeline = p.name) t
        FULL JOIN (SELECT DISTINCT ON (tbl) * FROM cdc._coverage(p.name) ORDER BY tbl, collision) c
        USING (tbl)) covered;

CREATE VIEW cdc.tables AS
    SELECT t.pipeline, t.tbl, cdc._topic(t.pipeline, t.tbl, t.options) AS topic,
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

CREATE VIEW cdc.status AS
    SELECT p.name AS pipeline, coalesce(r.state, 'READY') AS state,
           (wal.flushed - s.confirmed_flush_lsn)::bigint AS lag_bytes,
           CASE WHEN wal.flushed <= s.confirmed_flush_lsn THEN interval '0'
                ELSE clock_timestamp() - coalesce(live.complete_as_of, r.started_at) END AS lag,
           (wal.flushed - s.restart_lsn)::bigint AS retained_wal_bytes,
           coalesce(live.events, 0) AS events, coalesce(live.bytes, 0) AS bytes,
           CASE WHEN r.state = 'PAUSED' AND coalesce(s.wal_status, 'lost') = 'lost'
                THEN format('replication slot "%s" is gone, so changes have been lost.', r.slot_name)
                WHEN r.state <> 'RUNNING' THEN r.error
                WHEN r.state = 'RUNNING' AND NOT cdc._is_preloaded()
                THEN 'cdc_decoder is not in shared_preload_libraries. See cdc.check().'
                ELSE live.error END AS last_error,
           r.failed_event, r.slot_name, s.confirmed_flush_lsn AS confirmed_lsn,
           live.worker_pid, live.shipper_pid, r.started_at
    FROM cdc._pipeline p
    LEFT JOIN cdc._own_run r ON r.pipeline = p.name
    LEFT JOIN pg_replication_slots s ON s.slot_name = r.slot_name COLLATE "C"
    LEFT JOIN cdc._run_progress(r.id) live ON true
    -- Read after the slot, so that the difference is never negative.
    CROSS JOIN LATERAL (SELECT CASE WHEN s.slot_name IS NOT NULL AND NOT pg_is_in_recovery()
                                    THEN pg_current_wal_flush_lsn() END AS flushed) wal;
COMMENT ON VIEW cdc.status IS 'The state, lag and last error of each pipeline.';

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
            (3, 'INCOMPLETE',
             (SELECT string_agg(cdc._gap_description(g.kind), ' ' ORDER BY g.kind) FROM cdc._gap g
              WHERE g.run = r.id AND g.tbl = t.tbl
                AND g.noted_at >= coalesce(added.captured_from, '0/0')),
             'Bring the destination up to date, then remove the table and add it again, with its options and column rules.'),
            (4, 'OK', NULL, NULL)) verdicts (rank, state, problem, fix)
        WHERE problem IS NOT NULL OR state = 'OK' ORDER BY rank LIMIT 1) verdict
    UNION ALL
    SELECT s.pipeline, NULL, 'DROPPED', NULL, 0, 0, 0, 0, NULL,
           format('Schema %I was dropped or renamed, so nothing of it is captured.', s.name),
           format('SELECT cdc.remove_schema(%L, %L);', s.pipeline, s.name)
    FROM cdc._schema s WHERE NOT EXISTS (SELECT FROM pg_namespace n WHERE n.nspname = s.name);
COMMENT ON VIEW cdc.table_status IS 'Whether each table can be captured, and what was sent of it.';

