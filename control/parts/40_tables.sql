-- The tables of a pipeline. A change is made first and judged afterwards, by the code that decodes.

-- Raises an error unless the pipeline covers the table. Returns whether it was added by name.
CREATE FUNCTION cdc._is_added(pipeline text, tbl regclass) RETURNS boolean
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    PERFORM cdc._find_pipeline(pipeline), cdc._require('tbl', tbl IS NOT NULL);
    IF EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl) THEN
        RETURN true;
    ELSIF (SELECT (cdc._inspect_table(pipeline, tbl)).key_columns IS NOT NULL
           FROM pg_class c WHERE c.oid = tbl AND c.relkind IN ('r', 'p') AND NOT c.relispartition) THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM cdc._coverage(pipeline) c WHERE c.tbl = tbl) THEN
        RETURN false;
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

-- Tables whose topics or history topics collide have the same key. To Kafka, a dot is an underscore.
CREATE FUNCTION cdc._topic_key(tbl regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT regexp_replace(translate(cdc._topic('', tbl, jsonb_strip_nulls(
        jsonb_build_object('alias', options -> 'alias')), 'kafka://any'), '.', '_'), '(__history)+$', '')
$$;

-- The collisions among a pipeline's topics. Looking takes a while, so it is spared where a table
-- with this key can be in none.
CREATE FUNCTION cdc._collisions(pipeline text, tbl regclass, topic_key text)
RETURNS TABLE (loser regclass, detail text, fix text) LANGUAGE sql AS $$
    SELECT c.tbl, c.collision, c.fix FROM cdc._coverage($1) c
    WHERE c.collision IS NOT NULL AND (SELECT $2 IS NULL
        OR EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = $1 AND t.topic_key = $3 AND t.tbl <> $2)
        -- In a database, tables of different schemas can meet.
        OR EXISTS (SELECT FROM cdc._pipeline p JOIN cdc._table t ON t.pipeline = p.name
                   WHERE p.name = $1 AND cdc._has_tables(p.destination) AND t.tbl <> $2
                     AND lower(split_part(t.topic_key, '_', -1)) = lower(split_part($3, '_', -1)))
        OR EXISTS (SELECT FROM cdc._schema s WHERE s.pipeline = $1)
        OR EXISTS (SELECT FROM cdc._table t WHERE t.pipeline = $1 AND t.is_partitioned)
        OR (SELECT relkind = 'p' FROM pg_class WHERE oid = $2))
$$;

-- All that is wrong with one table, or with NULL with all of them.
CREATE FUNCTION cdc._faults(pipeline text, tbl regclass, topic_key text)
RETURNS cdc._fault[] LANGUAGE sql AS $$
    SELECT ARRAY(
        SELECT (t.tbl, i.problem, i.fix)::cdc._fault
        FROM (SELECT $2 WHERE $2 IS NOT NULL
              UNION SELECT tbl FROM cdc._coverage($1) WHERE $2 IS NULL) t (tbl),
             cdc._inspect_table($1, t.tbl) i
        WHERE i.problem IS NOT NULL
        UNION ALL
        SELECT ($2, CASE c.reason WHEN 'not compressible' THEN
                        format('Column "%s" has a type that cannot be compressed.', c.name)
                    ELSE format('Generated column "%s" is computed from a protected one.', c.name) END,
                    CASE c.reason WHEN 'not compressible' THEN
                        'Only text, json, xml, bytea and their like can be.'
                    ELSE 'Give it a rule of its own, or send it as it is with cdc.reset_columns().'
                    END)::cdc._fault
        FROM cdc._inspect_columns($1, $2) c WHERE c.reason <> 'not included'
        UNION ALL
        SELECT c::cdc._fault FROM cdc._collisions($1, $2, $3) c)
$$;

-- A fault that was there before does not stand in the way of other changes.
CREATE FUNCTION cdc._refuse_new_faults(before cdc._fault[], after cdc._fault[]) RETURNS void
LANGUAGE sql AS $$
    SELECT cdc._refuse_table(f.tbl, f.detail, f.hint) FROM unnest(after) WITH ORDINALITY f
    WHERE (f.tbl, f.detail, f.hint)::cdc._fault <> ALL (before) ORDER BY f.tbl::oid, f.ordinality
$$;

