"""What a run costs the API server, and what saving on that must never delay."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.pipelines import task
from tests.simulation.scenarios import SCENARIOS
from tidemill.api import kinds
from tidemill.api.times import unstamp
from tidemill.engine import walk
from tidemill.operator import pacing, reconcilers

STATUS_WRITES, EVENTS = ("patch", "workflowruns/status"), ("create", "events")
WIDE = [task(f"t{number}") for number in range(200)]
PROMPTLY = timedelta(seconds=0.75)


def staggered(job):
    """Twenty exits a second, for ten seconds."""
    return Behaviour(duration=5 + int(job.task[1:]) / 20 if job.task[1:].isdecimal() else 7)


def times_stored(sim, holds):
    times = []
    sim.store.subscribe(kinds.RUN, lambda _, run, __: holds(run.get("status", {})) and times.append(sim.now))
    return times


def has_phase(name, phase):
    return lambda status: status.get("tasks", {}).get(name, {}).get("phase") == phase


def exit_of(sim, name):
    return next(each.ended for each in sim.containers if each.job.task == name)


def test_successes_in_a_large_run_share_their_writes():
    with Simulation(staggered) as sim:
        sim.workflow("w", WIDE)
        status = sim.finish(sim.start_run("w"))
        assert status["phase"] == "Succeeded"
        assert sim.network.calls[STATUS_WRITES] < 15
        for each in sim.containers:
            assert abs(unstamp(status["tasks"][each.job.task]["finishedAt"]) - each.ended) <= timedelta(seconds=1)


@pytest.mark.parametrize("seconds", [7, 7.5, 8])
@pytest.mark.parametrize(
    ("fields", "others", "exit_code"),
    [
        pytest.param({}, [task("next", "first")], 0, id="a task follows"),
        pytest.param({"outlets": ["d"]}, [], 0, id="it has an outlet"),
        pytest.param({"pool": "p"}, [], 0, id="it frees a slot"),
        pytest.param({"dependsOnPast": True}, [], 0, id="the next run may wait"),
        pytest.param({}, [], 1, id="it fails"),
        pytest.param({}, None, 0, id="a sensor asks"),
    ],
)
def test_a_result_that_something_waits_for_is_stored_promptly(fields, others, exit_code, seconds):
    def behave(job):
        return Behaviour(duration=seconds, exit_code=exit_code) if job.task == "first" else staggered(job)

    with Simulation(behave) as sim:
        sim.create(kinds.DATASET, "d", {})
        sim.create(kinds.POOL, "p", {"slots": 1})
        if others is None:
            sim.workflow("asking", [task("a", wait={"workflow": {"name": "w", "task": "first"}})])
        sim.workflow("w", [task("first", **fields), *WIDE, *(others or ())])
        stored = times_stored(sim, has_phase("first", "Failed" if exit_code else "Succeeded"))
        sim.finish(sim.start_run("w"))
        assert stored[0] - exit_of(sim, "first") < PROMPTLY


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_invariants_hold_when_every_run_counts_as_large(scenario, seed, monkeypatch):
    monkeypatch.setattr(walk, "_LARGE", 0)
    monkeypatch.setattr(pacing, "_LARGE", 0)
    story = scenario(seed)
    story.play(story.faults())


def test_a_long_chain_takes_few_passes_and_hands_off_at_once(monkeypatch):
    advance = Mock(wraps=reconcilers.advance_run)
    monkeypatch.setattr(reconcilers, "advance_run", advance)
    with Simulation(lambda job: Behaviour(duration=0)) as sim:
        durations = []
        for length in (50, 150):
            tasks = [task("t0"), *(task(f"t{number}", f"t{number - 1}") for number in range(1, length))]
            sim.workflow(f"w{length}", tasks)
            advance.reset_mock()
            began = sim.now
            sim.finish(sim.start_run(f"w{length}"))
            durations.append((sim.now - began) / length)
    assert advance.call_count < 3 * 150
    assert durations[1] < 1.05 * durations[0]


def test_a_task_that_ends_during_an_outage_keeps_its_own_time():
    with Simulation(lambda job: Behaviour(duration=5)) as sim:
        sim.workflow("w", [task("a")])
        run = sim.start_run("w")
        sim.run_for(3)
        sim.stop_operators()
        sim.run_for(600)
        sim.start_operator()
        assert unstamp(sim.finish(run)["tasks"]["a"]["finishedAt"]) - exit_of(sim, "a") <= timedelta(seconds=1)


def rush(sim, runs):
    sim.workflow("w", [task("a")], maxActiveRuns=runs, history={"succeeded": runs, "failed": runs})
    return [sim.start_run("w") for _ in range(runs)]


def test_in_a_rush_display_writes_and_ordinary_events_give_way():
    with Simulation(lambda job: Behaviour(duration=4)) as sim:
        assert {sim.finish(run)["phase"] for run in rush(sim, 500)} == {"Succeeded"}
        sim.run_for(60)
        assert sim.network.calls[STATUS_WRITES] < 2.5 * 500
        assert 100 <= sim.network.calls[EVENTS] < 250


def test_in_a_rush_no_warning_is_dropped():
    with Simulation(lambda job: Behaviour(exit_code=1)) as sim:
        assert {sim.finish(run)["phase"] for run in rush(sim, 300)} == {"Failed"}
        sim.run_for(60)
        assert sum(event["reason"] == "RunFailed" for event in sim.objects(kinds.EVENT)) == 300


def test_in_a_rush_the_display_is_still_right_within_seconds():
    with Simulation(lambda job: Behaviour(duration=1000)) as sim:
        runs = rush(sim, 500)
        sim.run_for(25)
        assert all(has_phase("a", "Running")(sim.status(kinds.RUN, run)) for run in runs)
