"""Topics are created as asked, and keys go where Kafka's Java producer would put them."""

import pytest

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
