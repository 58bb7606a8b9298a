"""Keeping costs in proportion: how often a large object gets a pass, and how often optional writes are made."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tidemill.api.names import WORKER_PREFIX
from tidemill.api.run import FINISHED, RunStatus
from tidemill.engine.cluster.decision import Decision
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject

_LARGE, _FEW_TASKS, _USUAL_RUNS = 100, 4, 100
_REST_PER_ENTRY, _REST_PER_ENTRY_WRITTEN = 20e-6, 100e-6
# About three times what a step takes, which leaves the others most of the operator.
_MANY_STEPS, _REST_PER_STEP = 200_000, 2e-6
_PATIENCE = 1.0
_SPACING = timedelta(seconds=0.1)
_BURST = 100 * _SPACING


class RateLimit:
    """For writes that nothing depends on, so that in a rush they leave the API server to those that count."""

    def __init__(self) -> None:
        self._spent_until = datetime.min.replace(tzinfo=UTC)

    def take(self, now: datetime) -> bool:
        # The upper bound holds even if the clock is set back.
        self._spent_until = min(max(self._spent_until, now - _BURST), now)
        if granted := self._spent_until + _SPACING <= now:
            self._spent_until += _SPACING
        return granted


@dataclass(frozen=True, slots=True)
class PassCost:
    size: int = 0
    """What the pass cost, in entries walked."""
    wrote: bool = False
    started_job: bool = False
    steps: int = 0
    """The work that its templates and requests took."""


def rest_after(cost: PassCost) -> float:
    entries = cost.size if cost.size > _LARGE else 0
    steps = cost.steps if cost.steps > _MANY_STEPS else 0
    per_entry = _REST_PER_ENTRY_WRITTEN if cost.wrote else _REST_PER_ENTRY
    return entries * per_entry + steps * _REST_PER_STEP


def patience_of(owner: StoredObject, job: Job) -> float:
    """How long news of a Job other than its exit may wait for a pass. Nearly all of it only changes the display."""
    if job.name.startswith(WORKER_PREFIX):
        # A worker gets its first task only once a pass has seen its pod start.
        return 0
    _, _, tasks = owner.status.get("progress", "").partition("/")
    return _PATIENCE if tasks.isdecimal() and int(tasks) > _LARGE else 0


def size_of_workflow(runs: int, unstored: int) -> int:
    # A run's entry in the ledger costs about ten times what a task's state does. Runs that stay only because the
    # server is down count for less, since they must not hold up the next run.
    return 10 * max(0, runs - unstored - _USUAL_RUNS) + unstored


def size_of_run(decision: Decision[RunStatus]) -> int:
    tasks = decision.status.get("tasks", {}).values()
    busy = sum(status.get("count", 1) for status in tasks if status["phase"] not in FINISHED)
    # A long chain has one change at a time, so a rest would gather nothing.
    if busy <= _FEW_TASKS:
        return 0
    entries = sum(1 + len(status.get("instances", ())) + status.get("count", 0) // 5 for status in tasks)
    return entries + 3 * len(decision.effects.followed)
