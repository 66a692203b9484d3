"""Topics are created as asked, and keys go where Kafka's Java producer would put them."""

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

import consumer
import crates
from harness.pipeline import Pipeline
from harness.system import wait_until


def murmur2(data):
    """MurmurHash2 with the seed of Kafka's Java client."""
    def mix(n):
        return n * 0x5BD1E995 & 0xFFFFFFFF

    h = 0x9747B28C ^ len(data)
    for start in range(0, len(data), 4):
        block = data[start:start + 4]
        k = int.from_bytes(block, "little")
        if len(block) == 4:
            k = mix(k)
            h = mix(h) ^ mix(k ^ k >> 24)
        else:
            h = mix(h ^ k)
    h = mix(h ^ h >> 13)
    return h ^ h >> 15


@pytest.mark.parametrize("schemas", ["on", "off"])
def test_keys_land_on_the_partition_that_java_gives(schemas, db, broker):
    pipeline = Pipeline(db, broker, "crates", schemas=schemas, topic_partitions=12)
    crates.insert(db, range(1, 1001))
    records = pipeline.records("crates")
    # The embedded broker has its own idea of the number.
    partitions = broker.partitions(pipeline.topic("crates"))

    assert partitions > 1
    assert len(records) == 1000
    for record in records:
        assert record.partition == (murmur2(record.key_text.encode()) & 0x7FFFFFFF) % partitions


@pytest.mark.real_kafka
@pytest.mark.parametrize("options, partitions", [({}, 1), ({"topic_partitions": 5}, 5)],
                         ids=["default_of_the_broker", "as_asked"])
def test_missing_topic_is_created_with_partitions(options, partitions, db, broker):
    pipeline = Pipeline(db, broker, "crates", **options)
    crates.insert(db, [1])

    assert crates.delivered(pipeline) == {1}
    assert broker.partitions(pipeline.topic("crates")) == partitions


@pytest.mark.real_kafka
def test_impossible_replication_factor_is_reported_and_can_be_mended(db, broker):
    pipeline = Pipeline(db, broker, "crates", topic_replication_factor=3)
    crates.insert(db, [1])
    error = wait_until("the refusal shows", lambda: pipeline.status().last_error)
    assert "replication factor" in error.lower()

    pipeline.call("set_option", "topic_replication_factor", "1")
    if pipeline.status().state == "FAILED":
        pipeline.call("resume")
    assert crates.delivered(pipeline) == {1}


def create_topic(broker, name, config):
    admin = AdminClient({"bootstrap.servers": broker.address})
    admin.create_topics([NewTopic(name, 2, 1, config=config)])[name].result()
    return admin


def set_limit(admin, topic, size):
    resource = ConfigResource("topic", topic, {"max.message.bytes": size})
    admin.alter_configs([resource])[resource].result()
    wait_until("the broker has the new limit", lambda: admin.describe_configs([resource])[resource]
               .result()["max.message.bytes"].value == size)


@pytest.mark.real_kafka
def test_truncate_has_a_key_on_a_compacted_topic(db, broker):
    pipeline = Pipeline(db, broker, "crates")
    create_topic(broker, pipeline.topic("crates"), {"cleanup.policy": "compact"})
    crates.insert(db, range(10))
    db.sql("TRUNCATE crates")
    records = pipeline.records("crates")

    assert sorted((r.partition, r.key) for r in records if r.value["op"] == "t") == [
        (0, {"__truncate": True}), (1, {"__truncate": True})]
    assert consumer.replay(records) == []


@pytest.mark.real_kafka
def test_nothing_overtakes_a_message_that_the_topic_refuses(db, broker):
    pipeline = Pipeline(db, broker, "crates", **{"kafka.compression.type": "none"})
    topic = pipeline.topic("crates")
    admin = create_topic(broker, topic, {"max.message.bytes": "20000"})

    def quantities():
        return [r.value["after"]["qty"] for r in broker.read(topic) if r.key["id"] == 1]

    # Together, these would make a batch that is too large.
    crates.insert(db, range(1, 200))
    pipeline.wait()
    db.sql("UPDATE crates SET qty = 2, note = repeat('x', 50000) WHERE id = 1;"
           "UPDATE crates SET qty = 3, note = '' WHERE id = 1")
    with pytest.raises(psycopg.Error, match="too large"):
        pipeline.wait()
    assert quantities() == [1]

    set_limit(admin, topic, "100000")
    pipeline.call("resume")
    pipeline.wait()
    assert quantities() == [1, 2, 3]


@pytest.mark.real_kafka
def test_removing_a_table_frees_a_pipeline_that_waits_for_its_topic(db, broker):
    db.sql("CREATE TABLE x_y (id int PRIMARY KEY)")
    pipeline = Pipeline(db, broker, "crates", "x_y")
    create_topic(broker, pipeline.topic("x.y"), {})
    db.sql("INSERT INTO x_y VALUES (1)")
    assert "collides" in wait_until("the refusal shows", lambda: pipeline.status().last_error)

    pipeline.call("remove_table", "x_y")
    crates.insert(db, [1])
    assert crates.delivered(pipeline) == {1}


@pytest.mark.real_kafka
@pytest.mark.parametrize("delivery", ["at_least_once", "exactly_once"])
def test_what_the_broker_refuses_becomes_a_dead_letter(delivery, db, broker):
    db.sql("INSERT INTO crates VALUES (1, 1, ''), (2, 1, repeat('x', 50000)), (3, 1, '')")
    pipeline = Pipeline(db, broker, on_error="dead_letter", delivery=delivery,
                        **{"kafka.compression.type": "none"})
    create_topic(broker, pipeline.topic("crates"), {"max.message.bytes": "20000"})
    pipeline.call("add_table", "crates")
    pipeline.wait()
    db.sql("INSERT INTO crates VALUES (4, 1, ''), (5, 1, repeat('x', 50000)), (6, 1, '')")

    assert crates.delivered(pipeline) == {1, 3, 4, 6}
    assert [(letter.value["table"], letter.value["key"])
            for letter in broker.read(f"{pipeline.name}.dead_letter")
            ] == [("public.crates", '{"id":2}'), ("public.crates", '{"id":5}')]
    assert pipeline.status().dead_letters == 2
    assert db.column("SELECT item FROM cdc.check() WHERE NOT ok") == [
        f"{pipeline.name}: message size", f"{pipeline.name}: table public.crates"]


@pytest.mark.real_kafka
def test_small_rows_are_not_blamed_for_a_batch_that_is_too_large(db, broker):
    pipeline = Pipeline(db, broker, "crates", on_error="dead_letter", schemas=False,
                        **{"kafka.compression.type": "none"})
    admin = create_topic(broker, pipeline.topic("crates"), {})
    crates.insert(db, [0])
    pipeline.wait()
    set_limit(admin, pipeline.topic("crates"), "20000")
    crates.insert(db, range(1, 1000))

    assert crates.delivered(pipeline) == set(range(1000))
