"""Running the engine a few milliseconds at a time, so that a huge object delays no hand-off and no Lease renewal.

A greenlet keeps the engine's functions plain ones. Unlike a thread, it stops only where the engine says that it may, so
the cache needs no locks.
"""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from greenlet import getcurrent, greenlet

from tidemill.engine.common import metering

T = TypeVar("T")
Timer = Callable[[], float]

_SLICE = 0.003
# Long enough for a chain of callbacks to run to its end, where sleep(0) would put a slice before each link.
_PAUSE = 0.001


class _Computation(Generic[T]):
    """Raises what its function raises, from whichever slice that happens in."""

    result: T

    def __init__(self, function: Callable[[], T], timer: Timer) -> None:
        self._function, self._timer = function, timer
        self._greenlet = greenlet(self._run)
        self._slice_ends = 0.0

    def advance(self) -> bool:
        """Run one slice, and return whether the result is there."""
        self._slice_ends, self._greenlet.parent = self._timer() + _SLICE, getcurrent()
        self._greenlet.switch()
        return self._greenlet.dead

    def abandon(self) -> None:
        """The garbage collector never frees a greenlet that is stopped halfway."""
        if not self._greenlet.dead:
            self._greenlet.parent = getcurrent()
            self._greenlet.throw()

    def _run(self) -> None:
        metering.pause.set(self._pause)
        self.result = self._function()

    def _pause(self) -> None:
        if self._timer() > self._slice_ends and self._greenlet.parent:
            self._greenlet.parent.switch()


class Slicer:
    """Long computations take turns, so that many at once hold the loop no longer than one does."""

    def __init__(self, timer: Timer) -> None:
        self._timer, self._turn = timer, asyncio.Lock()

    def start(self, function: Callable[[], T]) -> asyncio.Future[T]:
        """Most functions end within their first slice. Then the future is done, and nothing else has run meanwhile."""
        computation, future = _Computation(function, self._timer), asyncio.get_running_loop().create_future()
        if computation.advance():
            future.set_result(computation.result)
            return future
        task = asyncio.create_task(self._finish(computation))
        task.add_done_callback(lambda _: computation.abandon())
        return task

    async def _finish(self, computation: _Computation[T]) -> T:
        while True:
            async with self._turn:
                await asyncio.sleep(_PAUSE)
                if computation.advance():
                    return computation.result
