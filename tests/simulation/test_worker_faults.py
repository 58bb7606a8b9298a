"""The stories of `test_faults.py`, with workers. TIDEMILL_SEEDS is a number of seeds, or a range such as 17:18."""

import os

import pytest

from dev.sim import Faults, crash_points
from tests.simulation.scenarios import WORKER_SCENARIOS, GraphsOnWorkers, StopsOnWorkers

SEEDS = range(*map(int, os.environ.get("TIDEMILL_SEEDS", "10").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", WORKER_SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_invariants_hold_under_random_faults(scenario, seed):
    story = scenario(seed)
    story.play(story.faults())


@pytest.mark.parametrize(("scenario", "story"), [(GraphsOnWorkers, 2), (StopsOnWorkers, 3)], ids=["reboot", "cancel"])
def test_invariants_hold_after_a_crash_at_any_write(scenario, story):
    def play(faults):
        return scenario(story).play(faults)

    assert any(each.job.worker and each.killed for each in play(Faults()).containers)
    for faults in crash_points(play):
        play(faults)
