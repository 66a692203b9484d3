-- What the controller calls to record a worker's notes, which are JSON objects.

-- See note_of_gap() in src/worker/notes.c.
CREATE FUNCTION cdc._record_gap(run bigint, note jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    gap record;
    mended_by bigint := 0;
    has_full boolean;
BEGIN
    SELECT * INTO gap FROM jsonb_to_record(note) AS n (tbl oid, part oid, kind integer, at pg_lsn,
        mend boolean, is_over boolean, spoils boolean, sorted_by oid, key bytea);

    IF gap.is_over AND NOT EXISTS (SELECT FROM cdc._gap g WHERE g.run = run AND g.tbl = gap.tbl
                                   AND g.kind = gap.kind) THEN
        RETURN;
    END IF;

    -- A full one that began earlier would take rewritten rows for streamed ones, so it starts anew.
    SELECT bool_or(b.begins_at >= gap.at) IS TRUE, gap.mend OR (count(*) > 0 AND gap.spoils)
    INTO has_full, gap.mend
    FROM cdc._tracked_backfill b WHERE b.run = run AND b.tbl = gap.tbl AND b.is_full AND b.is_open;
    IF gap.mend AND NOT has_full THEN
        mended_by := cdc._request_backfill(run, gap.tbl, cdc._gap_description(gap.kind),
            part => gap.part, sorted_by => gap.sorted_by, key => gap.key);
    END IF;
    INSERT INTO cdc._gap AS g VALUES (run, gap.tbl, gap.kind, mended_by, gap.at)
        ON CONFLICT ON CONSTRAINT _gap_pkey
        DO UPDATE SET noted_at = greatest(g.noted_at, excluded.noted_at);
END
$$;

-- See note_of_chunk() in src/worker/notes.c.
CREATE FUNCTION cdc._record_chunk(run bigint, note jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO cdc._chunk VALUES ($1, (note ->> 'chunk_lsn')::pg_lsn, (note ->> 'id')::bigint, note)
        ON CONFLICT DO NOTHING
$$;

CREATE FUNCTION cdc._take_chunk(run bigint, note jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    given cdc._backfill_progress := jsonb_populate_record(NULL::cdc._backfill_progress, note);
    every interval := (note ->> 'report_interval')::integer * interval '1ms';
BEGIN
    UPDATE cdc._backfill_progress p
    SET (state, begins_at, streamed_from, streamed_too, member, sorted_by, next_key, last_key,
         rows_done, rows_sent, milliseconds, problem, updated_at, reported_at) =
        (given.state, given.begins_at, given.streamed_from, given.streamed_too, given.member, given.sorted_by,
         given.next_key, given.last_key, given.rows_done, given.rows_sent, given.milliseconds,
         given.problem, now(),
         CASE WHEN p.reported_at + every > now() THEN p.reported_at ELSE now() END)
    WHERE p.id = given.id RETURNING p.reported_at INTO given.reported_at;

    IF given.reported_at = now() AND every > '0' AND given.milliseconds * interval '1ms' >= every THEN
        RAISE LOG 'pipeline "%": %', (SELECT r.pipeline FROM cdc._run r WHERE r.id = run),
            cdc._describe_backfill(given.id);
    END IF;
    IF given.state = 'FINISHED' THEN
        DELETE FROM cdc._gap g USING cdc._tracked_backfill b
        WHERE b.id = given.id AND g.run = run AND g.tbl = b.tbl
          AND (g.mended_by = b.id OR (b.is_full AND g.noted_at <= b.begins_at));
    END IF;
END
$$;

CREATE FUNCTION cdc._record_checkpoint(run bigint, note jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    stored record;
BEGIN
    SELECT * INTO stored FROM jsonb_to_record(note) AS n (lsn pg_lsn, chunk_lsn pg_lsn, resumes boolean);
    PERFORM cdc._take_chunk(run, latest.progress) FROM (
        SELECT DISTINCT ON (c.backfill) c.progress FROM cdc._chunk c
        WHERE c.run = run AND c.lsn <= stored.chunk_lsn ORDER BY c.backfill, c.lsn DESC) latest;
    DELETE FROM cdc._chunk c WHERE c.run = run AND (c.lsn <= stored.chunk_lsn OR stored.resumes);
    DELETE FROM cdc._refusal r WHERE r.run = run AND stored.resumes AND r.used_at > '0/0' AND r.used_at < stored.lsn;
END
$$;

CREATE FUNCTION cdc._record_refusal(run bigint, note jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO cdc._refusal
        SELECT * FROM jsonb_populate_record(NULL::cdc._refusal, note || jsonb_build_object('run', $1))
        ON CONFLICT (run, event) DO UPDATE SET used_at = excluded.used_at
$$;

CREATE FUNCTION cdc._record_row_events(run bigint, note jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO cdc._row_events VALUES ($1, note::bigint)
        ON CONFLICT (run) DO UPDATE SET count = excluded.count
$$;

-- Each table keeps its last ten backfills.
CREATE FUNCTION cdc._collect_garbage() RETURNS void
LANGUAGE sql AS $$
    WITH old AS (
        DELETE FROM cdc._backfill WHERE id IN (
            SELECT b.id FROM cdc._backfill b
            JOIN (SELECT id, is_open, row_number() OVER (PARTITION BY run, tbl ORDER BY id DESC) AS age
                  FROM cdc._tracked_backfill) ranked USING (id)
            WHERE (age > 10 AND NOT is_open) OR b.run NOT IN (SELECT id FROM cdc._own_run)
            FOR UPDATE OF b SKIP LOCKED)
        RETURNING id)
    DELETE FROM cdc._backfill_progress p USING old WHERE p.id = old.id;
    DELETE FROM cdc._gap g WHERE g.run NOT IN (SELECT id FROM cdc._own_run)
        OR NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = g.tbl);
    DELETE FROM cdc._chunk c WHERE c.run NOT IN (SELECT id FROM cdc._own_run);
    DELETE FROM cdc._refusal r WHERE r.run NOT IN (SELECT id FROM cdc._own_run);
    DELETE FROM cdc._row_events e WHERE e.run NOT IN (SELECT id FROM cdc._own_run);
$$;
