"""A rerun over a range of dates: the client's own code, over live and stored runs."""

import asyncio
from types import SimpleNamespace

import pytest

from dev.sim import Behaviour
from dev.sim.link import Link
from dev.sim.simulation import NAMESPACE
from tests.simulation.invariants import most_at_once
from tests.simulation.storing import storing
from tests.simulation.test_datasets import announce, consumer, datasets
from tests.simulation.test_schedules import HOUR, IN_ORDER, TASKS, daily, day, days, failing_once
from tidemill.api import kinds
from tidemill.client import stored, watch
from tidemill.client.cluster import Cluster
from tidemill.client.history import date_of
from tidemill.client.ranges import Chooser
from tidemill.client.repeating import Repeater, Stopped
from tidemill.client.server import ServerUnavailable
from tidemill.kube.client import Client
from tidemill.kube.errors import NotFound

KEEP_ONE = {"succeeded": 1, "failed": 1}


class User:
    """Stands in for the client of the server too."""

    def __init__(self, monkeypatch, sim, server):
        self.sim, self.server = sim, server
        self.get_run, self.get_revision = server.store.get_run, server.store.get_revision
        self.cluster = Cluster(None, Client(Link(sim.network, bool, bool)), NAMESPACE, None)
        monkeypatch.setattr(stored, "find_server", lambda _: asyncio.sleep(0, self))
        monkeypatch.setattr(stored, "time", SimpleNamespace(monotonic=sim.loop.time))
        monkeypatch.setattr(watch, "watch", self._watch)

    async def _watch(self, cluster, kind, fields):
        """So seldom that a run may end and be pruned unseen."""
        while True:
            yield {each["metadata"]["name"]: each for each in self.sim.objects(kind, fields=fields)}
            await asyncio.sleep(6)

    async def restore(self, name, uid):
        if not self.server.up:
            raise ServerUnavailable("down")
        return await self.server.restoring(name, uid)

    async def _history(self):
        runs = {run["metadata"]["name"]: stored.as_pruned(run) async for _, run in self.server.store.runs()}
        runs |= {run["metadata"]["name"]: run for run in self.sim.objects(kinds.RUN)}
        for run in sorted(runs.values(), key=date_of):
            yield run

    def choose(self, *tasks, failed=False):
        return self.server.wait(Chooser(self.cluster, tasks, failed=failed, latest=None).choose(self._history()))

    def repeating(self, repeats, at_once=2, **request):
        repeater = Repeater(self.cluster, "w", {"action": "Rerun", **request}, at_once, lambda _: None)
        return self.sim.loop.create_task(repeater.repeat(each for each in repeats if not each.passed_over))

    def repeat(self, repeats, **options):
        task = self.repeating(repeats, **options)
        self.sim.loop.run(HOUR, task.done)
        task.result()
        return [each.passed_over or each.state for each in repeats]


@pytest.mark.parametrize("history", [KEEP_ONE, {"succeeded": 0, "failed": 0}])
def test_failed_runs_are_repeated_oldest_first_and_a_few_at_a_time(monkeypatch, history):
    def behave(job):
        return Behaviour(exit_code=int(day(job) != 3 and job.attempt == 1), duration=30)

    with storing(monkeypatch, behave) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 6), history=history)
        sim.run_for(HOUR)
        user = User(monkeypatch, sim, server)
        writes, repeats = sim.network.writes, user.choose(failed=True)
        assert sim.network.writes == writes
        assert user.repeat(repeats) == ["Succeeded"] * 2 + ["succeeded"] + ["Succeeded"] * 3
        sim.run_for(60)
        assert user.repeat(user.choose(failed=True)) == ["succeeded"] * 6
    assert (days(sim)[6:], most_at_once(sim.containers[6:])) == ([1, 2, 4, 5, 6], 2)


@pytest.mark.parametrize("delay", [0, 3, 200])
def test_two_people_with_the_same_command_repeat_each_run_once(monkeypatch, delay):
    with storing(monkeypatch, lambda job: Behaviour(duration=5)) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 4), history=KEEP_ONE)
        sim.run_for(HOUR)
        user = User(monkeypatch, sim, server)
        mine, theirs = user.choose("a"), user.choose("a")
        other = user.repeating(theirs)
        sim.run_for(delay)
        assert user.repeat(mine) == ["Succeeded"] * 4
        server.wait(other)
    assert sorted(days(sim)) == [1, 1, 2, 2, 3, 3, 4, 4]


