"""The rate limit that all sensors' check Jobs share. Namespaces take turns, and so do the workflows in each."""

import asyncio
from collections import Counter
from typing import TypeVar

from tidemill.engine.cluster.stored import StoredRun
from tidemill.operator.cache.objects import key_of
from tidemill.operator.queue import Clock, WorkQueue

T = TypeVar("T")
_WINDOW_SECONDS = 10


class CheckLimiter:
    """Nothing is booked ahead, so a run that is deleted or stops waiting holds up nobody."""

    def __init__(self, per_second: float, queue: WorkQueue, clock: Clock) -> None:
        self._queue, self._clock = queue, clock
        self._per_window = self._free = max(1, round(per_second * _WINDOW_SECONDS))
        self._waiting: dict[str, dict[str, dict[str, tuple[StoredRun, int]]]] = {}
        """By namespace, workflow and UID: each run, and how many of its due checks have no turn yet."""
        self._granted = Counter[str]()
        self._next_window: asyncio.TimerHandle | None = None

    def allowance(self, run: StoredRun) -> int:
        """How many checks the run may start now."""
        return self._granted[run.uid] + max(self._free, 0)

    def record(self, run: StoredRun, started: int = 0, waiting: int = 0) -> None:
        """Take in what a pass over the run did with its allowance."""
        self._free += self._granted.pop(run.uid, 0) - started
        self._set_waiting(run, waiting)
        self._grant()

    def _open_window(self) -> None:
        self._next_window, self._free = None, self._per_window
        self._granted.clear()
        self._grant()

    def _grant(self) -> None:
        while self._free > 0 and self._waiting:
            run, waiting = _next_in_turn(_next_in_turn(_next_in_turn(self._waiting)))
            self._set_waiting(run, waiting - 1)
            self._free -= 1
            self._granted[run.uid] += 1
            self._queue.add(key_of(run))
        if self._free < self._per_window and not self._next_window:
            left = _WINDOW_SECONDS - self._clock().timestamp() % _WINDOW_SECONDS
            self._next_window = asyncio.get_running_loop().call_later(left, self._open_window)

    def _set_waiting(self, run: StoredRun, count: int) -> None:
        workflows = self._waiting.setdefault(run.namespace, {})
        runs = workflows.setdefault(run.spec["workflow"], {})
        runs[run.uid] = run, count
        if not count:
            del runs[run.uid]
        if not runs:
            del workflows[run.spec["workflow"]]
        if not workflows:
            del self._waiting[run.namespace]


def _next_in_turn(line: dict[str, T]) -> T:
    """The first entry, which goes to the back."""
    first = next(iter(line))
    entry = line[first] = line.pop(first)
    return entry
