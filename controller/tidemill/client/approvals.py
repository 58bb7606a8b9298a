"""The approvals that a run waits for."""

from collections.abc import Iterator
from typing import NamedTuple

from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.client.units import Ref
from tidemill.engine.task import for_each


class Approval(NamedTuple):
    first: Ref
    """The task, or the first of its instances that waits."""
    others: int
    """How many more of its instances wait."""
    question: str


def pending_approvals(status: RunStatus) -> Iterator[Approval]:
    """One for each task that waits for an answer."""
    for name, state in status.get("tasks", {}).items():
        spans = [span for span, each in for_each.ranges(state) if each.get("reason") == Reason.APPROVAL]
        if spans or state.get("reason") == Reason.APPROVAL:
            first = Ref(name, min((span.start for span in spans), default=None))
            asking = first.state(status)
            question = asking.get("waitingFor", {}).get("question", asking.get("message", ""))
            yield Approval(first, max(sum(map(len, spans)) - 1, 0), question)
