"""`parallelism`: how many of a task's instances are under way at once."""

from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import INVARIANTS, index_of, most_at_once
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.task.for_each import unpack

CAPPED = {"name": "a", "forEach": list(range(7)), "parallelism": 2}


def slow(job):
    return Behaviour(duration=60)


def reasons(sim, run):
    return [each.get("reason") for each in unpack(sim.status(kinds.RUN, run)["tasks"]["a"])]


@pytest.mark.parametrize(
    "action",
    [
        {"shell": "x"},
        {"run": {"workflow": "child"}},
        {"wait": {"delay": "60s", "timeout": "90s"}},
        {"wait": {"shell": "x", "mode": "poke"}},
        {"wait": {"shell": "x"}},
    ],
    ids=["container", "child run", "sensor", "poke", "reschedule"],
)
def test_each_kind_of_task_takes_turns(action):
    with Simulation(slow) as sim:
        sim.workflow("child", [{"name": "c", "shell": "x"}])
        sim.workflow("w", [CAPPED | action])
        run, began = sim.start_run("w"), sim.now
        sim.run_for(30)
        assert [reason == "Parallelism" for reason in reasons(sim, run)] == [False] * 2 + [True] * 5
        assert sim.finish(run)["phase"] == "Succeeded"
        assert 240 <= (sim.now - began).total_seconds() < 300
        assert most_at_once(sim.containers) in (0, 2)


def test_approvals_are_asked_for_in_turns_and_a_cancel_ends_those_that_wait():
    with Simulation() as sim:
        sim.workflow("w", [CAPPED | {"wait": {"approval": {}}}])
        run = sim.start_run("w")
        sim.run_for(5)
        sim.request(run, "Approve", tasks=["a[0]"])
        sim.run_for(5)
        assert reasons(sim, run)[:4] == ["Approved", "Approval", "Approval", "Parallelism"]
        sim.request(run, "Cancel")
        assert sim.finish(run, within=60)["phase"] == "Cancelled"


def test_it_holds_up_no_other_task_and_asks_a_pool_for_no_more_than_it_can_use():
    with Simulation(slow) as sim:
        sim.create(kinds.POOL, "p", {"slots": 1})
        other = {"name": "b", "shell": "x", "forEach": [1, 2, 3]}
        sim.workflow("w", [CAPPED | {"shell": "x", "pool": "p", "priority": 1}, other])
        run = sim.start_run("w")
        sim.run_for(30)
        assert reasons(sim, run)[:3] == [None, "PoolFull", "Parallelism"]
        assert (len(sim.containers), sim.status(kinds.POOL, "p")["waiting"]) == (4, 1)
        sim.finish(run)
    assert [index_of(each.job) for each in sim.containers if each.job.task == "a"] == list(range(7))


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_the_cap_holds_under_faults_with_retries_and_counterparts(seed):
    random = Random(seed)

    def behave(job):
        return Behaviour(exit_code=int(job.attempt == 1 and random.random() < 0.3), duration=random.uniform(1, 20))

    tasks = [CAPPED | {"shell": "x", "retries": 5}, {"name": "b", "shell": "x", "dependsOnEach": "a", "retries": 5}]
    with Simulation(behave, seed=seed, faults=Faults.drawn(random)) as sim:
        sim.workflow("w", tasks, defaults={"parallelism": 1})
        assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
        for invariant in INVARIANTS:
            invariant(sim)
    for task, limit in (("a", 2), ("b", 1)):
        assert most_at_once([each for each in sim.containers if each.job.task == task]) <= limit


def test_a_task_with_no_instances_may_inherit_it_but_not_set_it():
    task = {"name": "a", "shell": "x", "image": "busybox"}
    assert compile_workflow({"tasks": [task], "defaults": {"parallelism": 2}}).tasks["a"].instance_limit is None
    with pytest.raises(Invalid, match=r"tasks\[0\]\.parallelism.*the task has none"):
        compile_workflow({"tasks": [task | {"parallelism": 2}]})
