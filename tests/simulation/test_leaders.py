"""Two replicas with their real Lease, so that limits must hold across every takeover."""

import asyncio
from random import Random

import aiohttp
import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.e2e.servers import LOOPBACK, free_port
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_pools import Crowd
from tidemill.api import kinds
from tidemill.api.run import FINISHED
from tidemill.daemon.monitoring import serving
from tidemill.kube.connection import Connection
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.reconcile.reconcilers import Reconcilers
from tidemill.operator.watch import kopf_handlers
from tidemill.operator.watch.watches import Watches


def unsettle(sim, random, times):
    """Take the leader away in one of three ways, and again a little later."""
    for leader in [each for each in sim.operators if each.lease.held]:
        random.choice((sim.crash, sim.roll, lambda each: each.cut_off(random.uniform(1, 40))))(leader)
    if times > 1:
        sim.loop.call_later(random.uniform(0, 30), unsettle, sim, random, times - 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_limits_hold_across_takeovers(seed):
    story, random = Crowd(seed), Random(f"takeovers {seed}")
    with Simulation(story.behave, seed=seed, faults=story.faults(), replicas=2) as sim:

        def one_leader(*_):
            assert sum(each.lease.held for each in sim.operators) <= 1

        sim.store.subscribe(kinds.RUN, one_leader)
        sim.loop.call_later(random.uniform(0, 5), unsettle, sim, random, 6)
        story.act(sim)
        sim.run_until(lambda: all(run.get("status", {}).get("phase") in FINISHED for run in sim.objects(kinds.RUN)))
        sim.network.faults = Faults()
        sim.run_for(240)
        for invariant in story.checks:
            invariant(sim)
        story.check(sim)


def test_a_new_leader_whose_watch_lags_does_not_grant_a_slot_again():
    with Simulation(lambda job: Behaviour(duration=60), replicas=2) as sim:
        sim.create(kinds.POOL, "db", {"slots": 1})
        for name, priority in (("low", 0), ("high", 9)):
            sim.workflow(name, [{"name": "a", "shell": "work", "pool": "db", "priority": priority}])
        sim.run_for(5)
        leader, standby = sorted(sim.operators, key=lambda each: not each.lease.held)
        for feed in standby.feeds.values():
            feed.interrupt(30)
        sim.start_run("low")
        sim.run_for(3)
        high = sim.start_run("high")
        # As a reply to a read would, this tells the standby of the later run alone.
        standby.controller.cache.put(kinds.RUN, sim.get(kinds.RUN, high))
        sim.roll(leader)
        sim.operators[-1].cut_off(60)
        sim.run_for(10)
        assert standby.controller.working
        assert sim.status(kinds.RUN, high)["tasks"]["a"]["reason"] == "PoolFull"


def wedged(sim):
    async def ask():
        return sim.operators[0].controller.wedged()

    return sim.loop.run_until_complete(ask())


def test_what_was_created_during_an_outage_goes_before_the_passes_that_change_nothing(monkeypatch):
    with Simulation() as sim:
        sim.workflow("old", [{"name": "nap", "wait": {"delay": "1d"}}], maxActiveRuns=100)
        sim.workflow("young", [{"name": "work", "shell": "work"}])
        for _ in range(100):
            sim.start_run("old")
        sim.run_for(30)
        sim.stop_operators()
        young, passes, reconcile = sim.start_run("young"), [], Reconcilers.reconcile

        async def slow(self, stored, view):
            passes.append(stored.name)
            await asyncio.sleep(1)
            return await reconcile(self, stored, view)

        monkeypatch.setattr(Reconcilers, "reconcile", slow)
        sim.start_operator()
        sim.run_until(lambda: passes.count(young) == 2)
        assert len(passes) < 100


def test_a_pass_that_never_ends_is_reported_and_a_long_outage_is_not(monkeypatch):
    with Simulation() as sim:
        sim.workflow("w", [{"name": "a", "shell": "work"}])
        (operator,) = sim.operators
        sim.start_run("w")
        sim.run_for(0.02)
        operator.cut_off(3600)
        for _ in range(70):
            sim.run_for(60)
            assert wedged(sim) is None
        monkeypatch.setattr("tidemill.kube.client.Client.write_status", lambda *_: asyncio.Event().wait())
        run = sim.start_run("w")
        sim.run_for(1000)
        assert run in wedged(sim)


def test_healthz_fails_once_a_watch_has_stopped(monkeypatch):
    watches, address = Watches(Connection.anonymous("127.0.0.1:1"), None, None, ()), (LOOPBACK, free_port(LOOPBACK))

    async def probe():
        async with (
            serving(address, Metrics(), watches.wedged, lambda: None),
            aiohttp.request("GET", f"http://{address[0]}:{address[1]}/healthz") as response,
        ):
            return response.status, await response.text()

    assert asyncio.run(probe()) == (200, "ok\n")
    monkeypatch.setattr(kopf_handlers, "_WEDGED_AFTER", 0)
    assert asyncio.run(probe()) == (503, "the watch on workflows has stopped\n")
