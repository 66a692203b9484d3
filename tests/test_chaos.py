"""A short run of scripts/chaos: each kind of fault once."""

import pytest

import chaos


@pytest.mark.real_kafka
def test_nothing_is_lost_reordered_or_with_exactly_once_doubled():
    chaos.run("kafka", seed=1)


@pytest.mark.embedded_broker
@pytest.mark.parametrize("kind", ["nats", "postgresql", "mysql"])
def test_other_destinations_lose_nothing(kind):
    chaos.run(kind, seed=1)


@pytest.mark.lake
@pytest.mark.long
@pytest.mark.parametrize("kind", [pytest.param("s3", marks=pytest.mark.embedded_broker),
                                  pytest.param("iceberg", marks=pytest.mark.java)])
def test_lakes_lose_and_double_nothing(kind):
    chaos.run(kind, seed=1)
