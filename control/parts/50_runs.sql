-- Starting, pausing and awaiting a pipeline.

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

CREATE FUNCTION cdc._refuse_state(run cdc._own_run) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'pipeline "%" % %', run.pipeline,
        CASE run.state WHEN 'FAILED' THEN 'has' ELSE 'is' END, lower(run.state)
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = coalesce(run.error, 'Its changes wait in the replication slot.'),
              HINT = format(CASE WHEN run.slot_lost THEN 'Call cdc.start(%L) to begin a new run.'
                                 WHEN run.state = 'FAILED' THEN 'Mend that, then call cdc.resume(%L).'
                                 ELSE 'Call cdc.resume(%L).' END, run.pipeline);
END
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
    IF NOT FOUND OR run.slot_lost THEN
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

    PERFORM cdc._end_run(r.id, r.slot_name, true) FROM cdc._own_run r WHERE r.pipeline = pipeline;
    IF FOUND THEN
        RAISE WARNING 'pipeline "%" begins a new run', pipeline
            USING DETAIL = 'The changes that were lost with its slot are not sent.';
    END IF;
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
                  HINT = 'cdc.wait() returns once capture has begun.';
    END IF;

    DELETE FROM cdc._run r WHERE r.pipeline = pipeline;
    INSERT INTO cdc._run
        SELECT pipeline, begun.id, d.oid, begun.slot_name, begun.slot_created, from_slot
        FROM pg_database d WHERE d.datname = current_database();
END
$$;
COMMENT ON FUNCTION cdc.start IS 'Makes the pipeline''s replication slot and begins to deliver.';

CREATE FUNCTION cdc.pause(pipeline text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run((cdc._lock_pipeline(pipeline)).name);
BEGIN
    IF run.state = 'FAILED' THEN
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
    IF run.slot_lost THEN
        PERFORM cdc._refuse_state(run);
    END IF;
    UPDATE cdc._run r SET state = 'RUNNING', error = NULL, failed_event = NULL
    WHERE r.id = run.id AND r.state <> 'RUNNING';
END
$$;
COMMENT ON FUNCTION cdc.resume IS 'Goes on from where a paused or failed pipeline stopped.';

CREATE FUNCTION cdc.wait(pipeline text, timeout interval DEFAULT '60s') RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    run cdc._own_run := cdc._find_run(pipeline);
    deadline timestamptz := clock_timestamp() + timeout;
    target pg_lsn := cdc._flush_wal();
BEGIN
    PERFORM cdc._require('timeout', timeout IS NOT NULL);
    LOOP
        IF run.state <> 'RUNNING' THEN
            PERFORM cdc._refuse_state(run);
        END IF;
        EXIT WHEN cdc._await_position(run.id, target, 100);
        IF clock_timestamp() >= deadline THEN
            RAISE EXCEPTION 'timed out waiting for pipeline "%"', pipeline
                USING ERRCODE = 'lock_not_available', DETAIL = (
                    SELECT coalesce(s.last_error,
                                    'It is ' || pg_size_pretty(s.lag_bytes) || ' of WAL behind.',
                                    'Its replication slot waits for older transactions to end.')
                    FROM cdc.status s WHERE s.pipeline = pipeline);
        END IF;
        run := cdc._find_run(pipeline);
    END LOOP;
END
$$;
COMMENT ON FUNCTION cdc.wait IS
    'Returns once all that was committed before the call is stored at the destination.';

