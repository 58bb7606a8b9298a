"""The task panel's list of attempts."""

import asyncio

import pytest

from tidemill.api.names import ATTEMPT_LABEL
from tidemill.client import attempts

FAILED_POD = {
    "metadata": {"name": "pod", "labels": {ATTEMPT_LABEL: "1"}},
    "spec": {"containers": [{"name": "main", "image": "busybox"}]},
    "status": {"phase": "Failed"},
}
MARKED = {"phase": "Succeeded", "reason": "Marked", "finishedAt": "2024-03-05T12:00:00Z"}


@pytest.mark.parametrize(
    ("state", "pods", "shown"),
    [
        (MARKED | {"attemptPhase": "Failed"}, [], "Failed"),
        (MARKED, [FAILED_POD], "Failed"),
        ({"phase": "Cancelled", "reason": "Cancelled"}, [FAILED_POD], "Failed"),
        ({"phase": "Cancelled", "finishedAt": "2024-03-05T12:00:00Z"}, [FAILED_POD], "Cancelled"),
    ],
)
def test_an_attempt_shows_its_own_result_and_not_the_tasks(monkeypatch, state, pods, shown):
    async def list_pods(*_):
        return pods

    monkeypatch.setattr(attempts, "list_pods", list_pods)
    monkeypatch.setattr(attempts, "stored_attempts", lambda *_: asyncio.sleep(0))
    (attempt,) = asyncio.run(attempts.read_attempts(None, {}, None, None, state | {"attempt": 1}))
    assert attempt["phase"] == shown
