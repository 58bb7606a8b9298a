"""What a run costs the API server, and what saving on that must never delay."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.pipelines import task
from tests.simulation.scenarios import SCENARIOS
from tidemill.api import kinds
from tidemill.api.times import parse_time
from tidemill.operator.reconcile import pacing, reconcilers

STATUS_WRITES, EVENTS = ("patch", "workflowruns/status"), ("create", "events")
WIDE = [task(f"t{number}") for number in range(200)]
PROMPTLY = timedelta(seconds=0.75)


def staggered(job):
    """Twenty exits a second, for ten seconds."""
    return Behaviour(duration=5 + int(job.task[1:]) / 20)


def test_a_large_run_stores_each_result_promptly():
    with Simulation(staggered) as sim:
        sim.workflow("w", WIDE)
        stored = {}

        def note(_, run, __):
            for name, state in run.get("status", {}).get("tasks", {}).items():
                if state["phase"] == "Succeeded":
                    stored.setdefault(name, sim.now)

        sim.store.subscribe(kinds.RUN, note)
        sim.finish(sim.start_run("w"))
        assert max(stored[each.job.task] - each.ended for each in sim.containers) < PROMPTLY


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_invariants_hold_when_every_run_counts_as_large(scenario, seed, monkeypatch):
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
        assert parse_time(sim.finish(run)["tasks"]["a"]["finishedAt"]) - sim.containers[0].ended <= timedelta(seconds=1)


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
        assert all(sim.status(kinds.RUN, run)["tasks"]["a"]["phase"] == "Running" for run in runs)
