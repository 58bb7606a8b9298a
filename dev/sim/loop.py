"""An event loop whose clock jumps to the next timer instead of waiting for it."""

import asyncio
import selectors
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from tidemill.api.times import format_time

# Each turn takes this long, so that rounding never leaves the clock just short of a timer.
_TURN = 1e-6
_MOST_TURNS_WITHOUT_REST = 200_000


class _Jump(selectors.SelectSelector):
    def __init__(self, advance: Callable[[float], None]) -> None:
        super().__init__()
        self._advance = advance

    def select(self, timeout: float | None = None) -> list[Any]:
        self._advance(timeout or 0)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, start: datetime) -> None:
        self.start = start
        self._elapsed = 0.0
        self._restless_turns = 0
        self._done: Callable[[], bool] = bool
        super().__init__(_Jump(self._advance))

    def time(self) -> float:
        return self._elapsed

    def now(self) -> datetime:
        return self.start + timedelta(milliseconds=int(self._elapsed * 1000))

    def timestamp(self, ahead: float = 0) -> str:
        """As Kubernetes writes it, in whole seconds."""
        return format_time((self.now() + timedelta(seconds=ahead)).replace(microsecond=0))

    def run(self, seconds: float, until: Callable[[], bool] = bool) -> None:
        """Run for that long, or until the condition holds at a moment when nothing is ready to run."""
        limit, self._done = self.call_later(seconds, self.stop), until
        try:
            self.run_forever()
        finally:
            limit.cancel()
            self._done = bool

    def _advance(self, wait: float) -> None:
        self._restless_turns = 0 if wait else self._restless_turns + 1
        if self._restless_turns > _MOST_TURNS_WITHOUT_REST:
            self._restless_turns = 0
            raise AssertionError("the controller spins without ever waiting")
        if wait and self._done():
            self.stop()
        else:
            self._elapsed += wait + _TURN
