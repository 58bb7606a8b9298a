from random import Random

import pytest

from tidemill.engine.dataset.sequences import Sequences


@pytest.mark.parametrize("seed", range(50))
def test_sequences_behave_as_a_set_of_numbers(seed):
    random = Random(seed)
    one, other = ({random.randint(1, 30) for _ in range(random.choice((0, 3, 40)))} for _ in range(2))
    ours, theirs = (Sequences.of((number, number) for number in each) for each in (one, other))
    first, last = random.randint(0, 31), random.randint(0, 31)
    inside = sorted(number for number in one if first <= number <= last)
    assert (list(ours), list(reversed(ours)), len(ours)) == (sorted(one), sorted(one, reverse=True), len(one))
    assert Sequences.parse(str(ours)) == ours
    assert list(ours - theirs) == sorted(one - other)
    assert (list(ours.between(first, last)), ours.overlaps(first, last)) == (inside, bool(inside))
