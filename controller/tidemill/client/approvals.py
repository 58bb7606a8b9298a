"""The approvals that a run waits for."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from tidemill.api.run import RunStatus
from tidemill.api.sensor import ApprovalSensor
from tidemill.api.task_status import TaskStatus
from tidemill.client.tasks import refs_where, status_of
from tidemill.engine.run.reach import asks
from tidemill.engine.task.approvers import approvers_in_words
from tidemill.engine.task.table import TaskRef


class Approval(NamedTuple):
    first: TaskRef
    """The task, or the first of its instances that waits."""
    others: int
    """How many more of its instances wait."""
    question: str


def pending_approvals(status: RunStatus) -> Iterator[Approval]:
    """One approval for each task that waits for an answer."""
    for _, (first, *others) in groupby(asking(status), lambda ref: ref.task):
        yield Approval(first, len(others), question_of(status_of(first, status)))


def asking(status: RunStatus) -> Iterator[TaskRef]:
    """Each task and instance that waits for an answer."""
    for name, task_status in status.get("tasks", {}).items():
        yield from refs_where(asks, name, task_status)


def question_of(status: TaskStatus) -> str:
    return status.get("waitingFor", {}).get("question", status.get("message", ""))


def approvers_of(status: TaskStatus) -> str:
    """In words. Empty if the approval names none."""
    awaited = status.get("waitingFor", {})
    named = ApprovalSensor(users=awaited.get("users") or None, groups=awaited.get("groups") or None)
    return approvers_in_words(named) if named.names_approvers else ""
