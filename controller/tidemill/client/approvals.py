"""The approvals that a run waits for."""

from collections.abc import Iterator
from typing import NamedTuple

from tidemill.api.run import RunStatus
from tidemill.client.tasks import refs_where, status_of
from tidemill.engine.task.state import TaskState, classify
from tidemill.engine.task.table import TaskRef


class Approval(NamedTuple):
    first: TaskRef
    """The task, or the first of its instances that waits."""
    others: int
    """How many more of its instances wait."""
    question: str


def pending_approvals(status: RunStatus) -> Iterator[Approval]:
    """One approval for each task that waits for an answer."""
    for name, task_status in status.get("tasks", {}).items():
        asking = refs_where(lambda each: classify(each) is TaskState.WAITING_FOR_APPROVAL, name, task_status)
        if first := next(asking, None):
            shown = status_of(first, status)
            question = shown.get("waitingFor", {}).get("question", shown.get("message", ""))
            yield Approval(first, sum(1 for _ in asking), question)
