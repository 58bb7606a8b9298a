"""A request that the cluster refuses shows in the object's status, in an Event and in a metric."""

import itertools

import pytest

from dev.sim import Behaviour, Simulation
from tidemill.api import kinds
from tidemill.engine.common.status import find_condition
from tidemill.kube.errors import ApiError

TASKS = [{"name": "a", "command": ["work"]}]


def refuse(sim, verb, resource, code=403):
    """Each refusal has other words, as those of a webhook that quotes its request's ID."""
    numbers = itertools.count()

    def admit(call):
        if (call.verb, call.resource) == (verb, resource):
            raise ApiError(code, f"not today ({next(numbers)})")

    sim.server.admission.append(admit)


def refusal_events(sim):
    return [each for each in sim.objects(kinds.EVENT) if each["reason"] == "Refused"]


def counted(sim):
    lines = "".join(sim.operators[0].metrics.text()).splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("tidemill_refusals_total{"))


@pytest.mark.parametrize("code", [403, 500])
@pytest.mark.parametrize(
    ("verb", "resource", "history", "kind"),
    [
        ("patch", "workflowruns", {}, kinds.RUN),
        ("create", "controllerrevisions", {}, kinds.RUN),
        ("delete", "jobs", {"jobs": 0}, kinds.RUN),
        ("delete", "workflowruns", {"succeeded": 0}, kinds.WORKFLOW),
        ("patch", "workflows", {}, kinds.WORKFLOW),
    ],
)
def test_a_refusal_shows_while_it_lasts(verb, resource, history, kind, code):
    with Simulation() as sim:
        refuse(sim, verb, resource, code)
        sim.workflow("w", TASKS, history=history)
        run = sim.start_run("w")
        name = run if kind is kinds.RUN else "w"
        sim.run_for(300)
        assert "not today" in find_condition(sim.status(kind, name), "Refused")["message"]
        assert 1 <= len(refusal_events(sim)) <= 6
        assert 20 < counted(sim) < 100

        sim.server.admission.clear()
        sim.roll(sim.operators[0])
        sim.run_for(100)
        assert not find_condition(sim.status(kind, name), "Refused")
        assert (sim.finish(run)["phase"], len(sim.containers)) == ("Succeeded", 1)


def test_a_status_that_is_refused_shows_in_an_event():
    with Simulation() as sim:
        refuse(sim, "patch", "workflowruns/status")
        sim.workflow("w", TASKS)
        run = sim.start_run("w")
        sim.run_for(30)
        assert [each["involvedObject"]["name"] for each in refusal_events(sim)] == [run]
        assert counted(sim)


def test_runs_that_cannot_be_deleted_hold_up_no_tick():
    with Simulation(lambda job: Behaviour()) as sim:
        refuse(sim, "delete", "workflowruns")
        sim.workflow("w", TASKS, schedule={"cron": "* * * * *"}, history={"succeeded": 0})
        sim.run_for(630)
        assert len(sim.containers) in (10, 11)


def test_an_outage_that_fails_many_passes_is_logged_once():
    with Simulation() as sim:
        refuse(sim, "patch", "workflows", 503)
        for name in "abc":
            sim.workflow(name, TASKS)
        sim.run_for(20)
        assert sum("the pass failed" in line for line in sim._log) == 1