def test_only_failed_instances_are_repeated_and_runs_without_the_task_are_passed_over(monkeypatch):
    def behave(job):
        return Behaviour(exit_code=int(day(job) == 2 and job.attempt == 1 and "-b-1-" in job.name))

    with storing(monkeypatch, behave) as (sim, server):
        sim.workflow("w", TASKS, history=KEEP_ONE)
        for number in (1, 2, 3):
            sim.finish(sim.start_run("w", logicalDate=f"2024-01-0{number}"))
            sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": [{"name": "b", "shell": "x", "forEach": [0, 1]}]}})
            sim.run_for(60)
        user, before = User(monkeypatch, sim, server), len(sim.containers)
        assert [each.passed_over for each in user.choose("b[5]")] == ["without the task"] * 3
        with pytest.raises(NotFound, match='no run of these dates has a task or group "bb"'):
            user.choose("a", "bb")
        results = user.repeat(user.choose("b", failed=True), failed=True)
    assert results == ["without the task", "Succeeded", "where the task did not fail"]
    assert ["-b-1-2-" in each.job.name for each in sim.containers[before:]] == [True]


def test_of_runs_with_one_date_only_the_last_counts_unless_their_parameters_differ(monkeypatch):
    def behave(job):
        return Behaviour(duration=2 * HOUR if day(job) == 2 else 5)

    with storing(monkeypatch, behave) as (sim, server):
        sim.workflow("w", TASKS, params={"p": {"default": "x"}}, history=KEEP_ONE)
        for spec in ({}, {}, {"params": {"p": "y"}}, {"logicalDate": "2024-01-02"}):
            sim.start_run("w", **{"logicalDate": "2024-01-01"} | spec)
            sim.run_for(60)
        user, last_two = User(monkeypatch, sim, server), [each.job.run for each in sim.containers[1:3]]
        results = user.repeat(user.choose())
        assert sorted(results) == ["Succeeded", "Succeeded", "still running", "superseded by a later run"]
        assert sorted(each.job.run for each in sim.containers[4:]) == sorted(last_two)
        assert most_at_once(sim.containers[4:]) == 1


def test_runs_of_one_date_with_other_events_are_each_repeated(monkeypatch):
    tasks = [{"name": "a", "shell": "x", "env": {"FILE": "{{ events[0].output }}"}}]
    with storing(monkeypatch, lambda job: Behaviour(exit_code=int(job.attempt == 1))) as (sim, server):
        datasets(sim, "d")
        consumer(sim, tasks=tasks, history=KEEP_ONE)
        for file in "abc":
            announce(sim, "d", file, output=file, logicalDate="2024-01-01T00:00:00Z", wait=60)
        user = User(monkeypatch, sim, server)
        assert user.repeat(user.choose(failed=True)) == ["Succeeded"] * 3
    assert sorted(each.job.env["FILE"] for each in sim.containers[3:]) == ["a", "b", "c"]


def test_with_depends_on_past_runs_go_in_order_and_it_stops_behind_a_failure(monkeypatch):
    def behave(job):
        return Behaviour(exit_code=int((day(job), job.attempt) == (3, 2)), duration=40)

    with storing(monkeypatch, behave) as (sim, server):
        sim.workflow("w", IN_ORDER, schedule=daily(1, 6), history=KEEP_ONE)
        sim.run_for(HOUR)
        user = User(monkeypatch, sim, server)
        with pytest.raises(Stopped, match=r"20240104\S+ waits for its past.*ended as Failed"):
            user.repeat(repeats := user.choose())
        assert [each.state for each in repeats] == ["Succeeded", "Succeeded", "Failed", "Running", "Running", "Pending"]
    assert (days(sim)[6:], most_at_once(sim.containers)) == ([1, 2, 3], 1)


def test_it_waits_for_a_server_that_restarts_and_gives_up_on_one_that_stays_away(monkeypatch):
    with storing(monkeypatch, failing_once(1, 2)) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 2), history=KEEP_ONE)
        sim.run_for(HOUR)
        user = User(monkeypatch, sim, server)
        repeats, server.up = user.choose(failed=True), False
        with pytest.raises(ServerUnavailable):
            user.repeat(repeats)
        sim.loop.call_later(60, server.come_back)
        assert user.repeat(repeats) == ["Succeeded"] * 2
