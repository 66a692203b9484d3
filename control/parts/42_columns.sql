-- Column rules. src/rules/column_rules.c says how they are matched to columns.

-- Column numbers differ in a restored database, so a new row always gets them from its name.
CREATE FUNCTION cdc._number_column() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    NEW.attnums := ARRAY(SELECT a.attnum FROM pg_attribute a
                         WHERE a.attrelid = NEW.tbl AND a.attname = NEW.name);
    RETURN NEW;
END
$$;
CREATE TRIGGER numbered BEFORE INSERT ON cdc._column
    FOR EACH ROW EXECUTE FUNCTION cdc._number_column();
ALTER TABLE cdc._column ENABLE ALWAYS TRIGGER numbered;

-- The tables that are being captured, and would be held if a column of one of these names were protected.
CREATE FUNCTION cdc._lookalikes(pipeline text, names text[]) RETURNS TABLE (tbl regclass, name text)
LANGUAGE sql AS $$
    WITH named AS MATERIALIZED (
        SELECT t.tbl, n.name, a.attname FROM cdc._coverage($1) t
        JOIN pg_attribute a ON a.attrelid = t.tbl AND a.attnum > 0
        JOIN unnest(names) n (name) ON lower(n.name COLLATE "C") = lower(a.attname)
        WHERE t.found)
    SELECT t.tbl, t.name FROM named t, cdc._inspect_table($1, t.tbl) i, cdc._inspect_columns($1, t.tbl) c
    WHERE i.problem IS NULL AND c.name = t.attname AND c.rule IN ('plain', 'compress')
$$;

