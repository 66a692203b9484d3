-- Schemas, whose present and future tables a pipeline covers.

-- Takes a name as it is stored, or else as SQL would read it.
CREATE FUNCTION cdc._schema_name(schema text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM pg_namespace WHERE nspname = schema) THEN schema
                ELSE array_to_string(parse_ident(schema, false), '.') END
$$;

CREATE FUNCTION cdc._table_in_schema(schema text, name text) RETURNS regclass
LANGUAGE plpgsql STABLE AS $$
DECLARE
    tbl regclass := to_regclass(format('%I.%I', schema, name));
    parts text[];
BEGIN
    IF tbl IS NULL THEN
        parts := parse_ident(name);
        IF cardinality(parts) = 1 OR parts[1:cardinality(parts) - 1] = ARRAY[schema] THEN
            tbl := to_regclass(format('%I.%I', schema, parts[cardinality(parts)]));
        END IF;
    END IF;
    IF tbl IS NULL THEN
        RAISE EXCEPTION 'schema "%" has no table "%"', schema, name USING ERRCODE = 'undefined_table';
    END IF;
    RETURN tbl;
END
$$;

-- The exception holds for the table under any name, and for any table under its present name.
CREATE FUNCTION cdc._except_table(pipeline text, tbl regclass) RETURNS void
LANGUAGE sql AS $$
    WITH covering AS (
        SELECT s.name AS schema, c.relname::text
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN cdc._schema s ON s.pipeline = $1 AND s.name = n.nspname
        WHERE c.oid = $2),
    named AS (
        UPDATE cdc._schema s SET except_names = s.except_names || c.relname FROM covering c
        WHERE s.pipeline = $1 AND s.name = c.schema AND c.relname <> ALL (s.except_names))
    INSERT INTO cdc._exception SELECT $1, schema, $2 FROM covering ON CONFLICT DO NOTHING
$$;

CREATE FUNCTION cdc.add_schema(pipeline text, schema text, except_tables text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    name text := cdc._schema_name(schema);
    is_new boolean;
    held record;
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._require('schema', schema IS NOT NULL),
            cdc._require('except_tables', array_position(except_tables, NULL) IS NULL);
    IF to_regnamespace(quote_ident(name)) IS NULL THEN
        RAISE EXCEPTION 'schema "%" does not exist', schema USING ERRCODE = 'invalid_schema_name';
    ELSIF name ~ '^pg_' OR name IN ('information_schema', 'cdc') THEN
        RAISE EXCEPTION 'cannot capture "%": it is a system schema', name
            USING ERRCODE = 'wrong_object_type';
    END IF;

    is_new := NOT EXISTS (SELECT FROM cdc._schema s WHERE s.pipeline = pipeline AND s.name = name);
    IF is_new THEN
        INSERT INTO cdc._schema VALUES (pipeline, name);
        INSERT INTO cdc._run_schema
            SELECT r.pipeline, name FROM cdc._live_run r WHERE r.pipeline = pipeline;
    END IF;
    PERFORM cdc._except_table(pipeline, cdc._table_in_schema(name, t))
    FROM unnest(except_tables) t, cdc._schema s
    WHERE s.pipeline = pipeline AND s.name = name AND t <> ALL (s.except_names);

    FOR held IN
        SELECT t.*, (cdc._inspect_table(pipeline, t.tbl)).awaits_adding
        FROM cdc.table_status t JOIN pg_class c ON c.oid = t.tbl
        WHERE is_new AND t.pipeline = pipeline AND t.state = 'HELD'
          AND c.relnamespace = to_regnamespace(quote_ident(name))
        ORDER BY c.relname
    LOOP
        IF NOT held.awaits_adding THEN
            PERFORM cdc._refuse_table(held.tbl, held.problem, held.fix || ' Or name it in except_tables.');
        END IF;
        RAISE WARNING 'table % is held', held.tbl USING DETAIL = held.problem, HINT = held.fix;
    END LOOP;

    PERFORM cdc._request_backfill(r.id, t.tbl, 'Its schema was added.')
    FROM cdc._live_run r JOIN cdc._covered_table t USING (pipeline) JOIN pg_class c ON c.oid = t.tbl
    WHERE is_new AND r.pipeline = pipeline AND t.found AND cdc._backfills_by_itself(t.options)
      AND c.relnamespace = to_regnamespace(quote_ident(name));
END
$$;
COMMENT ON FUNCTION cdc.add_schema IS 'Captures a schema''s present and future tables.';

CREATE FUNCTION cdc.remove_schema(pipeline text, schema text) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    PERFORM cdc._lock_pipeline(pipeline), cdc._require('schema', schema IS NOT NULL);
    DELETE FROM cdc._schema s WHERE s.pipeline = pipeline AND s.name = schema;
    IF NOT FOUND THEN
        DELETE FROM cdc._schema s WHERE s.pipeline = pipeline AND s.name = cdc._schema_name(schema);
    END IF;
    IF NOT FOUND THEN
        RAISE NOTICE 'schema "%" is not in pipeline "%", skipping', schema, pipeline;
    END IF;
END
$$;
COMMENT ON FUNCTION cdc.remove_schema IS
    'Stops capturing a schema''s tables, except those that were added by name.';

