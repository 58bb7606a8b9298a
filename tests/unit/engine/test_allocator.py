"""The allocator against a naive model that adds everything up afresh."""

from collections import Counter
from datetime import UTC, datetime
from random import Random
from types import SimpleNamespace

import pytest

from tidemill.engine.cluster.allocator import Allocator, Claims, Semaphore, SlotRequest, claims_of

DATE = datetime(2024, 1, 1, tzinfo=UTC)
POOL, SIZE, HOLDERS = Semaphore("pool", "default", "db"), 6, "abcde"


def rank(holder, priority=0):
    return -priority, DATE, DATE, holder


def holding(amount):
    return Claims(+Counter({POOL: amount}))


@pytest.mark.parametrize("seed", range(50))
def test_it_counts_as_the_model_does(seed):
    random, allocator = Random(seed), Allocator()
    held, wanted = {}, {}
    for version in range(1, 60):
        holder = random.choice(HOLDERS)
        held[holder] = random.choice((0, 0, 1, 2))
        priorities = random.sample(range(3), random.randint(0, 2))
        wanted[holder] = [SlotRequest(rank(holder, priority), holder, random.randint(1, 2)) for priority in priorities]
        allocator.store(holder, version, Claims(holding(held[holder]).held, [(POOL, want) for want in wanted[holder]]))

        line = [want for wants in wanted.values() for want in wants]
        assert (allocator.used(POOL), allocator.waiting(POOL)) == (
            sum(held.values()),
            sum(want.amount for want in line),
        )
        for want in line:
            ahead = sum(other.amount for other in line if other.rank < want.rank and other.holder != want.holder)
            others = sum(held.values()) - held[want.holder]
            assert max(0, allocator.room(POOL, SIZE, want.holder, want.rank)) == max(0, SIZE - others - ahead)
        allocator.set_size(POOL, SIZE)
        if line and sum(held.values()) < SIZE:
            assert next(allocator.next_in_line(POOL)) == min(line).holder


def test_a_write_of_unknown_outcome_counts_until_a_newer_version_is_seen():
    allocator = Allocator()
    allocator.store("a", 1, Claims())
    allocator.reserve("a", 1, holding(1))
    allocator.reserve("a", 1, holding(0))
    assert allocator.room(POOL, 1, "b", rank("b")) == 0
    assert allocator.store("a", 2, Claims()) == {POOL}
    allocator.reserve("a", 1, holding(1))
    assert allocator.room(POOL, 1, "b", rank("b")) == 1


def test_a_reservation_can_be_used_even_if_somebody_has_come_ahead():
    allocator = Allocator()
    allocator.store("b", 1, Claims())
    allocator.reserve("b", 1, holding(1))
    allocator.store("a", 2, Claims(wanted=[(POOL, SlotRequest(rank("a"), "a", 1))]))
    assert [allocator.room(POOL, 1, holder, rank(holder)) for holder in "ab"] == [0, 1]


def test_a_finished_run_claims_nothing():
    run = SimpleNamespace(namespace="default", uid="a", spec={"workflow": "w"})
    status = {"phase": "Failed", "pools": [{"pool": "db", "slots": 1, "priority": 0, "waiting": False}]}
    assert claims_of(run, status) == Claims()
