"""A short run of scripts/chaos: each kind of fault once."""

import pytest

import chaos


@pytest.mark.real_kafka
def test_nothing_is_lost_reordered_or_with_exactly_once_doubled():
    chaos.run(seed=1, count=len(chaos.FAULTS), outage=0)
