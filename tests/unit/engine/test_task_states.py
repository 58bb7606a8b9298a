"""The task state machine as tables: a stored status and what is observed go in, and the decision comes out."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, get_args

import pytest

from tests.unit.engine.cluster import NOW, FakeView, at, stored
from tidemill.api import kinds
from tidemill.api.task import TaskKind
from tidemill.engine.cluster.observed import Exit, Job, ObservedAttempt, Pod
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.run.reconcile import Loaded, advance_run
from tidemill.engine.task.handlers import HANDLERS
from tidemill.engine.task.state import TaskState, classify
from tidemill.engine.task.table import TaskRef, TaskTable

SHELL, CHECK, CHILD = {"shell": "x"}, {"wait": {"shell": "x", "interval": 30}}, {"run": {"workflow": "child"}}
AIRFLOW = {"airflow": {"file": "/dag.py", "dag": "d"}}
DELAY, APPROVAL = {"wait": {"delay": 60}}, {"wait": {"approval": {}, "timeout": 600}}

STARTING = {"phase": "Starting", "attempt": 1, "startingSince": at(-5)}
RUNNING = {"phase": "Running", "attempt": 1, "jobUID": "j", "startedAt": at(-30)}
WAITING = {"phase": "Waiting", "attempt": 1, "waitingSince": at(-30)}
CHECKING = WAITING | {"check": 1, "jobUID": "j", "startedAt": at(-2), "reason": "NotYet"}
BETWEEN_CHECKS = WAITING | {"check": 1, "reason": "NotYet", "nextCheckAt": at(10)}
DEFERRED = BETWEEN_CHECKS | {"resume": {"startedAt": at(-30)}}
RETRYING = {"phase": "Retrying", "attempt": 1, "failures": 1, "retryAt": at(0)}
WITH_CHILD = {"phase": "Waiting", "attempt": 1, "startedAt": at(-30), "childRun": "kid", "childUID": "kid-uid"}
FOR_PAST = {"phase": "Waiting", "reason": "DependsOnPast"}

UP = Pod("p", "p", "j", at(-31), "node", NOW - timedelta(seconds=30), containers_running=True)
EVICTED = replace(UP, containers_running=False, ended=True, disruption="evicted")


def exited(code, message=""):
    return replace(UP, containers_running=False, exit=Exit(code, "", message, NOW, False), exited_unprompted=True)


def run_of(name, workflow, phase, date=0, **status):
    dates = dict.fromkeys(("logicalDate", "intervalStart", "intervalEnd"), at(date))
    known = {"phase": phase, "runId": name, "trigger": "manual", "startedAt": at(-60), "revision": "revision"}
    ended = {} if phase == "Running" else {"finishedAt": at(-1)}
    origin = {"origin": {"parent": "run"}} if workflow == "child" else {}
    return stored(kinds.RUN, name, {"workflow": workflow, **origin}, known | dates | ended | status)


def earlier(phase):
    return run_of("earlier", "w", phase, -86_400, tasks={"a": {"phase": phase}})


@pytest.mark.parametrize(
    ("status", "state"),
    [
        ({}, "PENDING"),
        ({"phase": "Queued", "reason": "Rerun", "attempt": 2}, "PENDING"),
        (FOR_PAST, "WAITING_FOR_PAST"),
        (FOR_PAST | {"attempt": 1, "check": 3}, "WAITING_FOR_PAST"),
        ({"phase": "Queued", "reason": "PreviousAttempt"}, "WAITING_FOR_POD"),
        ({"phase": "Queued", "reason": "PoolFull"}, "QUEUED"),
        (STARTING, "EXECUTING"),
        (RUNNING | {"stopping": "Timeout", "reason": "Stopping"}, "EXECUTING"),
        (WAITING | {"reason": "Delay"}, "WAITING"),
        (WAITING | {"reason": "PreviousAttempt"}, "WAITING"),
        (BETWEEN_CHECKS, "WAITING"),
        (WAITING | {"reason": "Approval"}, "WAITING_FOR_APPROVAL"),
        (BETWEEN_CHECKS | {"reason": "CheckQueued"}, "CHECK_QUEUED"),
        (CHECKING | {"reason": "ErrImagePull"}, "CHECKING"),
        (WITH_CHILD | {"nextCheckAt": at(5)}, "RUNNING_CHILD"),
        (RETRYING, "RETRYING"),
        *(
            ({"phase": phase}, "FINISHED")
            for phase in ("Succeeded", "Failed", "Skipped", "UpstreamFailed", "Cancelled")
        ),
    ],
)
def test_a_status_has_one_state(status, state):
    assert classify(status) is TaskState[state]


class Row(NamedTuple):
    task: dict
    before: dict
    given: dict
    after: str
    """The state, the phase and the reason."""
    actions: str = ""
    wakes_in: float | None = None


POOL = stored(kinds.POOL, "db", {"slots": 1})
CANCELLED, RERUN = {"stopping": "Cancelled"}, {"request": {"action": "Rerun", "tasks": ["a"]}}
ROWS = {
    "a task starts": Row(SHELL, {}, {}, "EXECUTING Starting", "CreateJob"),
    "a join ends at once": Row({"join": True}, {}, {}, "FINISHED Succeeded"),
    "when is false": Row(SHELL | {"when": "false"}, {}, {}, "FINISHED Skipped When"),
    "a template fails": Row({"shell": "{{ 1 / 0 }}"}, {}, {}, "FINISHED Failed TemplateError", "", 0),
    "the pool is full": Row(SHELL | {"pool": "db"}, {}, {"taken": 1}, "QUEUED Queued PoolFull"),
    "the pool has room": Row(
        SHELL | {"pool": "db"}, {"phase": "Queued", "reason": "PoolFull"}, {}, "EXECUTING Starting", "CreateJob"
    ),
    "the previous run failed": Row(
        SHELL | {"dependsOnPast": True}, {}, {"runs": [earlier("Failed")]}, "WAITING_FOR_PAST Waiting DependsOnPast"
    ),
    "the previous run succeeded": Row(
        SHELL | {"dependsOnPast": True},
        FOR_PAST,
        {"runs": [earlier("Succeeded")]},
        "EXECUTING Starting",
        "CreateJob",
    ),
    "an earlier pass's Job is not in the cache": Row(SHELL, STARTING, {}, "EXECUTING Starting", "Verify"),
    "the same in the same millisecond": Row(
        SHELL, STARTING | {"startingSince": at(0)}, {}, "EXECUTING Starting", "Verify"
    ),
    "the container runs": Row(SHELL, STARTING, {"pod": UP}, "EXECUTING Running"),
    "the container exits 0": Row(SHELL, RUNNING, {"pod": exited(0)}, "FINISHED Succeeded"),
    "the container exits 1": Row(SHELL, RUNNING, {"pod": exited(1)}, "FINISHED Failed Error"),
    "the same with a retry left": Row(SHELL | {"retries": 1}, RUNNING, {"pod": exited(1)}, "RETRYING Retrying Error"),
    "the pod is evicted": Row(SHELL, RUNNING, {"pod": EVICTED}, "FINISHED Failed Disrupted"),
    "the timeout passes": Row(SHELL | {"timeout": 10}, RUNNING, {"pod": UP}, "EXECUTING Running Stopping", "StopPod"),
    "the run is cancelled": Row(SHELL, RUNNING, {"pod": UP, **CANCELLED}, "EXECUTING Running Stopping", "StopPod"),
    "a retry is not due": Row(SHELL, RETRYING | {"retryAt": at(20)}, {}, "RETRYING Retrying", "", 20),
    "a retry is due": Row(SHELL, RETRYING, {}, "EXECUTING Starting", "CreateJob"),
    "the last pod lives on": Row(SHELL, RETRYING, {"pod": UP}, "WAITING_FOR_POD Queued PreviousAttempt", "StopPod"),
    "a retry is cancelled": Row(SHELL, RETRYING, CANCELLED, "FINISHED Cancelled Cancelled"),
    "a rerun stops the attempt": Row(
        SHELL, RUNNING | {"stopping": "Rerun"}, {"pod": EVICTED}, "PENDING Queued Rerun", "", 0
    ),
    "a failed task is rerun": Row(SHELL, {"phase": "Failed", "attempt": 1}, RERUN, "EXECUTING Starting", "CreateJob"),
    "a delay begins": Row(DELAY, {}, {}, "WAITING Waiting Delay", "", 60),
    "a delay has passed": Row(DELAY, WAITING | {"waitingSince": at(-60)}, {}, "FINISHED Succeeded"),
    "an approval is asked for": Row(APPROVAL, {}, {}, "WAITING_FOR_APPROVAL Waiting Approval", "", 600),
    "an approval is refused": Row(
        APPROVAL, WAITING | {"reason": "Approval"}, {"request": {"action": "Reject"}}, "FINISHED Failed Rejected"
    ),
    "the first check starts": Row(CHECK, {}, {}, "CHECKING Waiting NotYet", "CreateJob"),
    "the rate limit is spent": Row(CHECK, {}, {"checks": 0}, "CHECK_QUEUED Waiting CheckQueued"),
    "a check says not yet": Row(
        CHECK, CHECKING, {"pod": exited(0, "tidemill-not-yet: no")}, "WAITING Waiting NotYet", "", 30
    ),
    "a check says yes": Row(CHECK, CHECKING, {"pod": exited(0)}, "FINISHED Succeeded"),
    "a deferred task is not due": Row(AIRFLOW, DEFERRED, {}, "DEFERRED Waiting NotYet", "", 10),
    "a deferred task is due": Row(AIRFLOW, DEFERRED | {"nextCheckAt": at(0)}, {}, "EXECUTING Starting", "CreateJob"),
    "the same in a full pool": Row(
        AIRFLOW | {"pool": "db"}, DEFERRED | {"nextCheckAt": at(0)}, {"taken": 1}, "QUEUED Queued PoolFull"
    ),
    "a child run is created": Row(CHILD, {}, {}, "RUNNING_CHILD Waiting ChildRun", "CreateRun"),
    "the child fails": Row(
        CHILD, WITH_CHILD, {"runs": [run_of("kid", "child", "Failed")]}, "FINISHED Failed ChildRunFailed"
    ),
    "the child is cancelled with its parent": Row(
        CHILD,
        WITH_CHILD,
        {"runs": [run_of("kid", "child", "Running")], **CANCELLED},
        "RUNNING_CHILD Waiting ChildRun",
        "CancelRun",
    ),
}


def decide(task, before, runs=(), pod=None, request=None, taken=0, checks=10, **status):
    spec = {"defaults": {"image": "busybox"}, "tasks": [{"name": "a", **task}]}
    run = run_of("run", "w", "Running", tasks={"a": before} if before else {}, **status)
    if request:
        run = stored(kinds.RUN, "run", run.spec | {"requests": {"r": request}}, run.status)
    name = JobKey(run, "a", 1, None, before.get("check", 0)).name
    attempts = {name: ObservedAttempt(Job(name, "j", run.uid), [pod])} if pod else {}
    workflows = [stored(kinds.WORKFLOW, each, spec) for each in ("w", "child")]
    view = FakeView([*workflows, POOL, run, *runs], attempts, taken, checks)
    return advance_run(run, Loaded(compile_workflow(spec)), view, NOW)


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_a_pass_moves_a_task_to_its_next_state(row):
    decision = decide(row.task, row.before, **row.given)
    after, effects = decision.status["tasks"]["a"], decision.effects
    assert f"{classify(after).name} {after['phase']} {after.get('reason', '')}".strip() == row.after
    assert " ".join(type(action).__name__ for action in effects.actions) == row.actions
    if row.wakes_in is not None:
        assert effects.wake_at == NOW + timedelta(seconds=row.wakes_in)


def test_the_table_reaches_every_state_and_every_kind_of_task():
    kinds_met = {
        compile_workflow({"tasks": [{"name": "a", "image": "x", **row.task}]}).tasks["a"].kind for row in ROWS.values()
    }
    assert {row.after.split()[0] for row in ROWS.values()} == set(TaskState.__members__)
    assert kinds_met == set(HANDLERS) == set(get_args(TaskKind))


def test_the_manuals_diagram_has_every_state():
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text()
    diagram = page.partition("stateDiagram")[2].partition("```")[0]
    assert set(re.findall(r"\b[A-Z_]{5,}\b", diagram)) == set(TaskState.__members__)


def test_only_a_change_that_something_depends_on_is_written_at_once():
    assert decide(SHELL, STARTING, pod=UP, progress="0/1").display_only
    assert not decide(SHELL | {"retries": 1}, RUNNING, pod=exited(1), progress="0/1").display_only


def test_the_change_set_has_the_first_and_the_last_status_of_what_changed():
    before = {"a": STARTING, "b": RUNNING, "each": {"phase": "Running", "count": 3, "instances": {"0-2": STARTING}}}
    table = TaskTable(before)
    table["a"], table["b"] = RUNNING, RETRYING
    table["a"], table["b"] = RETRYING, RUNNING
    table.put(TaskRef.parse("each[1]"), RUNNING)
    assert [(str(each.ref), each.before, each.after, each.is_significant) for each in table.changes()] == [
        ("a", STARTING, RETRYING, True),
        ("each[1]", STARTING, RUNNING, False),
    ]
    assert before["a"] == STARTING
