"""Workflows that are replaced or restored, and runs that are deleted, in mid-flight and under faults."""

import asyncio
import itertools
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import orjson
import pytest

from dev.sim import Behaviour, Faults, Simulation
from dev.sim.simulation import NAMESPACE
from tests.simulation import invariants
from tests.simulation.scenarios import Scenario
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_schedules import HOUR, TASKS, daily, day, days
from tidemill.api import kinds, names
from tidemill.api.run import FINISHED
from tidemill.client import backups
from tidemill.kube.client import Client
from tidemill.local.server import Call
from tidemill.local.store import uid_of
from tidemill.operator.cache.objects import RESOURCES

PAST = {"dependsOnPast": True}


class User:
    """A transport for the client's code. Like the user's other calls, it meets no faults."""

    read = None

    def __init__(self, sim):
        self._sim = sim

    async def request(self, method, path, query=None, body=None):
        return orjson.loads(self._sim.server.answer(Call.of(method, path, query, body)))


def back_up(sim):
    return asyncio.run(backups.take(Client(User(sim)), NAMESPACE))


def restore(sim, backup):
    return asyncio.run(backups.restore(Client(User(sim)), NAMESPACE, backup))


def lose_everything(sim):
    sim.stop_operators()
    for kind in RESOURCES:
        for body in sim.objects(kind):
            sim.delete(kind, body["metadata"]["name"])
    # For the pods to end, and for late requests and a crashed operator's successor to arrive.
    sim.run_for(100)
    sim.stop_operators()


def move(sim):
    sim.stop_operators()
    backup = back_up(sim)
    lose_everything(sim)
    restore(sim, backup)
    sim.start_operator()


def orphan(sim, name):
    """`kubectl delete --cascade=orphan`."""
    uid = uid_of(sim.get(kinds.WORKFLOW, name))
    for kind in (kinds.RUN, kinds.BACKFILL, kinds.REVISION):
        for body in sim.objects(kind):
            if any(owner["uid"] == uid for owner in body["metadata"].get("ownerReferences", ())):
                sim.patch(kind, body["metadata"]["name"], {"metadata": {"ownerReferences": None}})
    sim.delete(kinds.WORKFLOW, name)


def runs(sim, workflow="w"):
    return [run for run in sim.objects(kinds.RUN) if run["spec"]["workflow"] == workflow]


def run_of(sim, number, workflow="w"):
    dated = (run for run in runs(sim, workflow) if int(run["spec"]["logicalDate"][8:10]) == number)
    return next(dated)["metadata"]["name"]


def results(sim, workflow="w"):
    """Each run's day and phase."""
    return sorted((int(run["spec"]["logicalDate"][8:10]), run["status"]["phase"]) for run in runs(sim, workflow))


def slow(_):
    return Behaviour(duration=100)


class Upheaval(Scenario):
    checks = (invariants.every_run_has_ended, invariants.no_attempt_has_two_jobs, invariants.attempts_never_overlap)

    def behave(self, job):
        return Behaviour(duration=(0, 5, 20)[int(names.digest(self.seed, job.name), 16) % 3])

    def pause(self, sim):
        sim.run_for(self.random.uniform(0, self.random.choice((1, 10, 40))))

    def settle(self, sim):
        sim.run_for(1200)

    def each_day_succeeded_once(self, sim, workflow="w"):
        assert results(sim, workflow) == [(number, "Succeeded") for number in range(1, self.days + 1)]


class Replacements(Upheaval):
    """Each new Workflow ends up with exactly one run of every interval, its own or an orphan."""

    def act(self, sim):
        self.days, self.orphaning = self.random.randint(2, 4), self.random.random() < 0.4
        spec = {"schedule": daily(1, self.days), "maxActiveRuns": self.random.choice((1, 4)), "defaults": PAST}
        sim.workflow("w", TASKS, **spec)
        # As with any controller, an adoption that is on its way when the new owner goes leaves garbage.
        for _ in range(1 if self.orphaning else self.random.randint(1, 2)):
            self.pause(sim)
            if self.orphaning:
                # A run that is orphaned before the operator has seen it is held, like a restored one.
                sim.run_until(lambda: all("logicalDate" in run.get("status", {}) for run in runs(sim)))
                orphan(sim, "w")
            else:
                sim.delete(kinds.WORKFLOW, "w")
            sim.run_for(self.random.choice((0, 0, 0.03, 3)))
            sim.workflow("w", TASKS, **spec)
        self.settle(sim)

    def check(self, sim):
        self.each_day_succeeded_once(sim)
        owner = uid_of(sim.get(kinds.WORKFLOW, "w"))
        assert all(run["metadata"]["ownerReferences"][0]["uid"] == owner for run in runs(sim))