CREATE FUNCTION cdc._insert_table(pipeline text, tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    relatives regclass[] := ARRAY(SELECT relid FROM pg_partition_ancestors(tbl)
                                  UNION SELECT relid FROM pg_partition_tree(tbl));
    was_covered boolean := (cdc._inspect_table(pipeline, tbl)).key_columns IS NOT NULL;
BEGIN
    PERFORM cdc._refuse_table(tbl,
        format('Table %s is in the pipeline, and one is a partition of the other.', t.tbl),
        'A partitioned table covers all its partitions. Keep only one of the two.')
    FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = ANY (relatives);

    -- A row takes over 50 bytes, which spares most calls the count.
    IF pg_relation_size('cdc._table') > 50 * 100000 THEN
        IF (SELECT count(*) FROM cdc._table t WHERE t.pipeline = pipeline) >= 100000 THEN
            RAISE EXCEPTION 'at most 100000 tables can be added to a pipeline by name'
                USING ERRCODE = 'program_limit_exceeded', HINT = 'cdc.add_schema() has no such limit.';
        END IF;
    END IF;

    INSERT INTO cdc._table (pipeline, tbl, name, topic_key, is_partitioned)
        SELECT pipeline, tbl, tbl::text, '', c.relkind = 'p' FROM pg_class c WHERE c.oid = tbl;

    -- A table that a schema covers has been captured all along, and must lose nothing now.
    IF was_covered THEN
        INSERT INTO cdc._run_table
            SELECT s.pipeline, tbl, s.captured_from, s.added_by
            FROM cdc._run_schema s JOIN pg_class c ON c.oid = tbl
            JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = s.name
            WHERE s.pipeline = pipeline;
    ELSE
        INSERT INTO cdc._run_table
            SELECT r.pipeline, tbl FROM cdc._live_run r WHERE r.pipeline = pipeline;
    END IF;
END
$$;

-- Every call that configures one table comes here. "rules" maps a rule to an array of columns.
CREATE FUNCTION cdc._configure_table(pipeline text, tbl regclass, adding boolean, options jsonb,
                                     rules jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    stored jsonb;
    merged jsonb;
    key text;
    before cdc._fault[];
    held_fix text;
    lookalike text;
    had_history boolean;
    was_sent boolean;
    recipe cdc._ingredient[];
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._require('tbl', tbl IS NOT NULL);
    SELECT t.options INTO stored FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl;
    IF stored IS NULL AND NOT adding THEN
        PERFORM cdc._is_added(pipeline, tbl);
        SELECT i.fix INTO held_fix
        FROM cdc._inspect_table(pipeline, tbl) i WHERE i.awaits_adding;
    ELSIF stored IS NULL THEN
        PERFORM cdc._refuse_wrong_kind(tbl);
    END IF;

    UPDATE cdc._table t SET name = tbl::text
    WHERE t.pipeline = pipeline AND t.tbl = tbl AND adding AND t.name <> tbl::text;

    merged := cdc._merge_options(coalesce(stored, '{}'), options, true);
    IF merged = coalesce(stored, '{}') AND rules = '{}' AND (stored IS NOT NULL OR NOT adding) THEN
        RETURN;
    END IF;
    key := cdc._topic_key(tbl, merged);
    recipe := cdc._recipe(pipeline, tbl);
    had_history := EXISTS (SELECT FROM cdc._configured_table t WHERE t.pipeline = pipeline
                           AND t.tbl = tbl AND t.options @> '{"history": "on"}');

    IF stored IS NULL THEN
        before := ARRAY(SELECT c::cdc._fault FROM cdc._collisions(pipeline, tbl, key) c
                        WHERE c.loser <> tbl);
        was_sent := EXISTS (SELECT FROM cdc._inspect_table(pipeline, tbl) i
                            WHERE i.key_columns IS NOT NULL AND i.problem IS NULL);
        PERFORM cdc._insert_table(pipeline, tbl);
    ELSE
        before := cdc._faults(pipeline, tbl, key);
    END IF;
    UPDATE cdc._table t SET options = merged, topic_key = key
    WHERE t.pipeline = pipeline AND t.tbl = tbl AND (t.options, t.topic_key) <> (merged, key);
    PERFORM cdc._change_rules(pipeline, tbl, rules) WHERE rules <> '{}';
    PERFORM cdc._refuse_new_faults(before, cdc._faults(pipeline, tbl, key));

    PERFORM cdc._follow_recipe(pipeline, tbl, recipe) WHERE recipe <> '{}' AND was_sent IS NOT false;
    PERFORM cdc._request_backfill(r.id, tbl, 'The table was added.')
    FROM cdc._live_run r JOIN cdc._configured_table t ON t.pipeline = r.pipeline AND t.tbl = tbl
    WHERE r.pipeline = pipeline AND NOT was_sent AND cdc._backfills_by_itself(t.options);

    -- Only add_table() can release a column that is named like a protected one.
    SELECT c.name INTO lookalike FROM cdc._inspect_columns(pipeline, tbl) c
    JOIN cdc._protected_name n ON lower(n.name) = lower(c.name COLLATE "C")
    WHERE stored IS NULL AND n.pipeline = pipeline AND c.rule IN ('plain', 'compress');
    IF FOUND AND adding THEN
        RAISE NOTICE 'column "%" of table % is sent as it is', lookalike, tbl
            USING DETAIL = 'The pipeline protects another of that name.';
    ELSIF FOUND AND held_fix IS NOT NULL THEN
        PERFORM cdc._refuse_table(tbl,
            format('Its column "%s" is named like one that the pipeline protects.', lookalike), held_fix);
    END IF;

    IF NOT had_history AND merged @> '{"history": "on"}' AND EXISTS (
        SELECT FROM pg_class c WHERE c.relkind = 'r' AND c.relreplident <> 'f'
        AND c.oid IN (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl)))
    THEN
        RAISE NOTICE 'in the history of table %, a delete has only the row''s key', tbl
            USING HINT = 'REPLICA IDENTITY FULL keeps its other values too.';
    END IF;
END
$$;

CREATE FUNCTION cdc.add_table(pipeline text, tbl regclass,
                              include text[] DEFAULT NULL, exclude text[] DEFAULT NULL,
                              hash text[] DEFAULT NULL, encrypt text[] DEFAULT NULL,
                              compress text[] DEFAULT NULL, alias text DEFAULT NULL,
                              soft_delete boolean DEFAULT NULL, history boolean DEFAULT NULL,
                              options jsonb DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF include IS NOT NULL AND cardinality(exclude) > 0 THEN
        RAISE EXCEPTION 'cannot both include and exclude columns of table %', tbl
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Whatever is not included is excluded. Give one of the two lists.';
    END IF;
    PERFORM cdc._merge_options('{}', options, true);
    PERFORM cdc._configure_table(pipeline, tbl, true,
        coalesce(options, '{}') || jsonb_strip_nulls(jsonb_build_object(
            'alias', alias, 'soft_delete', soft_delete, 'history', history)),
        jsonb_strip_nulls(jsonb_build_object('include', include, 'exclude', exclude, 'hash', hash,
                                             'encrypt', encrypt, 'compress', compress)));
END
$$;
COMMENT ON FUNCTION cdc.add_table IS
    'Captures a table''s rows and changes, under the given rules.';

CREATE FUNCTION cdc.remove_table(pipeline text, tbl regclass) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    was_added boolean;
    protected text;
    ancestor regclass;
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._require('tbl', tbl IS NOT NULL);
    SELECT string_agg(DISTINCT quote_ident(p.name), ', ') INTO protected
    FROM cdc._protected_column p WHERE p.pipeline = pipeline AND p.tbl = tbl;
    IF protected IS NOT NULL THEN
        RAISE NOTICE 'the rules that protect columns of table % go with it', tbl
            USING DETAIL = format('They are on: %s.', protected);
    END IF;
    DELETE FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl;
    was_added := FOUND;

    PERFORM cdc._except_table(pipeline, tbl);
    PERFORM cdc._cancel_backfills(r.id, tbl) FROM cdc._live_run r WHERE r.pipeline = pipeline;
    IF was_added OR
       EXISTS (SELECT FROM cdc._exception e WHERE e.pipeline = pipeline AND e.tbl = tbl) THEN
        RETURN;
    END IF;

    SELECT t.tbl INTO ancestor FROM cdc._table t JOIN pg_partition_ancestors(tbl) a ON a.relid = t.tbl
    WHERE t.pipeline = pipeline;
    IF FOUND THEN
        RAISE EXCEPTION 'cannot remove %: it is a partition of table %', tbl, ancestor
            USING ERRCODE = 'wrong_object_type',
                  HINT = 'Remove that table, and add the partitions that you want one by one.';
    END IF;
    RAISE NOTICE 'table % is not in pipeline "%", skipping', tbl, pipeline;
END
$$;
COMMENT ON FUNCTION cdc.remove_table IS
    'Stops capturing a table, also its changes that still wait in the slot.';

CREATE FUNCTION cdc.set_table_option(pipeline text, tbl regclass, name text, value anycompatible)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._require('name', name IS NOT NULL);
    PERFORM cdc._configure_table(pipeline, tbl, false, jsonb_build_object(name, cdc._option_text(value)), '{}');
END
$$;
COMMENT ON FUNCTION cdc.set_table_option IS 'Sets an option of one table. NULL resets it.';

CREATE FUNCTION cdc.preview(pipeline text, tbl regclass, rows integer DEFAULT 1)
RETURNS TABLE (topic text, key text, headers jsonb, value text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cdc._is_added(pipeline, tbl);
    IF rows IS NULL OR rows < 0 THEN
        RAISE EXCEPTION 'argument "rows" must be zero or more'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN QUERY SELECT m.topic, m.key, m.headers::jsonb, m.value
                 FROM cdc._preview(pipeline, tbl, rows) m;
END
$$;
COMMENT ON FUNCTION cdc.preview IS 'Shows some of a table''s rows as messages, and sends nothing.';

