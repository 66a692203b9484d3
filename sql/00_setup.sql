-- Helpers for the other files, which run in the order of their names and leave nothing behind.
CREATE SCHEMA test;

-- Recent minor releases load only listed output plugins. Pipelines do not need this.
CREATE FUNCTION test.open_slot() RETURNS void LANGUAGE sql AS $$
    SELECT set_config(name, 'cdc_decoder', false) FROM pg_settings
    WHERE name = 'output_plugin_libraries';
    SELECT pg_create_logical_replication_slot('regress', 'cdc_decoder', temporary => true);
$$;

-- A temporary slot goes with the first error, so tests of errors use this one and drop it.
CREATE FUNCTION test.open_lasting_slot() RETURNS void LANGUAGE sql AS $$
    SELECT test.open_slot();
    SELECT pg_drop_replication_slot('regress');
    SELECT pg_create_logical_replication_slot('regress', 'cdc_decoder');
$$;

-- What the plugin emits. The type json keeps the bytes as they are.
CREATE FUNCTION test.decode(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF json
LANGUAGE sql AS $$
    SELECT data::json FROM pg_logical_slot_get_changes('regress', NULL, NULL, VARIADIC options)
$$;

CREATE FUNCTION test.records_of(VARIADIC options text[])
RETURNS TABLE (topic text, key json, op text, before json, after json, headers jsonb)
LANGUAGE sql AS $$
    SELECT r ->> 'topic', r -> 'key', coalesce(r #>> '{value,op}', 'tombstone'),
           r #> '{value,before}', r #> '{value,after}',
           nullif((r -> 'headers')::jsonb - '__cdc.id', '{}')
    FROM test.decode(VARIADIC '{output,record}' || options) r
$$;

CREATE FUNCTION test.records(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (topic text, key json, op text, before json, after json, headers jsonb)
LANGUAGE sql AS $$
    SELECT * FROM test.records_of(VARIADIC '{schemas,off,topic_prefix,p}' || options)
$$;

-- Shows how values of a type are sent: first the field's schema, then each value.
CREATE FUNCTION test.show_type(declaration text, VARIADIC literals text[]) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    literal text;
    message json;
    field text;
    last_field text;
BEGIN
    EXECUTE format('CREATE TABLE test.typed (v %s)', declaration);
    PERFORM cdc.create_pipeline('typed', 'kafka://localhost', '{"skip": "update,delete"}');
    PERFORM cdc.add_table('typed', 'test.typed',
                          options => coalesce(nullif(current_setting('test.options', true), ''), '{}')::jsonb);
    FOREACH literal IN ARRAY literals LOOP
        EXECUTE format('DELETE FROM test.typed; INSERT INTO test.typed VALUES (%L)', literal);
        message := (SELECT value FROM cdc.preview('typed', 'test.typed'));
        field := message #>> '{schema,fields,1,fields,0}';
        IF field IS DISTINCT FROM last_field THEN
            RETURN NEXT field;
        END IF;
        last_field := field;
        RETURN NEXT format('    %s => %s', coalesce(literal, 'NULL'), message #> '{payload,after,v}');
    END LOOP;
    PERFORM cdc.drop_pipeline('typed');
    DROP TABLE test.typed;
END
$$;

\getenv brokers CDC_BROKERS
CREATE TABLE test.kafka AS SELECT :'brokers'::text AS brokers;
CREATE FUNCTION test.destination() RETURNS text LANGUAGE sql AS $$
    SELECT 'kafka://' || brokers FROM test.kafka
$$;

-- Reads a topic back with kcat, in the order of the event ids.
CREATE FUNCTION test.consume(topic text)
RETURNS TABLE (partition integer, id text, headers text, key json, value json)
LANGUAGE plpgsql AS $$
BEGIN
    CREATE TEMP TABLE consumed (partition integer, headers text, key json, value json);
    EXECUTE format('COPY consumed FROM PROGRAM %L (FORMAT csv, DELIMITER %L, QUOTE %L, NULL ''NULL'')',
        format('kcat -C -q -e -Z -X fetch.wait.max.ms=10 -b %s -t %s -f "%%p\t%%h\t%%k\t%%s\n"',
               (SELECT brokers FROM test.kafka), topic), E'\t', E'\b');
    RETURN QUERY
        SELECT c.partition, substring(c.headers FROM '^__cdc.id=([^,]*)') COLLATE "C",
               substring(c.headers FROM ',(.*)'), c.key, c.value
        FROM consumed c ORDER BY 2, 1;
    DROP TABLE consumed;
END
$$;

CREATE VIEW test.slots AS
    SELECT * FROM pg_replication_slots WHERE database = current_database();

-- What pipeline "p" sends, which must have its option schemas off.
CREATE FUNCTION test.sent()
RETURNS TABLE (topic text, key json, op text, before json, after json, headers jsonb)
LANGUAGE sql AS $$
    SELECT * FROM test.records_of('pipeline', 'p')
$$;

-- The messages of a topic that no earlier call has returned, once its pipeline has delivered all.
CREATE TABLE test.read_up_to (topic text, id text COLLATE "C");
CREATE FUNCTION test.news(of_topic text) RETURNS TABLE (id text, op text, key json, value json)
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    PERFORM cdc.wait(split_part(of_topic, '.', 1));
    FOR id, op, key, value IN
        SELECT c.id, c.value ->> 'op', c.key, coalesce(c.value -> 'after', c.value)
        FROM test.consume(of_topic) c
        WHERE c.id > ALL (SELECT r.id FROM test.read_up_to r WHERE r.topic = of_topic)
    LOOP
        INSERT INTO test.read_up_to VALUES (of_topic, id);
        RETURN NEXT;
    END LOOP;
END
$$;

CREATE PROCEDURE test.await(query text) LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + interval '2min';
    holds boolean;
BEGIN
    LOOP
        EXECUTE query INTO holds;
        EXIT WHEN holds;
        ASSERT clock_timestamp() < deadline, 'it never came true';
        COMMIT;
        PERFORM pg_sleep(0.02);
    END LOOP;
END
$$;

-- A destination in its canonical form, or why it is refused.
CREATE FUNCTION test.spelled(url text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    RETURN concat_ws(' with password ', cdc._canonical_destination(url), cdc._destination_password(url));
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN rtrim(SQLERRM || '. ' || detail);
END
$$;
