"""Pools, priority and the races for them."""

from dataclasses import replace
from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import grouped, most_at_once
from tests.simulation.scenarios import OnWorkers, Scenario
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds
from tidemill.kube.errors import ApiError


def task(name, seconds=60, pool="db", **fields):
    return {"name": name, "shell": "work", "env": {"SECONDS": str(seconds)}, "pool": pool, **fields}


def as_told(job):
    return Behaviour(duration=int(job.env["SECONDS"]), stop_delay=20)


def start(sim, *tasks, **spec):
    """A workflow of its own, and a few seconds for its run to get in line."""
    sim.workflow(tasks[0]["name"], list(tasks), **spec)
    run = sim.start_run(tasks[0]["name"])
    sim.run_for(3)
    return run


def order(sim):
    return [each.job.task for each in sim.containers]


@pytest.fixture
def sim():
    with Simulation(as_told) as sim:
        sim.create(kinds.POOL, "db", {"slots": 1})
        yield sim


def test_higher_priority_goes_first_and_then_the_older_run(sim):
    for name, priority in (("holder", 0), ("low", -1), ("old", 0), ("new", 0), ("high", 5)):
        start(sim, task(name, priority=priority))
    sim.run_for(5)
    assert sim.status(kinds.POOL, "db") == {"used": 1, "waiting": 4}
    sim.run_for(600)
    assert order(sim) == ["holder", "high", "old", "new", "low"]
    assert sim.status(kinds.POOL, "db") == {"used": 0, "waiting": 0}


def test_a_small_task_does_not_overtake_a_large_one(sim):
    sim.patch(kinds.POOL, "db", {"spec": {"slots": 2}})
    for each in (task("holder"), task("large", poolSlots=2), task("small")):
        start(sim, each)
    sim.run_for(600)
    assert order(sim) == ["holder", "large", "small"]


def test_a_task_too_large_for_the_pool_holds_up_nobody(sim):
    large = start(sim, task("large", poolSlots=2))
    sim.finish(start(sim, task("small")))
    assert sim.status(kinds.RUN, large)["tasks"]["large"]["reason"] == "PoolTooSmall"


def test_a_larger_pool_is_used_at_once(sim):
    start(sim, task("a"), task("b"), task("c"))
    sim.patch(kinds.POOL, "db", {"spec": {"slots": 3}})
    sim.run_for(5)
    assert len(sim.containers) == 3


@pytest.mark.parametrize("restart", [False, True])
def test_a_deleted_run_keeps_its_slot_until_its_pod_has_stopped(sim, restart):
    holder, waiter = start(sim, task("holder", 9000)), start(sim, task("waiter"))
    sim.delete(kinds.RUN, holder)
    sim.run_for(2)
    if restart:
        sim.stop_operators()
        sim.start_operator()
    sim.finish(waiter, within=200)
    assert most_at_once(sim.containers) == 1


def test_a_long_line_for_one_pool_does_not_delay_a_task_in_another(sim):
    sim.create(kinds.POOL, "api", {"slots": 1})
    start(sim, task("long", 9000), task("short", pool="api"))
    start(sim, task("a"), task("b"), task("other", pool="api"), maxActiveTasks=2)
    sim.run_for(100)
    assert "other" in order(sim)


def test_a_slot_granted_in_a_write_that_failed_is_not_lost(sim):
    start(sim, task("holder"))
    unlucky = start(sim, task("unlucky"))

    def refuse(call):
        if call.name == unlucky:
            raise ApiError(500, "etcd is away")

    sim.server.admission.append(refuse)
    sim.run_for(70)
    urgent = start(sim, task("urgent", priority=9))
    sim.server.admission.remove(refuse)
    assert [sim.finish(run)["phase"] for run in (unlucky, urgent)] == ["Succeeded"] * 2


class Crowd(Scenario):
    """Runs of two workflows race for one pool and for their places."""

    def faults(self):
        # Limits rest on there being one leader.
        return replace(Faults.drawn(Random(self.seed)), second_leader=0)

    def act(self, sim):
        random = self.random
        self.slots, self.places = random.randint(1, 3), random.randint(1, 2)
        sim.create(kinds.POOL, "db", {"slots": self.slots})
        for name in "vw":
            uses = {"pool": "db", "poolSlots": random.randint(1, self.slots)}
            tasks = [
                each | {"priority": random.randint(0, 2), "env": {"SLOTS": str(uses["poolSlots"])}} | uses
                for each in self.tasks(3)
                if "shell" in each
            ]
            tasks = [each | {"dependsOn": []} for each in tasks] or [{"name": "a", "join": True}]
            sim.workflow(name, tasks, maxActiveRuns=self.places, maxActiveTasks=random.choice((1, 256)))
        for _ in range(5):
            sim.start_run(random.choice("vw"), logicalDate=f"2024-01-0{random.randint(1, 9)}")
            sim.run_for(random.choice((0, 0, 10)))

    def check(self, sim):
        assert most_at_once([each for each in sim.containers for _ in range(int(each.job.env["SLOTS"]))]) <= self.slots
        for containers in grouped(sim.containers, lambda job: job.workflow).values():
            for moment in (each.started for each in containers):
                assert len({each.job.run for each in containers if each.started <= moment < each.ended}) <= self.places
        assert sim.status(kinds.POOL, "db") == {"used": 0, "waiting": 0}


class CrowdOnWorkers(OnWorkers, Crowd):
    pass


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", [Crowd, CrowdOnWorkers])
def test_limits_hold_under_random_faults(scenario, seed):
    story = scenario(seed)
    story.play(story.faults())
