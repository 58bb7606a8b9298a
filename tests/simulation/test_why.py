"""`tidemill why` follows the fields of a status, and only quotes its messages."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from dev.sim import Behaviour, Simulation
from tidemill.api import kinds, names
from tidemill.api.limits import MAX_STATUS_BYTES
from tidemill.client.approvals import pending_approvals
from tidemill.client.why import explain
from tidemill.engine.common.status import size_of
from tidemill.kube.errors import ApiError
from tidemill.local.selector import Selector

DATE = "2024-03-01T00:00:00Z"
SLOW, BAD = {"name": "slow", "shell": "true"}, {"name": "bad", "shell": "false"}
QUOTA = {"metadata": {"name": "jobs"}, "status": {"used": {"count/jobs.batch": "1"}, "hard": {"count/jobs.batch": "1"}}}
# Each is the one task of a workflow of that name, whose one run has that name too.
TASKS = {
    "holder": SLOW | {"pool": "db"},
    "pooled": SLOW | {"pool": "db"},
    "refused": SLOW,
    "broken": BAD,
    "dataset": {"name": "s", "wait": {"dataset": {"name": "{{ 'orders' }}", "logicalDate": "{{ ds }}"}}},
    "workflow": {"name": "s", "wait": {"workflow": {"name": "idle"}}},
    "let-down": {"name": "s", "wait": {"workflow": {"name": "broken"}}},
    "parent": {"name": "s", "run": {"workflow": "child"}},
    "bereft": {"name": "s", "run": {"workflow": "bad-child"}},
    "delay": {"name": "s", "wait": {"delay": "1h"}},
    "poke": {"name": "slow", "wait": {"shell": "false", "mode": "poke"}},
    "capped": SLOW | {"forEach": [1, 2], "parallelism": 1},
    "past": SLOW | {"dependsOnPast": True},
    "asking": {"name": "s", "wait": {"approval": {"message": "Ship {{ item }}?"}}, "forEach": ["a", "b"]},
}
TREES = {
    "run/pooled": ["task slow", "pool db", "run holder", "task slow"],
    "run/refused": ["task slow", "quota jobs: wait for other pods to end, or raise the quota"],
    "run/dataset": ["task s", "dataset orders: tidemill emit orders --logical-date 2024-03-01"],
    "run/workflow": ["task s", f"workflow idle: tidemill run idle --logical-date {DATE}"],
    "run/let-down": [
        "task s",
        f"workflow broken: tidemill run broken --logical-date {DATE}",
        "run broken: tidemill rerun broken",
        "task bad: tidemill logs broken bad",
    ],
    "run/parent": ["task s", "run {child}", "task slow"],
    "run/bereft": ["task s", "run {bad-child}: tidemill rerun {bad-child}", "task bad: tidemill logs {bad-child} bad"],
    "run/delay": ["task s", "operator"],
    "run/poke": ["task slow: tidemill logs poke slow"],
    "run/past-2": ["task slow", "run past", "task slow"],
    "workflow/consumer": [f"dataset {name}: tidemill emit {name}" for name in ("orders", "one", "of")],
}


@dataclass
class Snapshot:
    """As much of a `Cluster` as `explain` reads."""

    objects: dict
    now: datetime

    async def find(self, kind, name):
        return next((each for each in await self.all(kind) if each["metadata"]["name"] == name), None)

    async def all(self, kind, *, labels="", everywhere=False):
        if kind.name not in self.objects:
            raise ApiError(403, "forbidden")
        return [each for each in self.objects[kind.name] if Selector(labels, "").matches(each)]

    namespace, servers = "default", property(lambda self: {})

    @property
    def api(self):
        """It has no StoreKey, and so no server."""
        return SimpleNamespace(get=lambda *_: asyncio.sleep(0))

    def why(self, name):
        # Two hours on, the delay is overdue.
        return asyncio.run(explain(self, name, None, self.now + timedelta(hours=2)))

    def edited(self, edit):
        def walk(value):
            if isinstance(value, dict):
                return {key: walk(each) for key, each in edit(value).items()}
            return list(map(walk, value)) if isinstance(value, list) else value

        objects = {
            kind: [each | {"status": walk(each.get("status", {}))} for each in found]
            for kind, found in self.objects.items()
        }
        return Snapshot(objects, self.now)


def garbled(fields):
    return fields | {"message": 'the previous run, holder, at 2001-01-01 "db"'} if "message" in fields else fields


def as_released(fields):
    return {key: value for key, value in fields.items() if key != "waitingFor"}


def tree(explanation):
    """All but the messages."""
    return vars(explanation) | {"message": None, "causes": list(map(tree, explanation.causes))}


def lines(explanation):
    for each in explanation.causes:
        yield f"{each.kind} {each.name}" + (f": {each.cure}" if each.cure else "") if each.name else each.kind
        yield from lines(each)


def behave(job):
    return Behaviour(exit_code=1) if job.task == "bad" else Behaviour(duration=10**6)


def refuse(call):
    creates_job = call.verb == "create" and call.kind is kinds.JOB
    if creates_job and call.body["metadata"]["labels"][names.WORKFLOW_LABEL] == "refused":
        raise ApiError(403, "is forbidden: exceeded quota: jobs, requested: count/jobs.batch=1")


@pytest.fixture(scope="module")
def cluster():
    with Simulation(behave) as sim:
        sim.server.admission.append(refuse)
        sim.create(kinds.POOL, "db", {"slots": 1})
        for name in ("orders", "one", "of"):
            sim.create(kinds.DATASET, name, {})
        sim.workflow("consumer", [SLOW], schedule={"datasets": {"all": ["orders"], "any": ["one", "of"]}})
        for name, task in {"idle": SLOW, "child": SLOW, "bad-child": BAD, **TASKS}.items():
            sim.workflow(name, [task], maxActiveRuns=2)
        for name in TASKS:
            sim.create(kinds.RUN, name, {"workflow": name, "logicalDate": DATE})
            sim.run_for(10)
        sim.create(kinds.RUN, "past-2", {"workflow": "past", "logicalDate": "2024-03-02"})
        sim.run_for(30)
        read = (kinds.WORKFLOW, kinds.RUN, kinds.DATASET, kinds.POOL, kinds.REVISION, kinds.POD)
        return Snapshot({kind.name: sim.objects(kind) for kind in read} | {"ResourceQuota": [QUOTA]}, sim.now)


@pytest.mark.parametrize("name", TREES)
def test_each_wait_is_followed_whatever_the_messages_say(cluster, name):
    runs = {run["spec"]["workflow"]: run["metadata"]["name"] for run in cluster.objects[kinds.RUN.name]}
    assert list(lines(cluster.why(name))) == [line.format_map(runs) for line in TREES[name]]
    assert tree(cluster.edited(garbled).why(name)) == tree(cluster.why(name))


@pytest.mark.parametrize("name", ["let-down", "bereft"])
def test_a_finished_status_without_waiting_for_gives_its_message(cluster, name):
    (task,) = cluster.edited(as_released).why(f"run/{name}").causes
    assert "ended as Failed" in task.message
    assert not task.causes


def test_an_instance_that_waits_for_a_place_names_those_that_have_one(cluster):
    (task,) = asyncio.run(explain(cluster, "run/capped", "slow[1]", cluster.now)).causes
    assert (task.reason, [(each.name, each.state) for each in task.causes]) == ("Parallelism", [("slow[0]", "Running")])


def test_a_cause_has_the_advice_of_the_troubleshooting_page_once(cluster):
    (task,) = cluster.why("run/pooled").causes
    assert task.advice == "Wait, or raise the Pool's `slots`."
    (task,) = cluster.why("run/asking").causes
    advice = "The task waits for a person. Run `tidemill approve asking 's[0]'`, or `tidemill reject asking 's[0]'`."
    assert [each.advice for each in (task, *task.causes)] == ["", advice, ""]


def test_an_approvals_question_is_a_field(cluster):
    status = asyncio.run(cluster.edited(garbled).find(kinds.RUN, "asking"))["status"]
    assert list(pending_approvals(status)) == [(("s", 0), 1, "Ship a?")]


def test_ten_thousand_instances_that_each_wait_for_another_time_fit_in_a_status():
    until = "{{ logical_date + macros.timedelta(minutes=item + 600) }}"
    with Simulation() as sim:
        sim.workflow("w", [{"name": "s", "forEach": "{{ range(10000) | list }}", "wait": {"until": until}}])
        run = sim.start_run("w")
        sim.run_for(120)
        status = sim.status(kinds.RUN, run)
    assert (status["tasks"]["s"]["phase"], status["tasks"]["s"]["reason"]) == ("Waiting", "Until")
    assert size_of(status) <= MAX_STATUS_BYTES
