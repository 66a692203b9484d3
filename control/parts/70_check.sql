-- cdc.check(): what is missing, and the fix for it.

-- The statement that adds us to a list setting. It keeps what is there, or awaits a restart.
CREATE FUNCTION cdc._add_to_setting(setting text) RETURNS text
LANGUAGE sql AS $$
    SELECT format('ALTER SYSTEM SET %s = %s;', setting, string_agg(quote_literal(item), ', '))
    FROM (SELECT item FROM (
              SELECT btrim(entry, ' "') AS item, position
              FROM string_to_table(coalesce((SELECT f.setting FROM pg_file_settings f
                                             WHERE f.name = $1 ORDER BY f.seqno DESC LIMIT 1),
                                            current_setting(setting)) || ',cdc_decoder', ',')
                   WITH ORDINALITY AS listed (entry, position)) items
          WHERE item <> '' GROUP BY item ORDER BY min(position)) distinct_items
$$;

CREATE FUNCTION cdc._awaits_restart(setting text, wanted text) RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN current_setting($1) !~* $2 AND (SELECT f.setting ~* $2 FROM pg_file_settings f
                                                     WHERE f.name = $1 ORDER BY f.seqno DESC LIMIT 1)
                THEN '; it has been set, and only awaits a restart of the server' ELSE '' END
$$;

CREATE FUNCTION cdc._check_capacity(setting text, in_use bigint, wanted bigint)
RETURNS TABLE (item text, ok boolean, detail text, fix text) LANGUAGE sql AS $$
    SELECT setting, in_use + wanted <= current_setting(setting)::integer,
           format('%s of %s in use, %s more needed', in_use, current_setting(setting), wanted),
           format('ALTER SYSTEM SET %s = %s; -- then restart the server', setting,
                  in_use + wanted + 4)
$$;

