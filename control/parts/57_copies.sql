-- A copy in a database must follow the configuration too, where a topic only gets later messages.

-- What decides the rows of one table's copy, or with NULL of all. It is empty without a run to a database.
CREATE FUNCTION cdc._recipe(pipeline text, tbl regclass) RETURNS cdc._ingredient[]
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    IF NOT EXISTS (SELECT FROM cdc._live_run r JOIN cdc._pipeline p ON p.name = r.pipeline
                   WHERE p.name = pipeline AND cdc._has_tables(p.destination)) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT (t.tbl, i.name, i.value)::cdc._ingredient
        FROM (SELECT tbl WHERE tbl IS NOT NULL UNION SELECT c.tbl FROM cdc._coverage(pipeline) c WHERE tbl IS NULL) t (tbl),
             cdc._options_of(pipeline, t.tbl) chosen, LATERAL (
            SELECT 'column ' || c.name, replace(c.rule, 'compress', 'plain')
            FROM cdc._inspect_columns(pipeline, t.tbl) c WHERE c.rule <> 'exclude'
            UNION ALL
            SELECT s.name, coalesce(chosen ->> s.name, s.default_value) FROM cdc._option_specs() s
            WHERE s.name = ANY ('{alias, destination_schema, key_columns, row_filter, soft_delete, static_columns,
                                  system_column_prefix, topic_per_partition}')
               OR (s.name = 'history' AND chosen @> '{"history": "on"}')) i (name, value));
END
$$;

CREATE FUNCTION cdc._options_of(pipeline text, tbl regclass) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT p.options || coalesce((SELECT t.options FROM cdc._table t WHERE t.pipeline = $1 AND t.tbl = $2), '{}')
    FROM cdc._pipeline p WHERE p.name = $1
$$;

-- Each table that had a recipe and has gained an ingredient is backfilled, or shows as incomplete.
CREATE FUNCTION cdc._follow_recipe(pipeline text, tbl regclass, before cdc._ingredient[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    changed record;
    keeps_deleted boolean;
BEGIN
    FOR changed IN
        SELECT g.tbl, array_agg(g.name) AS names, cdc._options_of(pipeline, g.tbl) AS options,
               (cdc._inspect_table(pipeline, g.tbl)).key_columns AS key
        FROM (SELECT * FROM unnest(cdc._recipe(pipeline, tbl)) EXCEPT SELECT * FROM unnest(before)) g
        WHERE g.tbl IN (SELECT b.tbl FROM unnest(before) b) GROUP BY g.tbl
    LOOP
        keeps_deleted := coalesce(changed.options ->> 'skip' ~ 'delete', false);
        IF (keeps_deleted OR changed.options @> '{"soft_delete": "on"}')
           AND changed.names && ARRAY(SELECT 'column ' || unnest(changed.key))
           AND NOT changed.names && '{alias, destination_schema}' THEN
            PERFORM cdc._refuse_table(changed.tbl,
                'Its copy keeps deleted rows, and so would keep each row under its present key too.',
                'Remove the table, and add it with the new rule under another alias.');
        END IF;

        -- Without a key, a backfill would have to double rows or lose some.
        PERFORM cdc._record_gap(r.id, jsonb_build_object(
            'tbl', changed.tbl::oid, 'kind', cdc._gap_kind('RECONFIGURED'), 'at', pg_current_wal_insert_lsn(),
            'mend', cdc._backfills_by_itself(changed.options) AND NOT (keeps_deleted AND changed.key = '{}'),
            'is_over', false, 'spoils', true))
        FROM cdc._live_run r WHERE r.pipeline = pipeline;
    END LOOP;
END
$$;
