"""`advance_backfill` is handed a status, and its decision is checked."""

import pytest

from tests.unit.engine.cluster import NOW, FakeView, stored
from tidemill.api import kinds
from tidemill.engine.backfill.reconcile import advance_backfill

WORKFLOW = stored(
    kinds.WORKFLOW, "w", {"schedule": {"cron": "@daily"}, "tasks": [{"name": "a", "image": "busybox", "shell": "true"}]}
)
SPEC = {"workflow": "w", "from": "2024-01-01", "to": "2024-01-03", "maxActiveRuns": 2}
AT_LAST = {"intervals": 3, "countedThrough": "2024-01-03T00:00:00Z", "cursor": "2024-01-03T00:00:00Z", "succeeded": 2}


def run(name, phase, **status):
    return stored(kinds.RUN, name, {"workflow": "w"}, {"phase": phase, **status})


def last(phase):
    return {}, AT_LAST | {"active": ["r"]}, [WORKFLOW, *([run("r", phase)] if phase else [])]


CASES = {
    "new": (({}, {}, [WORKFLOW]), ("Running", None, "0/3"), ["2024-01-01", "2024-01-02"]),
    "no Workflow": (({}, {}, []), ("Queued", "WorkflowNotFound", "0/0"), []),
    "backwards": (({"to": "2023-01-01"}, {}, [WORKFLOW]), ("Failed", "InvalidBackfill", "0/0"), []),
    "another run is queued": (
        ({}, {}, [WORKFLOW, run("other", "Queued", reason="MaxActiveRuns")]),
        ("Queued", "GivingWay", "0/3"),
        [],
    ),
    "its last run is running": (last("Running"), ("Running", None, "2/3"), []),
    "its last run succeeded": (last("Succeeded"), ("Succeeded", "Done", "3/3"), []),
    "its last run failed": (last("Failed"), ("Failed", "RunsFailed", "3/3"), []),
    "its last run was deleted": (last(None), ("Failed", "RunsFailed", "3/3"), []),
}


@pytest.mark.parametrize("case", CASES)
def test_the_decision_when(case):
    (spec, status, objects), expected, dates = CASES[case]
    decision = advance_backfill(stored(kinds.BACKFILL, "b", SPEC | spec, status), FakeView(objects), NOW)
    assert tuple(map(decision.status.get, ("phase", "reason", "progress"))) == expected
    assert [action.manifest["spec"]["logicalDate"][:10] for action in decision.effects.actions] == dates
    assert ("active" in decision.status) == (expected[0] == "Running")
