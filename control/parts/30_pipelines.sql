-- Pipelines and their options.
-- Inside these functions a bare name is a parameter or variable, and columns are qualified.

CREATE FUNCTION cdc._require(argument text, given boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT given THEN
        RAISE EXCEPTION 'argument "%" must not be null', argument
            USING ERRCODE = 'null_value_not_allowed';
    END IF;
END
$$;

CREATE FUNCTION cdc._find_pipeline(pipeline text) RETURNS cdc._pipeline
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    stored cdc._pipeline;
    alike text;
BEGIN
    PERFORM cdc._require('pipeline', pipeline IS NOT NULL);
    SELECT * INTO stored FROM cdc._pipeline p WHERE p.name = pipeline;
    IF NOT FOUND THEN
        SELECT p.name INTO alike FROM cdc._pipeline p WHERE lower(p.name) = lower(btrim(pipeline));
        RAISE EXCEPTION 'pipeline "%" does not exist', pipeline
            USING ERRCODE = 'undefined_object',
                  HINT = coalesce('Perhaps you meant "' || alike || '".',
                                  'The view cdc.pipelines lists the pipelines of this database.');
    END IF;
    RETURN stored;
END
$$;

-- Calls that change one pipeline take turns. The lock is advisory because any other would give
-- the transaction an id, after which cdc.start() could not make its slot.
CREATE FUNCTION cdc._take_turn(pipeline text) RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock('cdc._pipeline'::regclass::oid::integer, hashtext(pipeline))
$$;

CREATE FUNCTION cdc._lock_pipeline(pipeline text) RETURNS cdc._pipeline
LANGUAGE sql AS $$
    SELECT cdc._take_turn(pipeline);
    SELECT cdc._find_pipeline(pipeline);
$$;

-- Applies what a user gave to stored options. A null resets, and a JSON array is a list.
CREATE FUNCTION cdc._merge_options(stored jsonb, given jsonb, on_table boolean) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    changed jsonb;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        RAISE EXCEPTION 'options must be a JSON object, not %', given
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"schemas": false}';
    END IF;
    SELECT coalesce(jsonb_object_agg(o.name, o.value), '{}') INTO changed
    FROM jsonb_each(given) g,
         cdc._canonical_option(g.key, CASE jsonb_typeof(g.value)
             WHEN 'array' THEN ARRAY(SELECT jsonb_array_elements_text(g.value))::text
             ELSE g.value #>> '{}' END, on_table) o;
    IF changed ? 'row_filter' THEN
        changed := changed || jsonb_build_object('row_filter_author',
            CASE WHEN changed ->> 'row_filter' IS NOT NULL THEN pg_get_userbyid(cdc._caller()) END);
    END IF;
    RETURN jsonb_strip_nulls(stored || changed);
END
$$;

-- A cast could be the caller's own code.
CREATE FUNCTION cdc._option_text(value anyelement) RETURNS text
LANGUAGE sql STABLE STRICT AS $$
    SELECT CASE pg_typeof(value) WHEN 'boolean'::regtype THEN concat(value)::boolean::text ELSE concat(value) END
$$;

CREATE FUNCTION cdc._set_options(pipeline text, given jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    stored cdc._pipeline := cdc._lock_pipeline(pipeline);
    merged jsonb := cdc._merge_options(stored.options, given, false);
    before cdc._fault[];
    recipe cdc._ingredient[];
BEGIN
    IF coalesce(merged ->> 'mode', 'cdc') <> coalesce(stored.options ->> 'mode', 'cdc') AND
       EXISTS (SELECT FROM cdc._live_run r WHERE r.pipeline = pipeline) THEN
        RAISE EXCEPTION 'cannot change the mode of pipeline "%" during a run', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = format('Call cdc.stop(%L) first.', pipeline);
    ELSIF merged <> stored.options THEN
        before := cdc._faults(pipeline, NULL, NULL);
        recipe := cdc._recipe(pipeline, NULL);
        UPDATE cdc._pipeline p SET options = merged WHERE p.name = pipeline;
        PERFORM cdc._refuse_new_faults(before, cdc._faults(pipeline, NULL, NULL));
        PERFORM cdc._follow_recipe(pipeline, NULL, recipe);
        PERFORM cdc._backfill_released(pipeline) WHERE before <> '{}';
    END IF;
END
$$;

CREATE FUNCTION cdc.create_pipeline(name text, destination text, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    url text := cdc._canonical_destination(destination);
    existing text;
BEGIN
    PERFORM cdc._require('name', name IS NOT NULL), cdc._require('destination', url IS NOT NULL);
    IF cdc._name_problem(name) IS NOT NULL THEN
        RAISE EXCEPTION 'invalid pipeline name "%"', name
            USING ERRCODE = 'invalid_name', HINT = cdc._name_problem(name);
    END IF;

    PERFORM cdc._take_turn(name);
    SELECT p.destination INTO existing FROM cdc._pipeline p WHERE p.name = name;
    IF NOT FOUND THEN
        IF (SELECT count(*) FROM cdc._pipeline) >= 1000 THEN
            RAISE EXCEPTION 'a database can have at most 1000 pipelines'
                USING ERRCODE = 'program_limit_exceeded', HINT = 'One pipeline can capture many tables.';
        END IF;
        INSERT INTO cdc._pipeline VALUES (name, url, DEFAULT, cdc._caller_is_superuser());

        -- What a stored amount of money means is settled now, so that no later setting changes it.
        PERFORM cdc.set_option(name, 'money_fraction_digits', digits)
        FROM scale(0::money::numeric) digits WHERE digits <> 2;
    ELSIF existing <> url THEN
        RAISE EXCEPTION 'pipeline "%" already exists, with destination %', name, existing
            USING ERRCODE = 'duplicate_object',
                  HINT = 'Choose another name, or move it with cdc.set_destination().';
    END IF;
    PERFORM cdc._keep_password(name, destination), cdc._set_options(name, options);
END
$$;
COMMENT ON FUNCTION cdc.create_pipeline IS 'Defines a pipeline to a destination URL.';

CREATE FUNCTION cdc.drop_pipeline(name text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    PERFORM cdc._require('name', name IS NOT NULL), cdc._take_turn(name);
    PERFORM cdc._end_run(r.id, r.slot_name, true) FROM cdc._live_run r WHERE r.pipeline = name;
    PERFORM cdc._drop_secrets(name), cdc._forget_maintenance(name, 'infinity');
    DELETE FROM cdc._pipeline p WHERE p.name = name;
    IF NOT FOUND THEN
        RAISE NOTICE 'pipeline "%" does not exist, skipping', name;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.drop_pipeline IS
    'Removes a pipeline with its replication slot. Undelivered changes are discarded.';

CREATE FUNCTION cdc.set_option(pipeline text, name text, value anycompatible) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._require('name', name IS NOT NULL);
    PERFORM cdc._set_options(pipeline, jsonb_build_object(name, cdc._option_text(value)));
END
$$;
COMMENT ON FUNCTION cdc.set_option IS 'Sets an option of a pipeline. NULL resets it.';

CREATE FUNCTION cdc.set_destination(pipeline text, destination text, backfill boolean DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    before text := (cdc._lock_pipeline(pipeline)).destination;
    url text := cdc._canonical_destination(destination);
    run cdc._live_run;
    faults cdc._fault[];
BEGIN
    PERFORM cdc._require('destination', url IS NOT NULL);
    IF url <> before AND cdc._has_secret(pipeline, 'destination.password')
       AND cdc._destination_password(destination) IS NULL AND NOT cdc._caller_is_superuser() THEN
        RAISE EXCEPTION 'moving pipeline "%" needs a password in the new URL', pipeline
            USING ERRCODE = 'insufficient_privilege',
                  DETAIL = 'Only a superuser can have the stored password sent to another destination.';
    END IF;
    PERFORM cdc._keep_password(pipeline, destination);
    IF url = before THEN
        RETURN;
    END IF;
    faults := cdc._faults(pipeline, NULL, NULL);
    UPDATE cdc._pipeline p SET destination = url, set_by_superuser = cdc._caller_is_superuser()
    WHERE p.name = pipeline;
    PERFORM cdc._refuse_new_faults(faults, cdc._faults(pipeline, NULL, NULL));
    SELECT * INTO run FROM cdc._live_run r WHERE r.pipeline = pipeline;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- Two lists that have a broker in common are of one cluster.
    IF backfill IS NULL AND NOT (url ~ '^kafka:' AND before ~ '^kafka:' AND
        string_to_array(split_part(url, '://', 2), ',') && string_to_array(split_part(before, '://', 2), ',')) THEN
        RAISE EXCEPTION 'moving pipeline "%" needs a choice of backfill', pipeline
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = 'The new destination may lack all that has been delivered so far.',
                  HINT = 'Give backfill => true to send every table again, or false to send only what is still to come.';
    END IF;
    PERFORM cdc._end_run(run.id, run.slot_name, false);
    PERFORM cdc._request_backfill(run.id, t.tbl, 'The destination was changed.')
    FROM cdc._covered_table t WHERE backfill AND t.pipeline = pipeline AND t.is_captured;
END
$$;
COMMENT ON FUNCTION cdc.set_destination IS
    'Moves a pipeline. What the old destination has not acknowledged goes to the new one.';