CREATE FUNCTION cdc._may_run(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT state = 'READY' OR NOT cdc._has_ended(state)
$$;

CREATE FUNCTION cdc._check_server() RETURNS TABLE (item text, ok boolean, detail text, fix text)
LANGUAGE sql AS $$
    SELECT 'wal_level', current_setting('wal_level') = 'logical',
           'is ' || current_setting('wal_level') || cdc._awaits_restart('wal_level', 'logical'),
           'ALTER SYSTEM SET wal_level = logical; -- then restart the server'
    UNION ALL
    SELECT 'shared_preload_libraries', cdc._is_preloaded(),
           CASE WHEN cdc._is_preloaded() THEN 'has' ELSE 'lacks' END || ' cdc_decoder'
               || cdc._awaits_restart('shared_preload_libraries', 'cdc_decoder'),
           cdc._add_to_setting('shared_preload_libraries') || ' -- then restart the server'
    UNION ALL
    SELECT * FROM cdc._check_capacity('max_replication_slots',
        (SELECT count(*) FROM pg_replication_slots),
        (SELECT CASE count(*) WHEN 0 THEN 1 ELSE count(*) FILTER (WHERE s.confirmed_lsn IS NULL) END
         FROM cdc.status s WHERE cdc._may_run(s.state)))
    UNION ALL
    -- A launcher, this database's controller, and a worker for each pipeline.
    SELECT c.*
    FROM (SELECT count(*) AS in_use,
                 count(*) FILTER (WHERE a.backend_type LIKE 'cdc\_decoder %' AND
                                  coalesce(a.datname = current_database(), true)) AS ours
          FROM pg_stat_activity a
          WHERE a.backend_type <> ALL ('{archiver, autovacuum launcher, autovacuum worker,
              background writer, checkpointer, client backend, io worker, parallel worker,
              slotsync worker, startup, walreceiver, walsender, walsummarizer, walwriter}')) workers,
         cdc._check_capacity('max_worker_processes', in_use,
             greatest(2 + greatest((SELECT count(*) FROM cdc.pipelines
                                    WHERE cdc._may_run(state)), 1) - ours, 0)) c
    UNION ALL
    -- WAL up to max_wal_size is on disk anyway, and a busy server can write that between two checkpoints.
    SELECT 'max_slot_wal_keep_size', keep < 0 OR keep >= needed,
           CASE WHEN keep < 0 THEN 'is not set; a pipeline gives its slot up before the disk fills'
                ELSE format('is %s%s', pg_size_pretty(keep), CASE WHEN keep < needed
                            THEN ', which is less than max_wal_size or a pipeline''s max_retained_wal' END) END,
           format('ALTER SYSTEM SET max_slot_wal_keep_size = ''%sMB''; SELECT pg_reload_conf();', needed >> 20)
    FROM (SELECT setting::bigint << 20 FROM pg_settings WHERE name = 'max_slot_wal_keep_size') k (keep),
         (SELECT greatest(pg_size_bytes(current_setting('max_wal_size')), max(pg_size_bytes(options ->> 'max_retained_wal')))
          FROM cdc._pipeline) n (needed)
    UNION ALL
    SELECT 'cdc_decoder.publish', false, 'is off, so nothing is sent',
           'ALTER SYSTEM SET cdc_decoder.publish = on; SELECT pg_reload_conf(); -- unless this server is a copy'
    WHERE current_setting('cdc_decoder.publish', true) = 'off'
    UNION ALL
    SELECT 'output_plugin_libraries', true,
           'Pipelines need no entry here. To use the plugin on its own: '
               || cdc._add_to_setting('output_plugin_libraries') || ' SELECT pg_reload_conf();', NULL
    FROM pg_settings s
    WHERE s.name = 'output_plugin_libraries' AND s.setting !~ '\mcdc_decoder\M'
$$;

CREATE FUNCTION cdc._check_pipeline(pipeline text)
RETURNS TABLE (item text, ok boolean, detail text, fix text) LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    BEGIN
        RETURN QUERY SELECT pipeline || ': ' || d.item, d.fix IS NULL, d.detail, d.fix
        FROM cdc._check_destination(pipeline, ARRAY(
            SELECT DISTINCT t.topic FROM cdc.tables t WHERE t.pipeline = pipeline AND t.topic IS NOT NULL)) d;
    EXCEPTION WHEN connection_failure OR undefined_file THEN
        GET STACKED DIAGNOSTICS detail = MESSAGE_TEXT, fix = PG_EXCEPTION_HINT;
        RETURN QUERY SELECT pipeline || ': destination', false, detail,
                            coalesce(nullif(fix, ''), 'Put the missing file in place.');
    END;

    RETURN QUERY
        SELECT pipeline || ': tables', count(*) > 0, count(*) || ' captured',
               format('SELECT cdc.add_table(%L, ''a_table'');', pipeline)
        FROM cdc.tables t WHERE t.pipeline = pipeline
        UNION ALL
        SELECT pipeline || coalesce(': table ' || t.tbl, ': schema'), false, t.problem, t.fix
        FROM cdc.table_status t WHERE t.pipeline = pipeline AND t.state <> 'OK'
        UNION ALL
        SELECT pipeline || ': slot', live.wal_warning IS NULL,
               coalesce(live.wal_warning, 'retains ' || pg_size_pretty(s.retained_wal_bytes) || ' of WAL'),
               'Let the pipeline catch up, or make room for the WAL.'
        FROM cdc.status s JOIN cdc._live_run r USING (pipeline), cdc._run_progress(r.id) live
        WHERE s.pipeline = pipeline AND s.retained_wal_bytes IS NOT NULL
        UNION ALL
        SELECT pipeline || ': delivery', s.last_error IS NULL, coalesce(s.last_error, CASE s.state
                   WHEN 'READY' THEN format('READY; it begins with cdc.start(%L)', pipeline) ELSE s.state END),
               CASE WHEN r.slot_lost THEN format('SELECT cdc.start(%L);', pipeline)
                    WHEN s.state = 'FAILED'
                    THEN format('SELECT cdc.resume(%L); -- once that is mended', pipeline)
                    ELSE 'Mend the cause; delivery then goes on by itself.' END
        FROM cdc.status s LEFT JOIN cdc._own_run r ON r.pipeline = s.pipeline
        WHERE s.pipeline = pipeline;
END
$$;

CREATE FUNCTION cdc.check(pipeline text DEFAULT NULL)
RETURNS TABLE (item text, ok boolean, detail text, fix text) LANGUAGE plpgsql AS $$
BEGIN
    IF cdc._version_problem() IS NOT NULL THEN
        RETURN QUERY SELECT 'version', false, 'is not the same everywhere', cdc._version_problem();
        RETURN;
    END IF;
    PERFORM cdc._find_pipeline(pipeline) WHERE pipeline IS NOT NULL;
    RETURN QUERY
        SELECT i.item, i.ok, i.detail, CASE WHEN NOT i.ok THEN i.fix END
        FROM (SELECT * FROM cdc._check_server()
              UNION ALL
              SELECT c.*
              FROM (SELECT name FROM cdc._pipeline WHERE name = coalesce(pipeline, name) ORDER BY name) p,
                   cdc._check_pipeline(p.name) c) i;
END
$$;
COMMENT ON FUNCTION cdc.check IS
    'Checks the server and one pipeline, or all of them, and gives the fix for what is wrong.';

