"""A huge object is worked on in slices, and others are served in between."""

import itertools

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import most_at_once
from tidemill.api import kinds
from tidemill.engine.common import metering
from tidemill.operator.reconcile import revisions

SLOW = Faults(slow_cpu=0.003)


def huge(size=2000):
    return [{"name": f"t{number}", "join": True} for number in range(size)]


@pytest.fixture
def compiled(monkeypatch):
    """The number of tasks in each spec whose compilation has ended."""
    sizes, compile_workflow = [], revisions.compile_workflow

    def counted(spec):
        plan = compile_workflow(spec)
        sizes.append(len(plan.tasks))
        return plan

    monkeypatch.setattr(revisions, "compile_workflow", counted)
    return sizes


def test_a_small_workflow_runs_while_more_huge_ones_are_compiled_than_there_are_workers(compiled):
    with Simulation(faults=SLOW) as sim:
        for number in range(40):
            sim.workflow(f"huge{number}", huge(500))
            sim.start_run(f"huge{number}")
        sim.workflow("small", [{"name": "a", "shell": "x"}, {"name": "b", "shell": "x", "dependsOn": ["a"]}])
        assert sim.finish(sim.start_run("small"))["phase"] == "Succeeded"
        assert compiled == [2]


def test_suspending_compiles_nothing_and_an_edit_ends_the_compilation_that_it_outdates(compiled):
    with Simulation(faults=SLOW) as sim:
        sim.workflow("w", huge(), schedule={"cron": "@daily"})
        sim.run_for(1)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": huge(1999)}})
        assert sim.finish(sim.start_run("w"))["progress"] == "1999/1999"
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": True}})
        sim.run_for(1)
        assert "set spec.suspend to false" in sim.status(kinds.WORKFLOW, "w")["message"]
        assert compiled == [1999]


def test_a_slot_that_is_taken_during_a_pause_is_not_granted_again():
    with Simulation(lambda job: Behaviour(duration=30), faults=SLOW) as sim:
        sim.create(kinds.POOL, "db", {"slots": 10})
        for name in "ab":
            sim.workflow(name, [{"name": "t", "forEach": "range(10)", "shell": "x", "pool": "db"}])
        sim.run_for(5)
        runs = [sim.start_run(name) for name in "ab"]
        assert [sim.finish(run)["phase"] for run in runs] == ["Succeeded"] * 2
        assert most_at_once(sim.containers) == 10


def test_a_revision_holds_its_own_spec_though_the_workflow_is_edited_during_the_first_pass():
    with Simulation(faults=SLOW) as sim:
        sim.workflow("w", huge(1000))
        sim.run_for(60)
        run = sim.start_run("w")
        sim.run_for(0.5)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": huge(3)}})
        status = sim.finish(run)
        assert len(sim.get(kinds.REVISION, status["revision"])["data"]["spec"]["tasks"]) == len(status["tasks"])


def test_charged_work_pauses_too():
    pauses = itertools.count()
    token = metering.pause.set(lambda: next(pauses))
    with metering.metering():
        for _ in range(100):
            metering.charge(501)
    metering.pause.reset(token)
    assert next(pauses) == 100
