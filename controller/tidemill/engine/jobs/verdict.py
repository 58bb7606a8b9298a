"""How an attempt ended, and the counters that a task's status carries from one phase to the next."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from tidemill.api.base import WaitingFor
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.engine.common.status import Cause, set_reason

_LATE = timedelta(seconds=10)

Outcome = Literal["Succeeded", "Failed", "Skipped", "Cancelled", "Disrupted", "Lost"]


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    """`Disrupted` is a pod taken down while it ran, and `Lost` one taken down before its container started."""
    reason: Reason | CopiedReason | None = None
    message: str = ""
    exit_code: int | None = None
    output: Any = None
    output_text: str = ""
    started_at: datetime | None = None
    exited_at: datetime | None = None
    final: bool = False
    """Another attempt would end the same way."""
    waiting_for: WaitingFor | None = None

    @property
    def cause(self) -> Cause | None:
        return Cause(self.reason, self.message, self.waiting_for) if self.reason else None

    def ended_at(self, now: datetime) -> datetime:
        """The kubelet reports whole seconds, so `now` is the better figure unless the verdict comes late."""
        return self.exited_at if self.exited_at and now > self.exited_at + _LATE else now


def in_phase(status: TaskStatus, phase: TaskPhase, cause: Cause | None = None) -> TaskStatus:
    """A task's next status. Only its counters carry over."""
    moved: TaskStatus = {"phase": phase}
    for counter in ("attempt", "failures", "disruptions", "losses", "outOfMemory", "check", "waitingSince"):
        if counter in status:
            moved[counter] = status[counter]
    # An attempt that waits for room for its next pod has not ended.
    if phase == "Queued" and "resume" in status:
        moved["resume"] = status["resume"]
    set_reason(moved, cause)
    return moved


def next_attempt(status: TaskStatus, phase: TaskPhase) -> TaskStatus:
    moved = in_phase(status, phase)
    moved["attempt"] = status.get("attempt", 0) + 1
    moved.pop("check", None)
    return moved
