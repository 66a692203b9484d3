-- The tables of a pipeline.

-- A table that was found in a schema has the pipeline's options, and none of its own.
CREATE FUNCTION cdc._find_table(pipeline text, tbl regclass) RETURNS cdc._configured_table
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    defaults jsonb := (cdc._find_pipeline(pipeline)).options;
    stored cdc._configured_table;
BEGIN
    PERFORM cdc._require('tbl', tbl IS NOT NULL);
    SELECT * INTO stored FROM cdc._configured_table t WHERE t.pipeline = pipeline AND t.tbl = tbl;
    IF FOUND THEN
        RETURN stored;
    ELSIF EXISTS (SELECT FROM cdc._coverage(pipeline) c WHERE c.tbl = tbl) THEN
        stored.options := defaults;
        RETURN stored;
    END IF;
    RAISE EXCEPTION 'table % is not in pipeline "%"', tbl, pipeline
        USING ERRCODE = 'undefined_object', HINT = 'Add it with cdc.add_table().';
END
$$;

CREATE FUNCTION cdc._refuse_table(tbl regclass, detail text, hint text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'cannot capture table %', tbl
        USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = detail, HINT = hint;
END
$$;

-- A problem that the table had under its old options does not stand in the way of other changes.
CREATE FUNCTION cdc._refuse_new_problem(pipeline text, tbl regclass, old_options jsonb,
                                        new_options jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._refuse_table(tbl, i.problem, i.fix)
    FROM cdc._inspect_table(pipeline, tbl, new_options) i
    WHERE CASE WHEN i.problem IS NOT NULL THEN
          i.problem IS DISTINCT FROM (cdc._inspect_table(pipeline, tbl, old_options)).problem END
$$;

CREATE FUNCTION cdc._refuse_wrong_kind(tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    class pg_class;
BEGIN
    SELECT * INTO class FROM pg_class c WHERE c.oid = tbl;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'relation with OID % does not exist', tbl USING ERRCODE = 'undefined_table';
    ELSIF class.relkind NOT IN ('r', 'p') OR class.relpersistence = 't' THEN
        RAISE EXCEPTION 'cannot capture %: it is not a permanent table', tbl
            USING ERRCODE = 'wrong_object_type',
                  DETAIL = 'Only the changes of ordinary and partitioned tables are in the WAL.';
    ELSIF class.relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema', 'cdc') THEN
        RAISE EXCEPTION 'cannot capture %: it is a system table', tbl
            USING ERRCODE = 'wrong_object_type';
    END IF;
END
$$;

-- Kafka does not tell a dot from an underscore when it compares topic names.
CREATE FUNCTION cdc._topic_key(tbl regclass) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT translate(cdc._topic('', tbl, '{}'), '.', '_')
$$;

CREATE FUNCTION cdc._refuse_overlap(pipeline text, tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    key text := cdc._topic_key(tbl);
    relatives regclass[] := ARRAY(SELECT relid FROM pg_partition_ancestors(tbl)
                                  UNION SELECT relid FROM pg_partition_tree(tbl));
BEGIN
    PERFORM cdc._refuse_table(tbl,
        format('Table %s is in the pipeline, and one is a partition of the other.', t.tbl),
        'A partitioned table covers all its partitions. Keep only one of the two.')
    FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = ANY (relatives);

    PERFORM cdc._refuse_table(tbl,
        format('Its topic would collide with that of table %s, %s.',
               t.tbl, cdc._topic(t.pipeline, t.tbl, t.options)),
        'Rename one of the tables, or put it in a pipeline with another topic_prefix.')
    FROM cdc._configured_table t
    WHERE t.pipeline = pipeline AND t.topic_key = key AND cdc._topic_key(t.tbl) = key;
END
$$;

CREATE FUNCTION cdc._set_table_options(pipeline text, tbl regclass, given jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    defaults jsonb := (cdc._lock_pipeline(pipeline)).options;
    stored cdc._configured_table := cdc._find_table(pipeline, tbl);
    merged jsonb := cdc._merge_options(coalesce(stored.own_options, '{}'), given, true);
BEGIN
    IF stored.tbl IS NULL AND merged <> '{}' THEN
        PERFORM cdc.add_table(pipeline, tbl, options => merged);
    ELSIF merged <> stored.own_options THEN
        PERFORM cdc._refuse_new_problem(pipeline, tbl, stored.options, defaults || merged);
        UPDATE cdc._table t SET options = merged WHERE t.pipeline = pipeline AND t.tbl = tbl;
    END IF;
END
$$;

CREATE FUNCTION cdc.add_table(pipeline text, tbl regclass, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    defaults jsonb := (cdc._lock_pipeline(pipeline)).options;
    own jsonb := cdc._merge_options('{}', options, true);
    was_covered boolean := false;
BEGIN
    PERFORM cdc._require('tbl', tbl IS NOT NULL);
    IF EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl) THEN
        PERFORM cdc._set_table_options(pipeline, tbl, options);
        RETURN;
    END IF;

    PERFORM cdc._refuse_wrong_kind(tbl);
    PERFORM cdc._refuse_overlap(pipeline, tbl);
    PERFORM cdc._refuse_new_problem(pipeline, tbl, NULL, defaults || own);
    
    -- A table that a schema covers has been captured all along, and must lose nothing now.
    IF EXISTS (SELECT FROM cdc._schema s WHERE s.pipeline = pipeline) THEN
        was_covered := EXISTS (SELECT FROM cdc._coverage(pipeline) c WHERE c.tbl = tbl);
    END IF;
    INSERT INTO cdc._table VALUES (pipeline, tbl, own, tbl::text, cdc._topic_key(tbl));
    IF was_covered THEN
        INSERT INTO cdc._run_table
            SELECT s.pipeline, tbl, s.captured_from, s.added_by
            FROM cdc._run_schema s JOIN pg_class c ON c.oid = tbl
            JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = s.name
            WHERE s.pipeline = pipeline;
    ELSE
        INSERT INTO cdc._run_table
            SELECT r.pipeline, tbl FROM cdc._own_run r WHERE r.pipeline = pipeline;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.add_table IS 'Captures a table''s changes, from this transaction on.';

CREATE FUNCTION cdc.remove_table(pipeline text, tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    was_added boolean;
    ancestor regclass;
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._require('tbl', tbl IS NOT NULL);
    DELETE FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl;
    was_added := FOUND;

    SELECT t.tbl INTO ancestor FROM cdc._table t JOIN pg_partition_ancestors(tbl) a ON a.relid = t.tbl
    WHERE t.pipeline = pipeline;
    IF FOUND AND NOT was_added THEN
        RAISE EXCEPTION 'cannot remove %: it is a partition of table %', tbl, ancestor
            USING ERRCODE = 'wrong_object_type',
                  HINT = 'Remove that table, and add the partitions that you want one by one.';
    END IF;

    PERFORM cdc._except_table(pipeline, tbl);
    IF NOT was_added AND
       NOT EXISTS (SELECT FROM cdc._exception e WHERE e.pipeline = pipeline AND e.tbl = tbl) THEN
        RAISE NOTICE 'table % is not in pipeline "%", skipping', tbl, pipeline;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.remove_table IS
    'Stops capturing a table, also its changes that still wait in the slot.';

CREATE FUNCTION cdc.set_table_option(pipeline text, tbl regclass, name text, value anycompatible)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._require('name', name IS NOT NULL);
    PERFORM cdc._set_table_options(pipeline, tbl, jsonb_build_object(name, value::text));
END
$$;
COMMENT ON FUNCTION cdc.set_table_option IS 'Sets an option of one table. NULL resets it.';

CREATE FUNCTION cdc.preview(pipeline text, tbl regclass, rows integer DEFAULT 1)
RETURNS TABLE (topic text, key text, headers jsonb, value text)
LANGUAGE plpgsql AS $$
DECLARE
    stored cdc._configured_table := cdc._find_table(pipeline, tbl);
    per_partition boolean := stored.options @> '{"topic_per_partition": "on"}';
BEGIN
    IF rows IS NULL OR rows < 0 THEN
        RAISE EXCEPTION 'argument "rows" must be zero or more'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN QUERY
        SELECT m.topic, m.key, m.headers::jsonb, m.value
        FROM (SELECT relid FROM pg_partition_tree(tbl) WHERE isleaf AND per_partition
              UNION SELECT tbl WHERE NOT per_partition OR pg_partition_root(tbl) IS NULL) shown,
             cdc._preview(pipeline, shown.relid, rows, stored.options) m
        LIMIT rows;
END
$$;
COMMENT ON FUNCTION cdc.preview IS 'Shows some of a table''s rows as messages, and sends nothing.';

