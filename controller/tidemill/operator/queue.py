"""The work queue and its timers. A key is queued at most once, and is never worked on twice at a time."""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from tidemill.api.kinds import Kind

Clock = Callable[[], datetime]
# The loop's own clock knows nothing of a wall clock that is stepped, or a machine that sleeps.
_LONGEST_SLEEP = 10.0


class Key(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.namespace}/{self.name}"


class WorkQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._ordinary: dict[Key, None] = {}
        self._urgent: dict[Key, None] = {}
        self._busy: set[Key] = set()
        self._again: dict[Key, bool] = {}
        self._soon: dict[Key, asyncio.TimerHandle] = {}
        self._available = asyncio.Semaphore(0)
        self._contested_turns = itertools.count(1)
        self._timer_numbers = itertools.count()
        self._due: dict[Key, datetime] = {}
        self._timers: list[tuple[datetime, int, Key]] = []
        self._alarm: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._ordinary) + len(self._urgent)

    def add(self, key: Key, *, urgent: bool = False) -> None:
        if key in self._busy:
            self._again[key] = urgent or self._again.get(key, False)
        elif key in self._ordinary:
            if urgent:
                self._urgent[key] = self._ordinary.pop(key)
        elif key not in self._urgent:
            (self._urgent if urgent else self._ordinary)[key] = None
            self._available.release()

    def add_within(self, key: Key, seconds: float) -> None:
        """Any pass that the key gets in the meantime serves as well."""
        if not seconds:
            self.add(key)
            return
        loop, earlier = asyncio.get_running_loop(), self._soon.get(key)
        if earlier and earlier.when() <= loop.time() + seconds:
            return
        if earlier:
            earlier.cancel()
        self._soon[key] = loop.call_later(seconds, self.add, key)

    async def take(self) -> Key:
        await self._available.acquire()
        # Urgent keys go first, but never starve the rest.
        is_urgent = self._urgent and (not self._ordinary or next(self._contested_turns) % 4)
        lane = self._urgent if is_urgent else self._ordinary
        key = next(iter(lane))
        del lane[key]
        self._busy.add(key)
        if handle := self._soon.pop(key, None):
            handle.cancel()
        return key

    def done(self, key: Key, rest: float = 0) -> None:
        """End the work on a key. It is not handed out again for `rest` seconds."""
        if rest:
            asyncio.get_running_loop().call_later(rest, self.done, key)
            return
        self._busy.discard(key)
        if key in self._again:
            self.add(key, urgent=self._again.pop(key))

    def set_timer(self, key: Key, moment: datetime | None) -> None:
        """Replace the key's one timer."""
        if moment is None:
            self._due.pop(key, None)
        elif self._due.get(key) != moment:
            self._due[key] = moment
            if len(self._timers) > 2 * len(self._due) + 1000:
                self._timers = sorted({timer for timer in self._timers if self._due.get(timer[2]) == timer[0]})
            timer = (moment, next(self._timer_numbers), key)
            heapq.heappush(self._timers, timer)
            if self._timers[0] is timer:
                self._ring()

    def _ring(self) -> None:
        now = self._clock()
        while self._timers and self._timers[0][0] <= now:
            moment, _, key = heapq.heappop(self._timers)
            if self._due.get(key) == moment:
                del self._due[key]
                self.add(key)
        if self._alarm:
            self._alarm.cancel()
        if self._timers:
            sleep = min(max((self._timers[0][0] - now).total_seconds(), 0.001), _LONGEST_SLEEP)
            self._alarm = asyncio.get_running_loop().call_later(sleep, self._ring)
