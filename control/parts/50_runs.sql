-- A pipeline's runs: starting, pausing, stopping and awaiting them.

CREATE FUNCTION cdc._find_run(pipeline text) RETURNS cdc._own_run
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run;
BEGIN
    PERFORM cdc._find_pipeline(pipeline);
    SELECT * INTO run FROM cdc._own_run r WHERE r.pipeline = pipeline;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'pipeline "%" has not been started', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = format('Call cdc.start(%L).', pipeline);
    END IF;
    RETURN run;
END
$$;

CREATE FUNCTION cdc._has_ended(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT state NOT IN ('RUNNING', 'PAUSED', 'FAILED')
$$;

CREATE FUNCTION cdc._describe_state(run cdc._own_run) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT format('pipeline "%s" %s', run.pipeline, CASE run.state
        WHEN 'PAUSED' THEN 'is paused'
        WHEN 'STOPPED' THEN 'has been stopped'
        WHEN 'TIME_LIMIT_REACHED' THEN 'has reached its time limit'
        WHEN 'EVENT_LIMIT_REACHED' THEN 'has reached its event limit'
        ELSE 'has ' || lower(run.state) END)
$$;

CREATE FUNCTION cdc._refuse_state(run cdc._own_run) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', cdc._describe_state(run)
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = CASE WHEN cdc._has_ended(run.state) THEN 'Its replication slot is gone.'
                            ELSE coalesce(run.error, 'Its changes wait in the replication slot.') END,
              HINT = format(CASE WHEN run.slot_lost OR cdc._has_ended(run.state)
                                 THEN 'Call cdc.start(%L) to begin a new run.'
                                 WHEN run.state = 'FAILED' THEN 'Mend that, then call cdc.resume(%L).'
                                 ELSE 'Call cdc.resume(%L).' END, run.pipeline);
END
$$;

CREATE FUNCTION cdc._refuse_ended(run cdc._own_run) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._refuse_state(run) WHERE run.slot_lost OR cdc._has_ended(run.state)
$$;

CREATE FUNCTION cdc._refuse_unfit_slot(slot_name text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    slot pg_replication_slots;
BEGIN
    SELECT * INTO slot FROM pg_replication_slots s WHERE s.slot_name = slot_name;
    IF slot.database IS DISTINCT FROM current_database() THEN
        RAISE EXCEPTION 'this database has no logical replication slot "%"', slot_name
            USING ERRCODE = 'undefined_object', HINT = 'The view pg_replication_slots lists them.';
    ELSIF slot.active THEN
        RAISE EXCEPTION 'replication slot "%" is active for PID %', slot_name, slot.active_pid
            USING ERRCODE = 'object_in_use',
                  HINT = 'Stop the connector first, or both would write to the same topics.';
    ELSIF slot.wal_status = 'lost' OR slot.confirmed_flush_lsn IS NULL THEN
        RAISE EXCEPTION 'replication slot "%" no longer has its changes', slot_name
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
END
$$;

-- Raises an error if the pipeline can neither be started nor is running as asked.
CREATE FUNCTION cdc._needs_new_run(pipeline text, from_slot text) RETURNS boolean
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run;
BEGIN
    PERFORM cdc._find_pipeline(pipeline);
    SELECT * INTO run FROM cdc._own_run r WHERE r.pipeline = pipeline;
    IF NOT FOUND OR run.slot_lost OR cdc._has_ended(run.state) THEN
        RETURN true;
    ELSIF run.state <> 'RUNNING' THEN
        PERFORM cdc._refuse_state(run);
    ELSIF from_slot <> coalesce(run.from_slot, '') THEN
        RAISE EXCEPTION 'pipeline "%" is already running, and did not begin at slot "%"',
            pipeline, from_slot USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    RETURN false;
END
$$;

CREATE FUNCTION cdc.start(pipeline text, from_slot text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    begun record;
    options jsonb;
    was_lost boolean;
BEGIN
    -- A slot's name has no upper case or spaces.
    from_slot := lower(btrim(from_slot));
    IF NOT cdc._needs_new_run(pipeline, from_slot) THEN
        RETURN;
    END IF;
    PERFORM cdc._require_secrets(pipeline);
    PERFORM cdc._refuse_unfit_slot(from_slot) WHERE from_slot IS NOT NULL;

    -- The slot comes before our first write, and before the lock: it waits for other writers.
    SELECT * INTO begun FROM cdc._begin_run(pipeline, from_slot);
    options := (cdc._lock_pipeline(pipeline)).options;
    IF NOT cdc._needs_new_run(pipeline, from_slot) THEN
        PERFORM cdc._end_run(begun.id, begun.slot_name, true);
        RETURN;
    END IF;

    PERFORM cdc._end_run(r.id, r.slot_name, true) FROM cdc._live_run r WHERE r.pipeline = pipeline;
    was_lost := FOUND;
    IF from_slot IS NOT NULL THEN
        RAISE NOTICE 'slot "%" is left as it is, and still retains WAL', from_slot
            USING HINT = format('Once cdc.wait() has returned, drop it with '
                                'pg_drop_replication_slot(%L).', from_slot);
        -- These are the topics that Debezium has been writing to.
        PERFORM cdc.set_option(pipeline, 'topic_per_partition', true)
        WHERE NOT options ? 'topic_per_partition';
    ELSIF NOT begun.slot_created THEN
        RAISE NOTICE 'capture begins shortly after this transaction commits'
            USING DETAIL = 'A replication slot cannot be made by a transaction that has written.',
                  HINT = CASE WHEN cdc._backfills_by_itself(options)
                              THEN 'The backfill covers what is written until then.'
                              ELSE 'cdc.wait() returns once capture has begun.' END;
    END IF;

    DELETE FROM cdc._run r WHERE r.pipeline = pipeline;
    INSERT INTO cdc._run
        SELECT pipeline, begun.id, d.oid, begun.slot_name, begun.slot_created, from_slot
        FROM pg_database d WHERE d.datname = current_database();

    INSERT INTO cdc._gap SELECT begun.id, t.tbl, cdc._gap_kind('SLOT_LOST'), 0, '0/0' FROM cdc._covered_table t
    WHERE was_lost AND t.pipeline = pipeline AND t.is_captured;

    -- Whoever had the other slot has sent the tables. Our own id is later than a slot that we made.
    PERFORM cdc._request_backfill(begun.id, t.tbl, 'The pipeline was started.',
        begins_at => s.confirmed_flush_lsn,
        streamed_from => CASE WHEN s.slot_name IS NOT NULL THEN pg_current_xact_id() END)
    FROM cdc._covered_table t
    LEFT JOIN pg_replication_slots s ON s.slot_name = begun.slot_name COLLATE "C" AND from_slot IS NULL
    WHERE t.pipeline = pipeline AND t.is_captured AND cdc._backfills_by_itself(t.options)
      AND (from_slot IS NULL OR t.options ? 'backfill' OR t.options @> '{"mode": "load"}');
END
$$;
COMMENT ON FUNCTION cdc.start IS 'Begins a run: makes its replication slot, backfills and delivers.';

CREATE FUNCTION cdc.pause(pipeline text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
BEGIN
    IF run.state NOT IN ('RUNNING', 'PAUSED') THEN
        PERFORM cdc._refuse_state(run);
    ELSIF NOT run.slot_created THEN
        RAISE EXCEPTION 'pipeline "%" has not yet begun to capture', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'cdc.wait() returns once it has.';
    ELSIF run.state = 'RUNNING' THEN
        UPDATE cdc._run r SET state = 'PAUSED' WHERE r.id = run.id;
        PERFORM cdc._end_run(run.id, run.slot_name, false);
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.pause IS 'Stops delivering. Changes wait in the slot, which retains WAL.';

CREATE FUNCTION cdc.resume(pipeline text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
BEGIN
    PERFORM cdc._refuse_ended(run);
    UPDATE cdc._run r SET state = 'RUNNING', error = NULL, failed_event = NULL
    WHERE r.id = run.id AND r.state <> 'RUNNING';

    -- What was refused gets another try.
    DELETE FROM cdc._refusal f WHERE run.state = 'FAILED' AND f.run = run.id AND NOT f.skipped;
END
$$;
COMMENT ON FUNCTION cdc.resume IS 'Goes on from where a paused or failed pipeline stopped.';

CREATE FUNCTION cdc.skip_event(pipeline text, id text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
BEGIN
    PERFORM cdc._require('id', id IS NOT NULL), cdc._refuse_ended(run);
    IF run.failed_event IS DISTINCT FROM upper(btrim(id)) THEN
        RAISE EXCEPTION 'pipeline "%" has not failed on event "%"', pipeline, id
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = coalesce('It has failed on event ' || run.failed_event || '.',
                                  'Only the failed_event of cdc.status can be skipped.');
    END IF;
    UPDATE cdc._refusal f SET skipped = true WHERE f.run = run.id AND f.event = run.failed_event;
    PERFORM cdc.resume(pipeline);
END
$$;
COMMENT ON FUNCTION cdc.skip_event IS 'Resumes a failed pipeline without the event that it failed on.';

-- Says what a run would discard if it ended now, or returns NULL. A running one is given some time.
CREATE FUNCTION cdc._undelivered(run cdc._own_run) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    target pg_lsn := cdc._flush_wal();
    deadline timestamptz := clock_timestamp() + interval '5s';
    seen record;
BEGIN
    LOOP
        seen := cdc._await_run(run.id, target, 100);
        EXIT WHEN seen.state <> 'RUNNING' OR (seen.is_delivered AND seen.is_backfilled)
               OR clock_timestamp() >= deadline;
    END LOOP;
    IF cdc._has_ended(seen.state) THEN
        RETURN NULL;
    ELSIF NOT seen.is_backfilled THEN
        RETURN 'A backfill has not finished.';
    ELSIF seen.is_delivered OR NOT run.slot_created THEN
        RETURN NULL;
    ELSIF seen.state = 'RUNNING' THEN
        RETURN coalesce((cdc._run_progress(run.id)).error, 'It has not caught up.');
    END IF;

    BEGIN
        PERFORM cdc._allow_plugin();
        RETURN (SELECT 'Changes wait in its replication slot.'
                FROM pg_logical_slot_peek_binary_changes(run.slot_name, target, 1,
                                                         'pipeline', run.pipeline) LIMIT 1);
    EXCEPTION WHEN OTHERS THEN
        RETURN format('Its replication slot cannot be read: %s.', SQLERRM);
    END;
END
$$;

CREATE FUNCTION cdc.stop(pipeline text, force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
    undelivered text;
BEGIN
    PERFORM cdc._require('force', force IS NOT NULL);
    IF run.state = 'STOPPED' THEN
        RETURN;
    ELSIF cdc._has_ended(run.state) THEN
        PERFORM cdc._refuse_state(run);
    ELSIF NOT force AND NOT run.slot_lost THEN
        undelivered := cdc._undelivered(run);
    END IF;
    IF undelivered IS NOT NULL THEN
        RAISE EXCEPTION 'pipeline "%" has not delivered everything', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = undelivered,
                  HINT = format('Call %scdc.wait() first, or give force => true to discard it.',
                                CASE WHEN run.state <> 'RUNNING' THEN 'cdc.resume() and ' END);
    END IF;
    UPDATE cdc._run r SET state = 'STOPPED', error = NULL, failed_event = NULL
    WHERE r.id = run.id AND NOT cdc._has_ended(r.state);
    PERFORM cdc._end_run(run.id, run.slot_name, true);
END
$$;
COMMENT ON FUNCTION cdc.stop IS 'Ends a run and drops its replication slot. It cannot be resumed.';

CREATE FUNCTION cdc._why_waiting(run cdc._own_run, is_delivered boolean) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(s.last_error,
                (SELECT 'It is at the ' || cdc._describe_backfill(b.id) FROM cdc._tracked_backfill b
                 WHERE is_delivered AND b.run = run.id AND b.is_open ORDER BY b.id LIMIT 1),
                'It is ' || pg_size_pretty(s.lag_bytes) || ' of WAL behind.',
                'Its replication slot waits for older transactions to end.')
            FROM cdc.status s WHERE s.pipeline = run.pipeline);
END
$$;

CREATE FUNCTION cdc.wait(pipeline text, timeout interval DEFAULT '60s') RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run(pipeline);
    is_load boolean := (cdc._find_pipeline(pipeline)).options @> '{"mode": "load"}';
    deadline timestamptz := clock_timestamp() + timeout;
    notice_at timestamptz := clock_timestamp() + interval '2s';
    target pg_lsn := cdc._flush_wal();
    seen record;
    report text;
BEGIN
    PERFORM cdc._require('timeout', timeout IS NOT NULL);
    LOOP
        seen := cdc._await_run(run.id, target, 100);
        run := cdc._find_run(pipeline);
        run.state := coalesce(seen.state, run.state);
        IF run.state IN ('PAUSED', 'FAILED', 'STOPPED') THEN
            PERFORM cdc._refuse_state(run);
        END IF;
        EXIT WHEN run.state = 'RUNNING' AND seen.is_delivered AND seen.is_backfilled AND NOT is_load;
        IF run.state <> 'RUNNING' OR seen.is_delivered AND seen.is_backfilled THEN
            EXIT WHEN NOT EXISTS (SELECT FROM pg_replication_slots s
                                  WHERE s.slot_name = run.slot_name COLLATE "C") AND run.state <> 'RUNNING';
            PERFORM pg_sleep(0.005);
        END IF;

        IF clock_timestamp() >= deadline THEN
            RAISE EXCEPTION 'timed out waiting for pipeline "%"', pipeline
                USING ERRCODE = 'lock_not_available', DETAIL = cdc._why_waiting(run, seen.is_delivered);
        ELSIF clock_timestamp() >= notice_at THEN
            notice_at := clock_timestamp() + interval '2s';
            FOR report IN SELECT cdc._describe_backfill(b.id) FROM cdc._tracked_backfill b
                          WHERE b.run = run.id AND b.is_open
                            AND (b.next_key IS NOT NULL OR b.problem IS NOT NULL) ORDER BY b.id LOOP
                RAISE NOTICE '%', report;
            END LOOP;
        END IF;
    END LOOP;

    SELECT b.tbl, b.problem INTO seen FROM cdc._tracked_backfill b
    WHERE b.run = run.id AND b.state = 'FAILED' AND NOT b.cancelled ORDER BY b.id;
    IF FOUND THEN
        RAISE EXCEPTION 'a backfill of table % has failed', seen.tbl
            USING ERRCODE = 'data_exception', DETAIL = seen.problem,
                  HINT = 'Ask for another, or dismiss it with cdc.cancel_backfill().';
    ELSIF run.state NOT IN ('RUNNING', 'FINISHED') THEN
        RAISE WARNING '%', cdc._describe_state(run) USING DETAIL = 'Nothing later is sent.';
    ELSIF run.state = 'FINISHED' THEN
        report := cdc._warn_of_tables(pipeline, run.id);
        IF report IS NOT NULL THEN
            RAISE WARNING 'pipeline "%" has not copied everything', pipeline USING DETAIL = report;
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.wait IS
    'Returns once all that was committed before the call, and any backfill, is stored at the destination.';
