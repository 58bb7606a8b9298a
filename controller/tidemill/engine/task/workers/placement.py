"""Which of a pod's workers gets the next attempt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Literal

from tidemill.api.limits import MAX_WORKERS
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.engine.common.status import Cause
from tidemill.engine.task.workers.worker import Worker

Limits = Callable[[], Cause | None]
"""Asks the run's limits for one more task at a time, and returns what forbids that."""
_RUN_IS_FULL = Cause(Reason.WORKERS_BUSY, f"the run has its limit of {MAX_WORKERS} workers")


def all_busy(task: Task) -> Cause:
    return Cause(Reason.WORKERS_BUSY, f"the task's workers are busy (workers: {task.workers})")


def idle_first(workers: Sequence[Worker]) -> list[Worker]:
    """The workers that could begin an attempt, with those that have started ahead of the others."""
    return sorted((each for each in workers if not each.held and each.takes_tasks), key=lambda each: not each.is_ready)


@dataclass
class Placement:
    """For one pass. A worker runs one task at a time, so its whole window counts once against the run's limits."""

    _filling: dict[str, Worker] = field(default_factory=dict)
    """By pod. Neighbouring items go to one worker, so that they share a range in the status."""
    _starved_priority: float = -inf

    def note(self, task: Task, cause: Cause | None) -> Cause | None:
        """Windows that were refilled for ever would keep a task of higher priority out of `maxActiveTasks`."""
        if cause and cause.reason == Reason.MAX_ACTIVE_TASKS:
            self._starved_priority = max(self._starved_priority, task.priority)
        return cause

    def choose(
        self, task: Task, pod: str, workers: Sequence[Worker], limits: Limits, queued: int, *, may_add: bool
    ) -> Worker | Literal["new"] | Cause:
        """`workers` are those of the pod that the task may use, and `queued` counts all that waited in this pass."""
        last = self._filling.get(pod)
        if last and len(last.held) < ceil(queued / task.workers) and self._may_join(task, last, workers):
            return last
        idle, is_short = idle_first(workers), len(workers) < task.workers
        cause = all_busy(task)
        if idle or (is_short and may_add):
            if not (limit := self.note(task, limits())):
                return idle[0] if idle else "new"
            cause = limit
        elif is_short:
            cause = _RUN_IS_FULL
        open_windows = [each for each in workers if self._may_join(task, each, workers)]
        return max(open_windows, key=lambda each: each.room) if open_windows else cause

    def chose(self, pod: str, worker: Worker) -> None:
        self._filling[pod] = worker

    def _may_join(self, task: Task, worker: Worker, workers: Sequence[Worker]) -> bool:
        # A task in a pool takes its turn with those of other runs each time.
        if task.pool or task.priority < self._starved_priority or not worker.held or worker.room <= 0:
            return False
        has_place = not task.instance_limit or task.name in worker.tasks
        return has_place and worker in workers
