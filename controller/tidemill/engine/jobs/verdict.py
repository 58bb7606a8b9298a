"""How an attempt ended, and what follows from it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from tidemill.api.base import WaitingFor
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.task import Settings
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import format_time
from tidemill.engine.common.status import Cause, carried, clip, set_reason

MAX_DISRUPTIONS = 5
_LONGEST_REPLACEMENT_DELAY = 300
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


def in_phase(state: TaskStatus, phase: TaskPhase, cause: Cause | None = None) -> TaskStatus:
    """A task's next state. Only its counters carry over."""
    moved: TaskStatus = {"phase": phase}
    for counter in ("attempt", "failures", "disruptions", "losses", "outOfMemory", "check", "waitingSince"):
        if counter in state:
            moved[counter] = state[counter]
    set_reason(moved, cause)
    return moved


def reset(state: TaskStatus) -> TaskStatus:
    """The state of a task that is to be decided anew, with all its retries. Its attempts go on counting."""
    return in_phase(
        carried(state, ("attempt", "check", "outOfMemory")),
        "Queued",
        Cause(Reason.RERUN, "waiting for the tasks before it"),
    )


def is_unreached(state: TaskStatus) -> bool:
    return not state or state.get("reason") == Reason.RERUN


def next_attempt(state: TaskStatus, phase: TaskPhase) -> TaskStatus:
    moved = in_phase(state, phase)
    moved["attempt"] = state.get("attempt", 0) + 1
    moved.pop("check", None)
    return moved


def settle(state: TaskStatus, verdict: Verdict, settings: Settings, now: datetime) -> TaskStatus:
    """The state after a verdict: finished, or waiting for the next attempt."""
    phase: TaskPhase = "Failed" if verdict.outcome in ("Disrupted", "Lost") else verdict.outcome
    settled = in_phase(state, phase, verdict.cause)
    if verdict.exit_code is not None:
        settled["exitCode"] = verdict.exit_code
    if verdict.output is not None:
        settled["output"] = verdict.output
    if verdict.output_text:
        settled["outputText"] = verdict.output_text
    if (
        started := state.get("waitingSince")
        or state.get("startedAt")
        or (verdict.started_at and format_time(verdict.started_at))
    ):
        settled["startedAt"] = started
    # A sensor's start is by the operator's clock, which may be ahead of the node's.
    settled["finishedAt"] = format_time(now if "waitingSince" in state else verdict.ended_at(now))

    if verdict.reason == Reason.OOM_KILLED and settings.on_out_of_memory:
        settled["outOfMemory"] = state.get("outOfMemory", 0) + 1
    failures, disruptions = state.get("failures", 0), state.get("disruptions", 0)
    if verdict.outcome == "Lost":
        # A node that turns every pod away must not cause a storm of Jobs.
        losses = settled["losses"] = state.get("losses", 0) + 1
        delay = timedelta(seconds=min(2 ** min(losses - 1, 10) - 1, _LONGEST_REPLACEMENT_DELAY))
    elif verdict.outcome == "Disrupted" and _repeats_disrupted(settings) and disruptions < MAX_DISRUPTIONS:
        settled["disruptions"], delay = disruptions + 1, timedelta()
    elif verdict.outcome == "Failed" and not verdict.final and failures < settings.retries:
        settled["failures"], delay = failures + 1, retry_delay(settings, failures)
    else:
        if verdict.outcome == "Disrupted":
            cure = (
                f"it was repeated {disruptions} times"
                if disruptions
                else "set retryOnDisruption if it is safe to repeat"
            )
            cause, newline, log = verdict.message.partition("\n")
            settled["message"] = clip(f"{cause} ({cure}){newline}{log}")
        settled.pop("waitingSince", None)
        return settled
    settled["phase"], settled["retryAt"] = "Retrying", format_time(now + delay)
    return settled


def retry_delay(settings: Settings, earlier_failures: int) -> timedelta:
    grown = settings.retry_delay.total_seconds() * settings.retry_backoff ** min(earlier_failures, 100)
    return timedelta(seconds=round(min(grown, max(settings.max_retry_delay, settings.retry_delay).total_seconds()), 3))


def _repeats_disrupted(settings: Settings) -> bool:
    return settings.retries > 0 if settings.retry_on_disruption is None else settings.retry_on_disruption
