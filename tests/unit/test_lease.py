"""The Lease and its fence, on a virtual clock."""

import asyncio
from random import Random

import pytest

from dev.sim import Faults, Simulation
from dev.sim.link import Link
from tidemill.api import kinds
from tidemill.daemon.leadership import Fenced, lead_forever
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.lease import Lease

# Moments within one renewal and the next.
each_phase = pytest.mark.parametrize("phase", [0, 0.4, 1.3, 2.1, 2.9, 3.01])


class Writer:
    """A replica whose whole work is to count in a ConfigMap, ten times a second."""

    def __init__(self, sim, name):
        self.sim, self.name, self.working, self.slept = sim, name, False, 0
        self.link = Link(sim.network, None, None)
        self.lease = Lease(Client(self.link), "default", "tidemill", name, lambda: sim.loop.time() + self.slept)
        self.client = Client(Fenced(self.link, self.lease))
        self.task = sim.loop.create_task(lead_forever(self.lease, self.work_forever))

    async def work_forever(self):
        self.working = True
        try:
            while True:
                await asyncio.gather(self.write(), asyncio.sleep(0.1), return_exceptions=True)
        finally:
            self.working = False

    async def write(self):
        data = {"by": self.name, "at": str(self.sim.loop.time())}
        await self.client.merge(kinds.CONFIG_MAP, "default", "count", {"data": data})

    def kill(self):
        self.link.open = False
        self.task.cancel()


@pytest.fixture
def sim():
    with Simulation(faults=Faults(latency=0.05)) as sim:
        sim.stop_operators()
        sim.create(kinds.CONFIG_MAP, "count")
        sim.writers = []
        sim.store.subscribe(kinds.CONFIG_MAP, lambda _, new, __: sim.writers.append(new["data"]["by"]))
        yield sim


@pytest.fixture
def pair(sim):
    leader = Writer(sim, "a")
    sim.run_for(1)
    standby = Writer(sim, "b")
    sim.run_for(30)
    assert set(sim.writers) == {"a"}
    return leader, standby


def handed_over_once(sim):
    return sim.writers[-1] == "b" and sim.writers == sorted(sim.writers)


@each_phase
def test_the_standby_takes_over_within_2_s_of_a_clean_stop(sim, pair, phase):
    sim.run_for(phase)
    pair[0].task.cancel()
    sim.run_for(2)
    assert handed_over_once(sim)


@each_phase
def test_the_standby_takes_over_within_20_s_of_a_kill(sim, pair, phase):
    sim.run_for(phase)
    pair[0].kill()
    sim.run_for(20)
    assert handed_over_once(sim)
    assert sim.get(kinds.LEASE, "tidemill")["spec"]["leaseTransitions"] == 1


@each_phase
def test_a_leader_that_cannot_renew_stops_5_s_before_the_standby_starts(sim, pair, phase):
    def refuse(call):
        if call.kind is kinds.LEASE and call.writes and call.body["spec"].get("holderIdentity") == "a":
            raise ApiError(429, "too many requests")

    sim.run_for(phase)
    sim.server.admission.append(refuse)
    while pair[0].working:
        sim.run_for(0.05)
    sim.run_for(4.9)
    assert "b" not in sim.writers
    sim.run_for(15)
    assert handed_over_once(sim)


def test_a_leader_whose_calls_hang_stops_on_time(sim, pair):
    pair[0].link.cut_until = sim.loop.time() + 100
    sim.run_for(10)
    assert not pair[0].working
    sim.run_for(200)
    assert handed_over_once(sim)


def test_a_leader_that_wakes_from_a_pause_cannot_write_even_before_a_timer_fires(sim, pair):
    pair[0].slept = 10
    with pytest.raises(KubeError, match="no longer the leader"):
        pair[0].write().send(None)


@pytest.mark.parametrize("draw", range(10))
def test_a_clean_stop_waits_for_writes_of_unknown_outcome(sim, pair, draw):
    sim.network.random, sim.network.faults = Random(draw), Faults(latency=0.05, lost_reply=0.5)
    sim.run_for(1)
    sim.network.faults = Faults(latency=0.05)
    pair[0].task.cancel()
    sim.run_for(10)
    assert handed_over_once(sim)


def test_a_deleted_lease_makes_no_second_leader(sim, pair):
    sim.delete(kinds.LEASE, "tidemill")
    sim.run_for(60)
    assert set(sim.writers) == {"a"}
    assert sim.get(kinds.LEASE, "tidemill")["spec"]["holderIdentity"] == "a"


def test_one_replica_leads_again_after_ten_minutes_without_an_api_server(sim, pair):
    for each in pair:
        each.link.cut_until = sim.loop.time() + 600
    sim.run_for(599)
    sim.writers.clear()
    assert not any(each.working for each in pair)
    sim.run_for(60)
    assert len(set(sim.writers)) == 1


def test_a_replica_restarted_in_place_does_not_wait_for_itself(sim, pair):
    pair[0].kill()
    again = Writer(sim, "a")
    sim.run_for(1)
    assert (again.working, pair[1].working) == (True, False)


def test_a_slow_api_server_still_has_a_leader(sim):
    sim.network.faults = Faults(latency=1.4)
    only = Writer(sim, "a")
    sim.run_for(10)
    for _ in range(300):
        sim.run_for(1)
        assert only.working