-- Brings these tables' rules up to date with their columns' names, for dumps and for columns to come.
-- A rule that protects stays with every name that its column has had.
CREATE FUNCTION cdc._follow_columns(tables oid[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO cdc._column AS c (pipeline, tbl, rule, name)
        SELECT DISTINCT c.pipeline, c.tbl, c.rule, a.attname
        FROM cdc._column c JOIN pg_attribute a ON a.attrelid = c.tbl AND a.attnum = ANY (c.attnums)
        WHERE c.tbl = ANY (tables::regclass[]) AND NOT a.attisdropped AND a.attname <> c.name
        ON CONFLICT (pipeline, tbl, rule, name) DO UPDATE SET attnums = c.attnums || excluded.attnums;

    UPDATE cdc._column c SET attnums = now.attnums
    FROM (SELECT c.ctid AS row, ARRAY(
              SELECT a.attnum FROM pg_attribute a WHERE a.attrelid = c.tbl AND CASE
                  WHEN a.attisdropped THEN a.attnum = ANY (c.attnums)
                  ELSE a.attname = c.name AND
                       (a.attnum = ANY (c.attnums) OR c.rule NOT IN ('include', 'plain')) END
              ORDER BY a.attnum) AS attnums
          FROM cdc._column c WHERE c.tbl = ANY (tables::regclass[])) now
    WHERE c.ctid = now.row AND c.attnums <> now.attnums;

    DELETE FROM cdc._column c
    WHERE c.tbl = ANY (tables::regclass[]) AND c.rule IN ('include', 'plain') AND c.attnums = '{}';

    -- An ALTER TABLE must not hold another table that has had the name all along.
    INSERT INTO cdc._protected_name
        SELECT new.pipeline, unnest(ARRAY(
            SELECT unnest(new.names) EXCEPT SELECT l.name FROM cdc._lookalikes(new.pipeline, new.names) l))
        FROM (SELECT p.pipeline, array_agg(p.name) AS names FROM cdc._protected_column p
              WHERE p.tbl = ANY (tables::regclass[]) AND NOT EXISTS (
                  SELECT FROM cdc._protected_name n WHERE n.pipeline = p.pipeline AND n.name = p.name)
              GROUP BY p.pipeline) new;
$$;

CREATE FUNCTION cdc._follow_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    -- A change of a table or a type reaches the tables that inherit from it, or are of that type.
    tables oid[] := ARRAY(
        WITH RECURSIVE altered (relid) AS (
            SELECT d.objid FROM pg_event_trigger_ddl_commands() d
            UNION SELECT t.oid FROM pg_event_trigger_ddl_commands() d
                  JOIN pg_class composite ON composite.oid = d.objid AND composite.relkind = 'c'
                  JOIN pg_class t ON t.reloftype = composite.reltype
            UNION SELECT i.inhrelid FROM pg_inherits i JOIN altered ON i.inhparent = altered.relid)
        SELECT relid FROM altered WHERE EXISTS (SELECT FROM cdc._column c WHERE c.tbl = relid::regclass));
BEGIN
    INSERT INTO cdc._renamed_lookalike
        SELECT n.pipeline, tree.relid, a.attname
        FROM pg_event_trigger_ddl_commands() d
        JOIN pg_attribute a ON a.attrelid = d.objid AND a.attnum = d.objsubid AND d.objsubid > 0
        JOIN (SELECT pipeline, NULL::regclass AS tbl, name FROM cdc._protected_name
              UNION ALL TABLE cdc._renamed_lookalike) n
          ON coalesce(n.tbl, d.objid) = d.objid
         AND lower(n.name) = lower(cdc._former_column_name(d.command) COLLATE "C"),
        LATERAL (SELECT d.objid::regclass UNION SELECT relid FROM pg_partition_tree(d.objid)) tree (relid)
        ON CONFLICT DO NOTHING;

    -- A restore with --disable-triggers loads another database's numbers, and then comes here.
    IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() d WHERE d.objid = 'cdc._column'::regclass) THEN
        UPDATE cdc._column c SET attnums = ARRAY(
            SELECT a.attnum FROM pg_attribute a WHERE a.attrelid = c.tbl AND CASE
                WHEN a.attisdropped THEN a.attnum = ANY (c.attnums)
                ELSE a.attname = c.name AND (c.rule NOT IN ('include', 'plain') OR NOT c.attnums <@ ARRAY(
                    SELECT attnum FROM pg_attribute WHERE attrelid = c.tbl AND attisdropped)) END
            ORDER BY a.attnum);
    ELSIF tables <> '{}' AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'cdc._column'::regclass
                                     AND tgname = 'numbered' AND tgenabled <> 'D') THEN
        PERFORM cdc._follow_columns(tables);
    END IF;
END
$$;
CREATE EVENT TRIGGER cdc_decoder_follow_ddl ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE') EXECUTE FUNCTION cdc._follow_ddl();
ALTER EVENT TRIGGER cdc_decoder_follow_ddl ENABLE ALWAYS;

-- A rule can also be reset by the name of a column that is gone.
CREATE FUNCTION cdc._column_names(pipeline text, tbl regclass, rule text, typed jsonb) RETURNS text[]
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    name text;
    names text[] := '{}';
BEGIN
    FOR name IN SELECT jsonb_array_elements_text(typed) LOOP
        names := names || coalesce(cdc._find_column(tbl, name), (
            SELECT c.name FROM cdc._column c
            WHERE c.pipeline = pipeline AND c.tbl = tbl AND c.name = name AND rule IN (c.rule, 'reset')
            LIMIT 1));
        IF names[cardinality(names)] IS NULL THEN
            RAISE EXCEPTION 'column "%" of table % does not exist', coalesce(name, 'NULL'), tbl
                USING ERRCODE = 'undefined_column';
        END IF;
    END LOOP;
    RETURN names;
END
$$;

