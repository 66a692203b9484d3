-- What monitoring systems read and listen to.

CREATE FUNCTION cdc._announce_state() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state IS DISTINCT FROM OLD.state THEN
        PERFORM pg_notify('cdc_decoder', json_build_object('pipeline', NEW.pipeline, 'state', NEW.state)::text);
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OF state ON cdc._run
    FOR EACH ROW EXECUTE FUNCTION cdc._announce_state();
ALTER TABLE cdc._run ENABLE ALWAYS TRIGGER announce;

CREATE FUNCTION cdc._label(name text, value text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT name || '="' || replace(replace(replace(value, E'\\', E'\\\\'), '"', E'\\"'), E'\n', E'\\n') || '"'
$$;

CREATE FUNCTION cdc.metrics() RETURNS text
LANGUAGE sql AS $$
    WITH pipelines AS MATERIALIZED (SELECT * FROM cdc.status),
    tables AS MATERIALIZED (
        SELECT *, ',' || cdc._label('table', tbl::text) AS label FROM cdc.table_status
        WHERE tbl IS NOT NULL AND cdc._version_problem() IS NULL),
    samples (pipeline, name, help, labels, value) AS (
        SELECT s.pipeline, 'state', 'Whether the pipeline is in this state.',
               ',' || cdc._label('state', named), (s.state = named)::integer::numeric
        FROM pipelines s, unnest('{READY,RUNNING,PAUSED,FAILED,STOPPED,FINISHED,EVENT_LIMIT_REACHED,
                                   TIME_LIMIT_REACHED}'::text[]) named
        UNION ALL
        SELECT s.pipeline, m.name, m.help, '', m.value FROM pipelines s, LATERAL (VALUES
            ('error', 'Whether something holds delivery up.', (s.last_error IS NOT NULL)::integer::numeric),
            ('warning', 'Whether cdc.status has a warning.', (s.warning IS NOT NULL)::integer),
            ('lag_bytes', 'WAL that has not been delivered.', s.lag_bytes),
            ('lag_seconds', 'All that committed longer ago has been delivered.', extract(epoch FROM s.lag)),
            ('retained_wal_bytes', 'WAL that the slot keeps on disk.', s.retained_wal_bytes),
            ('events_total', 'Messages that the destination has stored.', s.events),
            ('bytes_total', 'The size of their keys and values.', s.bytes),
            ('dead_letters_total', 'Events for which a dead letter was sent.', s.dead_letters)) m (name, help, value)
        UNION ALL
        SELECT t.pipeline, 'table_ok', 'Whether the table is OK in cdc.table_status.', t.label, (t.state = 'OK')::integer
        FROM tables t
        UNION ALL
        SELECT t.pipeline, 'table_changes_total', 'Changes that were handed to the shipper.',
               t.label || ',' || cdc._label('operation', m.operation), m.value
        FROM tables t, LATERAL (VALUES ('insert', t.inserts), ('update', t.updates), ('delete', t.deletes),
                                       ('truncate', t.truncates)) m (operation, value)
        UNION ALL
        SELECT b.pipeline, 'backfill_rows_left', 'About how many rows open backfills have yet to read.',
               ',' || cdc._label('table', b.tbl::text), sum(b.estimated_rows - b.rows_done)
        FROM cdc.backfills b WHERE b.state IN ('WAITING', 'RUNNING') GROUP BY b.pipeline, b.tbl)
    SELECT coalesce(string_agg(family, '' ORDER BY name), '') FROM (
        SELECT name, format(E'# HELP cdc_decoder_%1$s %2$s\n# TYPE cdc_decoder_%1$s %3$s\n', name, help,
                            CASE WHEN name LIKE '%\_total' THEN 'counter' ELSE 'gauge' END)
               || string_agg(format(E'cdc_decoder_%s{pipeline="%s"%s} %s\n', name, pipeline, labels, value), ''
                             ORDER BY pipeline, labels) AS family
        FROM samples WHERE value IS NOT NULL GROUP BY name, help) families
$$;
COMMENT ON FUNCTION cdc.metrics IS 'Returns the status of pipelines and tables in the text format of Prometheus.';
