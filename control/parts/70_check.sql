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

CREATE FUNCTION cdc._check_capacity(setting text, in_use bigint, wanted bigint)
RETURNS TABLE (item text, ok boolean, detail text, fix text) LANGUAGE sql AS $$
    SELECT setting, in_use + wanted <= current_setting(setting)::integer,
           format('%s of %s in use, %s more needed', in_use, current_setting(setting), wanted),
           format('ALTER SYSTEM SET %s = %s; -- then restart the server', setting,
                  in_use + wanted + 4)
$$;

CREATE FUNCTION cdc._check_server() RETURNS TABLE (item text, ok boolean, detail text, fix text)
LANGUAGE sql AS $$
    SELECT 'wal_level', current_setting('wal_level') = 'logical',
           'is ' || current_setting('wal_level'),
           'ALTER SYSTEM SET wal_level = logical; -- then restart the server'
    UNION ALL
    SELECT 'shared_preload_libraries', cdc._is_preloaded(),
           CASE WHEN cdc._is_preloaded() THEN 'has' ELSE 'lacks' END || ' cdc_decoder',
           cdc._add_to_setting('shared_preload_libraries') || ' -- then restart the server'
    UNION ALL
    SELECT * FROM cdc._check_capacity('max_replication_slots',
        (SELECT count(*) FROM pg_replication_slots),
        (SELECT CASE count(*) WHEN 0 THEN 1 ELSE count(*) FILTER (WHERE s.confirmed_lsn IS NULL) END
         FROM cdc.status s WHERE s.state = 'READY' OR NOT cdc._has_ended(s.state)))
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
                                    WHERE state = 'READY' OR NOT cdc._has_ended(state)), 1) - ours, 0)) c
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
    item := pipeline || ': destination';
    BEGIN
        SELECT d.ok, d.detail INTO ok, detail FROM cdc._check_destination(pipeline) d;
        fix := 'See that the destination is running, and that this server can reach its address.';
    EXCEPTION WHEN connection_failure OR undefined_file THEN
        ok := false;
        GET STACKED DIAGNOSTICS detail = MESSAGE_TEXT, fix = PG_EXCEPTION_HINT;
        fix := coalesce(nullif(fix, ''), 'Install cdc_decoder again, with its shipper.');
    END;
    RETURN NEXT;

    RETURN QUERY
        SELECT pipeline || ': tables', count(*) > 0, count(*) || ' captured',
               format('SELECT cdc.add_table(%L, ''a_table'');', pipeline)
        FROM cdc.tables t WHERE t.pipeline = pipeline
        UNION ALL
        SELECT pipeline || coalesce(': table ' || t.tbl, ': schema'), false, t.problem, t.fix
        FROM cdc.table_status t WHERE t.pipeline = pipeline AND t.state <> 'OK'
        UNION ALL
        SELECT pipeline || ': delivery', s.last_error IS NULL, coalesce(s.last_error, s.state),
               CASE WHEN r.slot_lost THEN format('SELECT cdc.start(%L);', pipeline)
                    WHEN s.state = 'FAILED'
                    THEN format('SELECT cdc.resume(%L); -- once that is mended', pipeline)
                    ELSE 'Mend the cause; delivery then goes on by itself.' END
        FROM cdc.status s LEFT JOIN cdc._own_run r ON r.pipeline = s.pipeline
        WHERE s.pipeline = pipeline;
END
$$;

CREATE FUNCTION cdc.check(pipeline text DEFAULT NULL)
RETURNS TABLE (item text, ok boolean, detail text, fix text) LANGUAGE sql AS $$
    SELECT cdc._find_pipeline(pipeline) WHERE pipeline IS NOT NULL;
    SELECT item, ok, detail, CASE WHEN NOT ok THEN fix END
    FROM (SELECT * FROM cdc._check_server()
          UNION ALL
          SELECT c.*
          FROM (SELECT name FROM cdc._pipeline WHERE name = coalesce(pipeline, name) ORDER BY name) p,
               cdc._check_pipeline(p.name) c) items;
$$;
COMMENT ON FUNCTION cdc.check IS
    'Checks the server and one pipeline, or all of them, and gives the fix for what is wrong.';

