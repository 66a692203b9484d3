-- Asking for backfills. The worker carries them out; see src/backfill.

-- See src/catalog/gap.h.
CREATE FUNCTION cdc._gap_kind(name text) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE name WHEN 'HELD' THEN 1 WHEN 'SLOT_LOST' THEN 9 WHEN 'CANCELLED' THEN 13
                     WHEN 'RECONFIGURED' THEN 15 END
$$;

-- Returns whether there was one. A row that is locked is being cancelled by someone else.
CREATE FUNCTION cdc._cancel_backfills(run bigint, tbl regclass) RETURNS boolean
LANGUAGE sql AS $$
    WITH cancelled AS (
        UPDATE cdc._backfill SET cancelled = true WHERE id IN (
            SELECT b.id FROM cdc._backfill b JOIN cdc._backfill_progress p USING (id)
            WHERE b.run = $1 AND b.tbl = $2 AND NOT b.cancelled
              AND p.state IN ('WAITING', 'RUNNING', 'FAILED')
            FOR UPDATE OF b SKIP LOCKED)
        RETURNING id)
    SELECT count(*) > 0 FROM cancelled
$$;

-- A full backfill takes the place of all others of its table. Returns the new one's id.
CREATE FUNCTION cdc._request_backfill(run bigint, tbl regclass, reason text,
                                      condition text DEFAULT NULL, part regclass DEFAULT NULL,
                                      sorted_by oid DEFAULT NULL, key bytea DEFAULT NULL,
                                      begins_at pg_lsn DEFAULT NULL, streamed_from xid8 DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    request bigint;
BEGIN
    IF num_nonnulls(condition, part, key) = 0 THEN
        PERFORM cdc._cancel_backfills(run, tbl);
    END IF;
    INSERT INTO cdc._backfill AS b (run, tbl, part, condition, author, time_zone, of_one_key, reason)
        VALUES (run, tbl, nullif(part, tbl), condition, cdc._caller(), current_setting('TimeZone'),
                key IS NOT NULL, reason)
        RETURNING b.id INTO request;
    INSERT INTO cdc._backfill_progress (id, begins_at, streamed_from, member, sorted_by, next_key, last_key)
        VALUES (request, begins_at, streamed_from, CASE WHEN key IS NOT NULL THEN part END,
                sorted_by, key, key);
    RETURN request;
END
$$;

-- For the tables that a new option has released.
CREATE FUNCTION cdc._backfill_released(pipeline text) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._request_backfill(r.id, t.tbl, cdc._gap_description(cdc._gap_kind('HELD')))
    FROM cdc._live_run r JOIN cdc._covered_table t USING (pipeline)
    WHERE r.pipeline = $1 AND t.found AND cdc._backfills_by_itself(t.options) AND CASE
        WHEN EXISTS (SELECT FROM cdc._gap g WHERE g.run = r.id AND g.tbl = t.tbl AND g.kind = cdc._gap_kind('HELD'))
         AND NOT EXISTS (SELECT FROM cdc._tracked_backfill b WHERE b.run = r.id AND b.tbl = t.tbl AND b.is_open)
        THEN (cdc._inspect_table($1, t.tbl)).problem IS NULL END
$$;

CREATE FUNCTION cdc.backfill(pipeline text, tbl regclass, condition text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
    settled text;
BEGIN
    PERFORM cdc._is_added(pipeline, tbl), cdc._refuse_wrong_kind(tbl), cdc._refuse_ended(run);
    PERFORM cdc._refuse_table(tbl, i.problem, i.fix) FROM cdc._inspect_table(pipeline, tbl) i
    WHERE i.problem IS NOT NULL
      AND NOT EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl);
    settled := cdc._settle_condition(tbl, condition);

    -- It takes the place of one that has failed, or is the same.
    UPDATE cdc._backfill b SET cancelled = true FROM cdc._tracked_backfill t
    WHERE t.id = b.id AND t.run = run.id AND t.tbl = tbl AND NOT t.cancelled
      AND (t.state = 'FAILED' OR (t.is_open AND t.condition = settled));
    PERFORM cdc._request_backfill(run.id, tbl, 'It was asked for.', settled);
END
$$;
COMMENT ON FUNCTION cdc.backfill IS
    'Sends a table''s rows again beside its changes: all, or those that meet a condition.';

CREATE FUNCTION cdc.cancel_backfill(pipeline text, tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run bigint;
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._is_added(pipeline, tbl);
    SELECT r.id INTO run FROM cdc._live_run r WHERE r.pipeline = pipeline;
    INSERT INTO cdc._gap AS g
        SELECT run, tbl, cdc._gap_kind('CANCELLED'), 0, pg_current_wal_insert_lsn()
        FROM cdc._tracked_backfill b WHERE b.run = run AND b.tbl = tbl AND b.is_full
        HAVING bool_or(b.is_open) AND NOT bool_or(b.state = 'FINISHED')
        ON CONFLICT DO NOTHING;
    IF NOT cdc._cancel_backfills(run, tbl) THEN
        RAISE NOTICE 'table % has no backfill to cancel, skipping', tbl;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.cancel_backfill IS 'Ends a table''s backfills. What was sent stays.';

CREATE FUNCTION cdc._describe_backfill(id bigint) RETURNS text
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT format('backfill of %s: %s rows', b.tbl, b.rows_done)
                   || coalesce(' of about ' || b.estimated_rows || ' (' || b.percent || '%)', '')
                   || coalesce(', ' || b.rows_per_second || ' a second', '')
                   || coalesce(', ' || b.time_left || ' left', '') || coalesce('. ' || b.problem, '')
            FROM cdc.backfills b WHERE b.id = id);
END
$$;
