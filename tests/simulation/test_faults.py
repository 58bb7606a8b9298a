"""Every scenario under faults. TIDEMILL_SEEDS is a number of seeds, or a range such as 17:18."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dev.sim import crash_points
from tests.simulation.scenarios import SCENARIOS, Stops

SEEDS = range(*map(int, os.environ.get("TIDEMILL_SEEDS", "25").split(":")))
each_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)

TRACE = """
from tests.simulation.scenarios import SCENARIOS
for scenario in SCENARIOS:
    for seed in range(2):
        story = scenario(seed)
        sim = story.play(story.faults())
        print(sim.store.version, [(each.job.name, str(each.started)) for each in sim.containers])
"""


@pytest.mark.parametrize("seed", SEEDS)
@each_scenario
def test_invariants_hold_under_random_faults(scenario, seed):
    story = scenario(seed)
    story.play(story.faults())


def test_a_read_from_before_a_pod_existed_does_not_prove_it_gone():
    """Here a second leader reads a Job that it takes for a stray, and later follows it with no watch of pods."""
    story = Stops(796)
    story.play(story.faults())


@each_scenario
def test_invariants_hold_after_a_crash_at_any_write(scenario):
    def play(faults):
        return scenario(SEEDS.start).play(faults)

    points = list(crash_points(play))
    assert points
    for faults in points:
        play(faults)


def test_a_seed_replays_the_same_in_another_process():
    def trace(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", TRACE], env=environment, cwd=Path(__file__).parents[2])

    assert trace("1") == trace("2")
