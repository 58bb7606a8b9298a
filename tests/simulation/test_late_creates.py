"""A request to create a Job or a run that gets no reply, and arrives later."""

from dataclasses import replace

import pytest

from dev.sim import Behaviour, Simulation, TaskJob, process
from dev.sim.link import Link
from tests.simulation import invariants
from tests.simulation.pipelines import task
from tidemill.api import kinds
from tidemill.kube.errors import Unreachable


def delay_first_create(monkeypatch, sim, seconds, kind=kinds.JOB):
    """Returns a list that holds the call once it has been sent."""
    answer, sent = Link._answer_with_faults, []

    def late(link, call):
        if sent or (call.verb, call.kind) != ("create", kind):
            return answer(link, call)
        sent.append(call)
        sim.loop.call_later(seconds, link._answer, call)
        return Unreachable("the connection was reset")

    monkeypatch.setattr(Link, "_answer_with_faults", late)
    return sent


@pytest.mark.parametrize("action", ["Cancel", "Rerun", "MarkFailed"])
@pytest.mark.parametrize("start_delay", [0.5, 3600])
def test_a_stopped_attempt_keeps_its_jobs_name_until_the_late_create_is_past(monkeypatch, action, start_delay):
    with Simulation(lambda job: Behaviour(duration=20, start_delay=start_delay if job.attempt == 1 else 0.5)) as sim:
        delay_first_create(monkeypatch, sim, 50)
        sim.workflow("w", [task("a")])
        run = sim.start_run("w")
        sim.run_until(lambda: sim.objects(kinds.POD))
        sim.request(run, action, **({} if action == "Cancel" else {"tasks": ["a"]}))
        sim.run_for(1)
        sim.stop_operators()
        sim.start_operator()
        sim.finish(run, 100)
        sim.run_for(120)

        assert len(sim.history(kinds.JOB)) == (2 if action == "Rerun" else 1)
        assert "lateCreateUntil" not in sim.status(kinds.RUN, run)
        invariants.every_run_has_ended(sim)


def test_a_rerun_waits_for_a_create_that_was_never_repeated(monkeypatch):
    with Simulation(lambda job: Behaviour(duration=100, start_delay=0, stop_delay=10)) as sim:
        sent = delay_first_create(monkeypatch, sim, 30)
        sim.workflow("w", [task("a")])
        run = sim.start_run("w")
        sim.loop.run(5, lambda: bool(sent))
        sim.request(run, "Rerun", tasks=["a"])
        sim.run_for(10)
        assert "in case its Job is still being created" in sim.status(kinds.RUN, run)["tasks"]["a"]["message"]

        assert sim.finish(run)["phase"] == "Succeeded"
        assert [TaskJob.of(job).attempt for job in sim.history(kinds.JOB)] == [1, 2]
        invariants.attempts_never_overlap(sim)


@pytest.mark.parametrize(("history", "cap"), [({"jobs": 0}, 100), ({"succeeded": 0}, 100), ({}, 0)])
def test_tidying_up_does_not_let_a_late_create_run_the_task_again(monkeypatch, history, cap):
    monkeypatch.setattr(process, "_OPTIONS", replace(process._OPTIONS, max_finished_jobs=cap))
    with Simulation(lambda job: Behaviour(start_delay=0)) as sim:
        delay_first_create(monkeypatch, sim, 50)
        sim.workflow("w", [task("a")], history=history)
        sim.finish(sim.start_run("w"), 10)
        sim.run_for(120)

        assert (len(sim.history(kinds.JOB)), len(sim.containers), sim.objects(kinds.JOB)) == (1, 1, [])


def test_a_late_create_does_not_bring_back_a_pruned_run(monkeypatch):
    with Simulation() as sim:
        sent = delay_first_create(monkeypatch, sim, 50, kinds.RUN)
        sim.workflow("w", [task("a")], schedule={"every": "1h"}, history={"succeeded": 0})
        sim.run_until(lambda: sent)
        sim.run_for(200)

        assert (len(sim.history(kinds.RUN)), len(sim.containers), sim.objects(kinds.RUN)) == (1, 1, [])


@pytest.mark.parametrize("kind", [kinds.JOB, kinds.RUN], ids=lambda kind: kind.name)
def test_creates_that_keep_failing_back_off(monkeypatch, kind):
    answer, tries = Link._answer_with_faults, []

    def lose(link, call):
        if (call.verb, call.kind) != ("create", kind):
            return answer(link, call)
        tries.append(call)
        return Unreachable("the connection was reset")

    monkeypatch.setattr(Link, "_answer_with_faults", lose)
    with Simulation() as sim:
        sim.workflow("w", [task("a")], schedule={"every": "1h"})
        sim.run_for(3600 + 60)

    assert 3 < len(tries) < 40


def test_a_read_from_before_the_job_existed_does_not_count_its_pod_as_gone(monkeypatch):
    """The first operator finds no Job and learns only from the run that its rival has since created one."""
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        answer, (first,) = Link._answer_with_faults, sim.operators

        def refuse(link, call):
            lost = link is first._link and (call.verb, call.kind) == ("create", kinds.JOB)
            return Unreachable("the connection was reset") if lost else answer(link, call)

        monkeypatch.setattr(Link, "_answer_with_faults", refuse)
        sim.workflow("w", [task("a")])
        run = sim.start_run("w")
        sim.run_for(30)
        for kind in (kinds.JOB, kinds.POD):
            first.feeds[kind].interrupt(30)
        sim.start_operator()

        assert sim.finish(run)["phase"] == "Succeeded"
        assert len(sim.containers) == 1
