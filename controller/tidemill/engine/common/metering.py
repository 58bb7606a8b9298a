"""Counting the work that a manifest causes. It is counted in steps, not time, so every machine agrees.

A step is about one operation of a template. Whatever can grow with its input charges the current meter, and whoever
began the job decides what happens past a limit.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from tidemill.api.limits import MAX_RECURRING_STEPS, STEPS_PER_PASS

T = TypeVar("T")

CHARACTERS_PER_STEP = 32
_STEPS_BETWEEN_PAUSES = 500

pause: ContextVar[Callable[[], None]] = ContextVar("pause", default=lambda: None)
"""Called often during long work. The operator sets it, to serve other objects in between."""


class Exhausted(Exception):
    """The steps that `limited` allowed are used up."""


class Meter:
    """The steps of one pass or one compilation."""

    def __init__(self) -> None:
        self.steps = 0
        self.recurring_steps = 0
        """The part of `steps` that the next pass will take again."""
        self.suggestions = 0
        self._ceiling, self._allowance = math.inf, STEPS_PER_PASS
        self._results: dict[Hashable, Any] = {}
        self._next_pause = _STEPS_BETWEEN_PAUSES

    def charge(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._ceiling:
            raise Exhausted
        if self.steps > self._next_pause:
            self._next_pause = self.steps + _STEPS_BETWEEN_PAUSES
            may_pause()

    @property
    def spent(self) -> bool:
        """Whether the pass should begin nothing new. Recurring work does not count, or it would starve the rest."""
        return self.steps - self.recurring_steps >= self._allowance

    def renew(self) -> None:
        """Give a later stage of the pass an allowance of its own, so that an earlier one cannot starve it."""
        self._allowance = self.steps - self.recurring_steps + STEPS_PER_PASS

    @contextmanager
    def limited(self, steps: int) -> Iterator[None]:
        outer, self._ceiling = self._ceiling, min(self._ceiling, self.steps + steps)
        try:
            yield
        finally:
            self._ceiling = outer

    @contextmanager
    def recurring(self) -> Iterator[None]:
        """For work that cannot be put off, and so has one limit for the whole pass."""
        before = self.steps
        try:
            with self.limited(MAX_RECURRING_STEPS - self.recurring_steps):
                yield
        finally:
            self.recurring_steps += self.steps - before

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which runs, and so is charged, only the first time that this meter sees `key`."""
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result


_current: ContextVar[Meter | None] = ContextVar("meter", default=None)


def meter() -> Meter:
    return _current.get() or Meter()


def charge(steps: int) -> None:
    meter().charge(steps)


def may_pause() -> None:
    """Let the operator serve other objects. For loops that are long but charge nothing."""
    pause.get()()


@contextmanager
def metering() -> Iterator[Meter]:
    """Count from zero. An outer meter is not charged, since a cache may spare it this work another time."""
    token = _current.set(Meter())
    try:
        yield meter()
    finally:
        _current.reset(token)