class Deletions(Upheaval):
    """No day starts before the one before it has succeeded, and doing what the held run says cures it."""

    def act(self, sim):
        self.days = self.random.randint(2, 4)
        sim.workflow("w", TASKS, schedule=daily(1, self.days), maxActiveRuns=self.random.choice((1, 4)), defaults=PAST)
        self.pause(sim)
        if unfinished := [run for run in runs(sim) if run.get("status", {}).get("phase") not in FINISHED]:
            sim.delete(kinds.RUN, self.random.choice(unfinished)["metadata"]["name"])
        self.settle(sim)
        for run in runs(sim):
            if run["status"].get("reason") == "DependsOnPast":
                assert "was deleted; repeat it: tidemill backfill w" in run["status"]["message"]
                break
        sim.create(kinds.BACKFILL, "cure", {"workflow": "w", "from": "2024-01-01", "to": f"2024-01-0{self.days}"})
        self.settle(sim)

    def check(self, sim):
        self.each_day_succeeded_once(sim)
        for each in sim.containers:
            before = (other for other in sim.containers if day(other.job) == day(each.job) - 1 and other.succeeded)
            assert day(each.job) == 1 or any(other.ended <= each.started for other in before), each.job.name


class Restores(Upheaval):
    """A schedule, a backfill that races it, child runs and a consumer, moved to a new cluster at any moment."""

    def faults(self):
        # A backfill's count rests on there being one leader.
        return replace(super().faults(), second_leader=0)

    def act(self, sim):
        self.days = self.random.randint(2, 3)
        sim.create(kinds.DATASET, "d")
        sim.create(kinds.POOL, "p", {"slots": 2})
        sim.workflow("child", [{"name": "c", "join": True}])
        sim.workflow("consumer", [{"name": "c", "join": True}], schedule={"datasets": {"all": ["d"]}}, maxActiveRuns=1)
        tasks = [
            {"name": "a", "shell": "work {{ ds }}", "pool": "p", "retryOnDisruption": True, "outlets": ["d"]},
            {"name": "b", "run": {"workflow": "child"}, "dependsOn": ["a"]},
        ]
        sim.run_until(lambda: sim.status(kinds.DATASET, "d").get("consumers"))
        sim.workflow("w", tasks, schedule=daily(1, self.days), maxActiveRuns=self.random.choice((1, 4)))
        sim.create(kinds.BACKFILL, "b", {"workflow": "w", "from": "2024-01-01", "to": f"2024-01-0{self.days}"})
        self.recorded = {}
        for _ in range(self.random.randint(1, 2)):
            self.pause(sim)
            for run in runs(sim):
                if run.get("status", {}).get("tasks", {}).get("a", {}).get("phase") == "Succeeded":
                    self.recorded.setdefault(run["metadata"]["name"], sim.now)
            move(sim)
        self.settle(sim)

    def check(self, sim):
        for workflow in ("w", "child", "consumer"):
            self.each_day_succeeded_once(sim, workflow)
        assert sim.status(kinds.DATASET, "d")["version"] == self.days
        assert sim.status(kinds.BACKFILL, "b")["phase"] == "Succeeded"
        for each in sim.containers:
            run = each.job.body["metadata"]["labels"][names.RUN_LABEL]
            assert each.started <= self.recorded.get(run, each.started), f"{each.job.name} repeats a recorded success"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", [Replacements, Deletions, Restores])
def test_no_interval_or_event_is_lost_or_doubled(scenario, seed):
    story = scenario(seed)
    story.play(story.faults())


