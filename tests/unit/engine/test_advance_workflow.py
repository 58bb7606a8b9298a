"""`advance_workflow` is handed a status, and its decision is checked."""

import pytest

from tests.unit.engine.cluster import NOW, FakeView, at, stored
from tidemill.api import kinds
from tidemill.engine.cluster.decision import CreateRun, DeleteRun
from tidemill.engine.workflow.reconcile import advance_workflow

HOUR = 3600
SPEC = {"tasks": [{"name": "a", "image": "busybox", "shell": "true"}]}
HOURLY = {"schedule": {"cron": "@hourly"}}
DUE = {"scheduledSince": at(-HOUR), "cursor": at(-HOUR)}
OWNER = kinds.WORKFLOW.owner_reference("w", "w-uid")


def run(name, phase, spec=None, **status):
    dates = {"trigger": "manual", "logicalDate": at(-60), "intervalStart": at(-60), "intervalEnd": at(-60)}
    ended = {} if phase == "Running" else {"finishedAt": at(-30)}
    status = {"phase": phase, "startedAt": at(-60), **dates, **ended, **status}
    return stored(
        kinds.RUN, name, {"workflow": "w", **(spec or {})}, status, generateName="w-", ownerReferences=[OWNER]
    )


def decide(spec, status=None, *others):
    workflow = stored(kinds.WORKFLOW, "w", SPEC | spec, status)
    return advance_workflow(workflow, FakeView([workflow, *others]), NOW)


def actions(decision, kind):
    return [action for action in decision.effects.actions if isinstance(action, kind)]


TICKS = {
    "no schedule": ({}, {}, [], None, 0),
    "a tick is due": (HOURLY, DUE, [], None, 1),
    "the tick has been taken": (HOURLY, DUE | {"cursor": at(0)}, [], None, 0),
    "suspended": (HOURLY | {"suspend": True}, DUE, [], "Suspended", 0),
    "no room": (HOURLY | {"maxActiveRuns": 1}, DUE, [run("busy", "Running")], "MaxActiveRuns", 0),
    "a Dataset is missing": ({"schedule": {"datasets": {"all": ["d"]}}}, {}, [], "DatasetNotFound", 0),
}


@pytest.mark.parametrize("case", TICKS)
def test_which_runs_are_created(case):
    spec, status, others, reason, created = TICKS[case]
    decision = decide(spec, status, *others)
    assert decision.status.get("reason") == reason
    names = [action.manifest["metadata"]["name"] for action in actions(decision, CreateRun)]
    assert len(names) == created
    assert [entry["name"] for entry in decision.status.get("outbox", ())] == names


def test_a_create_that_got_no_reply_is_repeated_and_may_arrive_late():
    first = decide(HOURLY, DUE)
    second = decide(HOURLY, first.status)
    assert second.effects.actions == first.effects.actions
    assert ("lateCreateUntil" in first.status, second.status["lateCreateUntil"]) == (False, at(70))


BACKFILL = stored(kinds.BACKFILL, "b", {"workflow": "w"}, {"active": ["old"]})
PRUNING = {
    "nothing needs it": ({}, [run("old", "Succeeded")], True),
    "it failed, and failures are kept": ({}, [run("old", "Failed")], False),
    "it is running": ({}, [run("old", "Running")], False),
    "its create may still arrive": ({"lateCreateUntil": at(1)}, [run("old", "Succeeded")], False),
    "its create can no longer arrive": ({"lateCreateUntil": at(0)}, [run("old", "Succeeded")], True),
    "a Job's create may still arrive": ({}, [run("old", "Succeeded", lateCreateUntil=at(1))], False),
    "it has a dataset event to deliver": ({}, [run("old", "Succeeded", outbox=[{}])], False),
    "it has a notification to send": ({}, [run("old", "Succeeded", notifications=[{"id": "n"}])], False),
    "it has a request to answer": ({}, [run("old", "Succeeded", {"requests": {"r": {"action": "Rerun"}}})], False),
    "its parent runs": ({}, [run("old", "Succeeded", {"origin": {"parent": "p"}}), run("p", "Running")], False),
    "a Backfill has yet to count it": ({}, [run("old", "Succeeded"), BACKFILL], False),
}


@pytest.mark.parametrize("case", PRUNING)
def test_whether_a_run_is_pruned_when(case):
    status, others, pruned = PRUNING[case]
    decision = decide({"history": {"succeeded": 0}}, status, *others)
    assert [action.run.name for action in actions(decision, DeleteRun)] == ["old"] * pruned


@pytest.mark.parametrize(("depends_on_past", "display_only"), [(False, True), (True, False)])
def test_a_new_run_is_only_displayed_unless_a_later_one_will_depend_on_it(depends_on_past, display_only):
    spec = {"defaults": {"dependsOnPast": depends_on_past}}
    decision = decide(spec, decide(spec).status, run("new", "Running"))
    assert (decision.status["activeRuns"], decision.display_only) == (1, display_only)


def test_the_api_servers_default_is_no_status():
    mark = {"tidemill.dev/uid": "another"}
    workflow = stored(kinds.WORKFLOW, "w", SPEC, {"observedGeneration": 0}, annotations=mark)
    assert advance_workflow(workflow, FakeView([workflow]), NOW).status["reason"] == "Restored"
