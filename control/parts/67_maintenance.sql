-- The health of Iceberg tables, and their maintenance. The shipper does the work; see src/shipper/iceberg/upkeep.c.

-- It has no foreign key, since the controller must never wait for a user's transaction.
CREATE TABLE cdc._maintenance (
    id bigint GENERATED ALWAYS AS IDENTITY,
    pipeline text COLLATE "C" NOT NULL,
    copy text,
    is_scheduled boolean NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    result jsonb NOT NULL,
    error text,
    PRIMARY KEY (pipeline, id)
);

CREATE VIEW cdc.maintenance_runs AS
    SELECT m.id, m.pipeline, nullif(r.tbl, 0)::regclass AS tbl, m.copy, m.is_scheduled, m.finished_at,
           r.milliseconds * interval '1ms' AS duration, r.files_before, r.files_after, r.bytes_before, r.bytes_after,
           r.snapshots_before, r.snapshots_after, r.files_removed, m.error
    FROM cdc._maintenance m, jsonb_to_record(m.result) AS r (
        tbl oid, milliseconds bigint, files_before bigint, files_after bigint, bytes_before bigint, bytes_after bigint,
        snapshots_before bigint, snapshots_after bigint, files_removed bigint);
COMMENT ON VIEW cdc.maintenance_runs IS 'What maintenance has done to Iceberg tables in the last seven days.';

CREATE FUNCTION cdc._forget_maintenance(pipeline text, before timestamptz) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM cdc._maintenance WHERE (pipeline, id) IN (
        SELECT m.pipeline, m.id FROM cdc._maintenance m WHERE m.pipeline = $1 AND m.finished_at < $2 FOR UPDATE SKIP LOCKED)
$$;

CREATE FUNCTION cdc._log_maintenance(pipeline text, copy text, is_scheduled boolean, result jsonb, error text)
RETURNS bigint LANGUAGE sql AS $$
    SELECT cdc._forget_maintenance($1, now() - interval '7 days');
    INSERT INTO cdc._maintenance (pipeline, copy, is_scheduled, result, error) VALUES ($1, $2, $3, $4, $5) RETURNING id;
$$;

-- See note_of_maintenance() in src/worker/notes.c.
CREATE FUNCTION cdc._record_maintenance(run bigint, note jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._log_maintenance(r.pipeline, note ->> 'copy', true, note -> 'result', note ->> 'error')
    FROM cdc._run r WHERE r.id = $1
$$;

CREATE FUNCTION cdc._is_iceberg(destination text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT destination LIKE 'iceberg+%'
$$;

CREATE FUNCTION cdc.maintain(pipeline text, tbl regclass DEFAULT NULL)
RETURNS SETOF cdc.maintenance_runs LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    runs bigint[];
    failure text;
    all_failed boolean;
BEGIN
    IF NOT cdc._is_iceberg((cdc._find_pipeline(pipeline)).destination) THEN
        RAISE EXCEPTION 'pipeline "%" has nothing to maintain', pipeline
            USING ERRCODE = 'wrong_object_type', DETAIL = 'Only Iceberg tables are maintained.';
    ELSIF current_setting('transaction_read_only')::boolean OR current_setting('cdc_decoder.publish', true) = 'off' THEN
        RAISE EXCEPTION 'cannot maintain tables in a read-only transaction, or while cdc_decoder.publish is off'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    PERFORM cdc._is_added(pipeline, tbl) WHERE tbl IS NOT NULL;
    runs := ARRAY(SELECT cdc._log_maintenance(pipeline, u.copy, false, u.result::jsonb, u.error)
                  FROM cdc._upkeep(pipeline, 'maintain', coalesce(tbl, 0::regclass)) u);
    SELECT min(m.error), count(m.error) = count(*) INTO failure, all_failed
    FROM cdc._maintenance m WHERE m.pipeline = pipeline AND m.id = ANY (runs);
    IF failure IS NOT NULL AND all_failed THEN
        RAISE EXCEPTION '%', failure USING ERRCODE = 'external_routine_exception';
    ELSIF failure IS NOT NULL THEN
        RAISE WARNING '%', failure;
    END IF;
    RETURN QUERY SELECT * FROM cdc.maintenance_runs m WHERE m.pipeline = pipeline AND m.id = ANY (runs) ORDER BY m.copy;
END
$$;
COMMENT ON FUNCTION cdc.maintain IS
    'Packs the files of a table''s Iceberg copies, or with NULL of all, and expires their old snapshots.';

-- One catalog that is down must not hide the tables of the others.
CREATE FUNCTION cdc._inspect_lake(pipeline text, destination text, OUT copy text, OUT result jsonb, OUT error text)
RETURNS SETOF record LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF cdc._is_iceberg(destination) THEN
        RETURN QUERY SELECT u.copy, u.result::jsonb, u.error FROM cdc._upkeep(pipeline, 'inspect', 0) u ORDER BY u.copy;
    END IF;
EXCEPTION WHEN connection_failure OR undefined_file THEN
    RETURN QUERY SELECT NULL, NULL::jsonb, SQLERRM;
END
$$;

CREATE VIEW cdc.table_health AS
    SELECT p.name AS pipeline, nullif(r.tbl, 0)::regclass AS tbl, i.copy, r.data_files, r.small_files, r.average_file_bytes,
           r.delete_files, r.bytes, r.snapshots, coalesce(r.verdict, 'UNKNOWN') AS verdict, i.error
    FROM cdc._pipeline p, cdc._inspect_lake(p.name, p.destination) i, jsonb_to_record(i.result) AS r (
        tbl oid, data_files bigint, small_files bigint, average_file_bytes bigint, delete_files bigint, bytes bigint,
        snapshots bigint, verdict text);
COMMENT ON VIEW cdc.table_health IS 'The files and snapshots of each Iceberg table, as its catalog has them now.';