def test_a_new_workflow_says_that_it_waits_for_the_runs_of_the_old_one():
    with Simulation(slow, faults=Faults(watch_lag={kinds.RUN: 60})) as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 3))
        sim.run_for(70)
        sim.delete(kinds.WORKFLOW, "w")
        sim.workflow("w", TASKS, schedule=daily(1, 3))
        sim.run_until(lambda: sim.status(kinds.WORKFLOW, "w").get("reason") == "Replacing", 60)
        assert "ledger" not in sim.status(kinds.WORKFLOW, "w")
        sim.run_for(HOUR)
    assert sorted(days(sim)) == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [(kinds.RUN, {"logicalDate": "2024-01-09"}), (kinds.BACKFILL, {"from": "2024-01-09", "to": "2024-01-09"})],
    ids=["run", "backfill"],
)
def test_what_a_user_named_has_no_owner_and_is_not_repeated_under_a_new_workflow(kind, spec):
    with Simulation(slow) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@yearly"} if kind is kinds.RUN else {"cron": "@daily"})
        done = sim.create(kind, "done", {"workflow": "w", **spec})
        sim.run_for(200)
        unfinished = sim.create(kind, "unfinished", {"workflow": "w", **dict.fromkeys(spec, "2024-01-10")})
        sim.run_for(20)
        # Argo CD prunes only what has no owner.
        assert not any(sim.get(kind, name)["metadata"].get("ownerReferences") for name in ("done", "unfinished"))
        spec = sim.get(kinds.WORKFLOW, "w")["spec"]
        sim.delete(kinds.WORKFLOW, "w")
        sim.run_for(60)
        assert (sim.exists(done), sim.exists(unfinished)) == (True, True)
        assert sim.status(kind, "unfinished")["reason"] in ("DefinitionLost", "WorkflowNotFound")
        sim.create(kinds.WORKFLOW, "w", spec)
        sim.run_for(300)
        assert [sim.status(kind, name)["phase"] for name in ("done", "unfinished")] == ["Succeeded", "Failed"]
    assert [each.succeeded for each in sim.containers] == [True, False]


def test_the_owner_that_the_release_gave_to_a_named_backfill_is_removed():
    with Simulation(slow) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        sim.create(kinds.BACKFILL, "b", {"workflow": "w", "from": "2024-01-01", "to": "2024-01-09"})
        sim.run_for(20)
        owner = kinds.WORKFLOW.owner_reference("w", uid_of(sim.get(kinds.WORKFLOW, "w")))
        sim.patch(kinds.BACKFILL, "b", {"metadata": {"ownerReferences": [owner]}})
        sim.run_for(20)
        assert not sim.get(kinds.BACKFILL, "b")["metadata"].get("ownerReferences")


def test_a_named_run_goes_on_when_its_workflow_is_deleted_with_orphans():
    with Simulation(slow) as sim:
        sim.workflow("w", TASKS)
        sim.create(kinds.RUN, "migrate", {"workflow": "w"})
        sim.run_for(20)
        orphan(sim, "w")
        sim.run_for(20)
        sim.workflow("w", TASKS)
        assert sim.finish("migrate")["phase"] == "Succeeded"


@pytest.mark.parametrize("victim", ["running", "queued", "rerun"])
def test_a_deleted_manual_run_holds_the_next_until_the_command_that_it_names(victim):
    with Simulation(slow) as sim:
        sim.workflow("w", TASKS, defaults=PAST, maxActiveRuns=1)
        started = [sim.start_run("w", logicalDate=f"2024-01-0{number}") for number in (1, 2)]
        sim.run_for({"queued": 50, "running": 150, "rerun": 300}[victim])
        if victim == "rerun":
            sim.request(started[1], "Rerun", tasks=["a"])
        last = sim.start_run("w", logicalDate="2024-01-03")
        sim.run_for(10)
        sim.delete(kinds.RUN, started[1])
        sim.run_for(HOUR)
        assert sim.status(kinds.RUN, last)["message"].endswith("tidemill run w --logical-date 2024-01-02T00:00:00Z")
        sim.start_run("w", logicalDate="2024-01-02")
        assert sim.finish(last)["phase"] == "Succeeded"


def test_a_scheduled_run_that_is_cancelled_before_it_has_a_status_holds_the_next():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 2), defaults=PAST, maxActiveRuns=1)
        sim.run_until(lambda: runs(sim))
        sim.stop_operators()
        sim.request(run_of(sim, 1), "Cancel")
        sim.start_operator()
        sim.run_for(HOUR)
        assert "ended as Cancelled" in sim.status(kinds.RUN, run_of(sim, 2))["message"]


def test_deleting_a_run_that_was_not_due_holds_nothing():
    with Simulation() as sim:
        sim.workflow("w", TASKS, defaults=PAST)
        early = sim.start_run("w", logicalDate="2024-03-06")
        sim.run_for(60)
        sim.delete(kinds.RUN, early)
        sim.run_for(24 * HOUR)
        assert sim.finish(sim.start_run("w"), HOUR)["phase"] == "Succeeded"