CREATE FUNCTION cdc._add_rule(pipeline text, tbl regclass, rule text, names text[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    clash record;
BEGIN
    -- Exclusion can be added to anything, being the strictest.
    SELECT c.name, c.rule INTO clash FROM cdc._column c
    WHERE c.pipeline = pipeline AND c.tbl = tbl AND c.name = ANY (names) AND rule <> 'exclude'
      AND CASE rule WHEN 'include' THEN c.rule = 'exclude'
                    ELSE c.rule NOT IN (rule, 'include', 'plain') END
      AND NOT EXISTS (SELECT FROM cdc._column same WHERE same.pipeline = pipeline AND same.tbl = tbl
                      AND same.name = c.name AND same.rule = rule);
    IF FOUND THEN
        RAISE EXCEPTION 'cannot % column "%" of table %', rule, clash.name, tbl
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = format('It is under the rule "%s".', clash.rule),
                  HINT = 'Call cdc.reset_columns() first, in the same transaction.';
    END IF;

    SELECT c.name INTO clash FROM cdc._inspect_columns(pipeline, tbl) c
    WHERE c.name = ANY (names) AND c.reason = 'not included' AND rule NOT IN ('include', 'exclude');
    IF FOUND THEN
        RAISE EXCEPTION 'cannot % column "%" of table %', rule, clash.name, tbl
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'It is not among the included columns.',
                  HINT = 'Include it too.';
    END IF;

    -- A rule that reveals may be left from a dropped column of the same name.
    INSERT INTO cdc._column AS c (pipeline, tbl, rule, name)
        SELECT DISTINCT pipeline, tbl, rule, n FROM unnest(names) n
        WHERE NOT EXISTS (SELECT FROM cdc._column c LEFT JOIN pg_attribute a
                              ON a.attrelid = c.tbl AND a.attname = c.name
                          WHERE c.pipeline = pipeline AND c.tbl = tbl AND c.rule = rule AND c.name = n
                            AND (a.attnum IS NULL OR a.attnum = ANY (c.attnums)))
        ON CONFLICT ON CONSTRAINT _column_pkey DO UPDATE SET attnums = c.attnums || excluded.attnums;
    UPDATE cdc._table t SET include_only = true
    WHERE t.pipeline = pipeline AND t.tbl = tbl AND rule = 'include' AND NOT t.include_only;
END
$$;

-- With NULL for the names, it resets all, and the list of included columns as well.
CREATE FUNCTION cdc._reset_rules(pipeline text, tbl regclass, names text[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN
    DELETE FROM cdc._column c WHERE c.pipeline = pipeline AND c.tbl = tbl
        AND (names IS NULL OR (c.name = ANY (names) AND c.rule NOT IN ('include', 'plain')));
    UPDATE cdc._table t SET include_only = false
    WHERE t.pipeline = pipeline AND t.tbl = tbl AND names IS NULL AND t.include_only;

    PERFORM cdc._add_rule(pipeline, tbl, CASE WHEN t.include_only THEN 'include' ELSE 'plain' END,
        ARRAY(SELECT a.attname::text FROM pg_attribute a WHERE a.attrelid = tbl
              AND a.attname = ANY (names) AND (t.include_only OR a.attgenerated <> '')))
    FROM cdc._table t WHERE t.pipeline = pipeline AND t.tbl = tbl;
END
$$;

-- From now on, a table that a schema brings is held if it has a column of one of these names.
CREATE FUNCTION cdc._protect_names(pipeline text, names text[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    detail text := (SELECT 'These have a column of the same name: ' ||
                           string_agg(format('%s (%s)', l.tbl, l.name), ', ' ORDER BY l.tbl::text) || '.'
                    FROM cdc._lookalikes(pipeline, names) l WHERE names <> '{}');
    hint constant text := 'Add them with cdc.add_table(), and give them their rules in the same transaction.';
BEGIN
    IF detail IS NOT NULL AND EXISTS (SELECT FROM cdc._live_run r WHERE r.pipeline = pipeline) THEN
        RAISE EXCEPTION 'this rule would hold tables that pipeline "%" is capturing', pipeline
            USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = detail, HINT = hint;
    ELSIF detail IS NOT NULL THEN
        RAISE WARNING 'this rule holds other tables of pipeline "%"', pipeline
            USING DETAIL = detail, HINT = hint;
    END IF;
    INSERT INTO cdc._protected_name SELECT pipeline, unnest(names);
END
$$;

CREATE FUNCTION cdc._change_rules(pipeline text, tbl regclass, rules jsonb) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    protected_before text[] := ARRAY(SELECT p.name FROM cdc._protected_column p
                                     WHERE p.pipeline = pipeline AND p.tbl = tbl);
    rule text;
BEGIN
    PERFORM cdc._follow_columns(ARRAY[tbl::oid]);
    IF rules ? 'reset' THEN
        PERFORM cdc._reset_rules(pipeline, tbl, CASE WHEN rules -> 'reset' <> 'null'
            THEN cdc._column_names(pipeline, tbl, 'reset', rules -> 'reset') END);
    END IF;
    FOREACH rule IN ARRAY '{include,exclude,hash,encrypt,compress}'::text[] LOOP
        PERFORM cdc._add_rule(pipeline, tbl, rule, cdc._column_names(pipeline, tbl, rule, rules -> rule))
        WHERE rules ? rule;
    END LOOP;

    DELETE FROM cdc._protected_name n WHERE n.pipeline = pipeline AND n.name = ANY (protected_before)
        AND NOT EXISTS (SELECT FROM cdc._protected_column p WHERE p.pipeline = pipeline AND p.name = n.name);
    PERFORM cdc._protect_names(pipeline, ARRAY(
        SELECT p.name FROM cdc._protected_column p WHERE p.pipeline = pipeline AND p.tbl = tbl
        EXCEPT SELECT unnest(protected_before)
        EXCEPT SELECT n.name FROM cdc._protected_name n WHERE n.pipeline = pipeline));

    -- What the worker has already encoded must not leave once this has committed.
    PERFORM cdc._end_run(r.id, r.slot_name, false) FROM cdc._live_run r
    WHERE r.pipeline = pipeline AND EXISTS (
        SELECT FROM cdc._column c WHERE c.pipeline = pipeline AND c.tbl = tbl
        AND c.rule NOT IN ('plain', 'compress') AND age(c.xmin) <= 0);
END
$$;

DO $$
DECLARE
    call record;
BEGIN
    FOR call IN SELECT * FROM (VALUES
        ('include', 'Sends only these columns of a table, and those that were included before.'),
        ('exclude', 'Keeps columns from leaving the server.'),
        ('hash', 'Sends columns as their HMAC-SHA256 under the pipeline''s salt.'),
        ('encrypt', 'Sends columns encrypted with AES-256-GCM under the pipeline''s key.'),
        ('compress', 'Sends columns as base64 of their gzip.')) calls (rule, comment)
    LOOP
        EXECUTE format($call$
            CREATE FUNCTION cdc.%1$s_columns(pipeline text, tbl regclass, columns text[])
            RETURNS void LANGUAGE plpgsql AS $body$
            BEGIN
                PERFORM cdc._require('columns', columns IS NOT NULL);
                PERFORM cdc._configure_table(pipeline, tbl, false, '{}',
                                             jsonb_build_object(%1$L, columns));
            END
            $body$;
            COMMENT ON FUNCTION cdc.%1$s_columns IS %2$L;$call$, call.rule, call.comment);
    END LOOP;
END
$$;

CREATE FUNCTION cdc.reset_columns(pipeline text, tbl regclass, columns text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Not NULL, which a mistake could pass.
    PERFORM cdc._require('columns', columns IS NOT NULL);
    PERFORM cdc._configure_table(pipeline, tbl, false, '{}',
                                 jsonb_build_object('reset', nullif(columns, '{*}')));
END
$$;
COMMENT ON FUNCTION cdc.reset_columns IS
    'Sends columns as they are again. ''{*}'' resets all, and the list of included columns.';