def test_a_sensor_waits_for_a_deleted_rerun_and_a_backfill_repeats_it():
    span = {"workflow": "w", "from": "2024-01-01", "to": "2024-01-01"}
    with Simulation(slow) as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 1))
        sim.run_for(200)
        sim.create(kinds.BACKFILL, "again", span | {"rerun": "All"})
        sim.run_for(20)
        sim.delete(kinds.RUN, *sim.status(kinds.BACKFILL, "again")["active"])
        sim.workflow("after", [{"name": "s", "wait": {"workflow": {"name": "w"}}}], schedule=daily(1, 1))
        sim.run_for(HOUR)
        assert "was deleted" in sim.status(kinds.RUN, run_of(sim, 1, "after"))["tasks"]["s"]["message"]
        sim.create(kinds.BACKFILL, "cure", span)
        assert sim.finish(run_of(sim, 1, "after"), HOUR)["phase"] == "Succeeded"
    assert days(sim) == [1, 1, 1]


def test_a_restore_keeps_the_ticks_of_every_and_the_date_of_a_queued_run():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"every": "1h"})
        queued, began = sim.start_run("later"), sim.now
        sim.run_for(1.5 * HOUR)
        move(sim)
        sim.workflow("later", TASKS)
        sim.run_for(2 * HOUR)
        ends = [run["status"]["intervalEnd"] for run in runs(sim)]
        assert ends == [f"{began + timedelta(hours=count):%FT%TZ}" for count in (1, 2, 3)]
        assert sim.status(kinds.RUN, queued)["logicalDate"] == f"{began:%FT%TZ}"


def test_after_a_restore_a_kept_failure_does_not_overrule_a_pruned_success():
    codes = itertools.chain([1], itertools.repeat(0))
    with Simulation(lambda _: Behaviour(exit_code=next(codes))) as sim:
        sim.workflow("w", TASKS, defaults=PAST, history={"succeeded": 0})
        for _ in range(2):
            sim.finish(sim.start_run("w", logicalDate="2024-01-01"))
        sim.run_for(60)
        move(sim)
        assert sim.finish(sim.start_run("w", logicalDate="2024-01-02"), HOUR)["phase"] == "Succeeded"


def test_a_backup_without_statuses_comes_back_whole_and_held():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 2))
        sim.create(kinds.RUN, "migrate", {"workflow": "w"})
        sim.create(kinds.BACKFILL, "b", {"workflow": "w", "from": "2024-01-03", "to": "2024-01-03"})
        sim.run_for(60)
        ran, backup = len(sim.containers), back_up(sim)
        lose_everything(sim)
        restore(sim, backup | {"items": [{k: v for k, v in each.items() if k != "status"} for each in backup["items"]]})
        sim.start_operator()
        sim.run_for(HOUR)
        move(sim)
        sim.run_for(HOUR)
        held = Counter((each["kind"], each["status"]["reason"]) for kind in RESOURCES for each in sim.objects(kind))
        assert held == {("Workflow", "Restored"): 1, ("WorkflowRun", "Restored"): 4, ("Backfill", "Restored"): 1}
        assert len(sim.containers) == ran


def test_a_restore_fills_in_what_git_has_applied_and_leaves_alone_what_has_gone_on():
    with Simulation(slow) as sim:
        for name in ("w", "live"):
            sim.workflow(
                name, TASKS, schedule=daily(1, 2), maxActiveRuns=1, history={"succeeded": 0}, defaults={"retries": 1}
            )
        sim.run_for(150)
        backup = back_up(sim)
        sim.delete(kinds.WORKFLOW, "w")
        with pytest.raises(backups.InTheWay, match="still being deleted"):
            restore(sim, backup)
        sim.run_for(HOUR)
        sim.stop_operators()
        sim.workflow("w", TASKS, schedule=daily(1, 3))
        assert restore(sim, backup).kept == ["Workflow/live"]
        assert not restore(sim, backup).written
        sim.start_operator()
        sim.run_for(HOUR)
        assert (results(sim), results(sim, "live")) == ([(2, "Succeeded"), (3, "Succeeded")], [])


def test_a_restore_does_not_overwrite_another_history():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 1))
        sim.run_for(60)
        backup = back_up(sim)
        sim.delete(kinds.WORKFLOW, "w")
        sim.workflow("w", TASKS)
        sim.run_for(60)
        version = sim.store.version
        with pytest.raises(backups.InTheWay, match=r"history of their own.*Workflow/w"):
            restore(sim, backup)
        assert sim.store.version == version


def test_an_idle_object_of_the_release_gets_its_identity_stored():
    with Simulation() as sim:
        sim.workflow("w", TASKS)
        sim.run_for(60)
        sim.stop_operators()
        status = dict(sim.status(kinds.WORKFLOW, "w"))
        identity = status.pop("identity")
        sim.store.set_status(kinds.WORKFLOW, sim.get(kinds.WORKFLOW, "w"), status)
        sim.start_operator()
        sim.run_for(60)
        assert sim.status(kinds.WORKFLOW, "w")["identity"] == identity
