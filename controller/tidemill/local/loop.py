"""An event loop on the real clock, which can skip the time in which nothing happens."""

import asyncio
import selectors
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from tidemill.api.times import format_time


# Only `select` works on a terminal on macOS.
class _Selector(selectors.SelectSelector):
    def __init__(self, left_to_sleep: Callable[[float], float]) -> None:
        super().__init__()
        self._left_to_sleep = left_to_sleep

    def select(self, timeout: float | None = None) -> list[Any]:
        return super().select(timeout and self._left_to_sleep(timeout))


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self, *, fast_forward: bool = False) -> None:
        self._fast_forward, self._holds, self.skipped = fast_forward, 0, 0.0
        super().__init__(_Selector(self._left_to_sleep))

    def time(self) -> float:
        return time.monotonic() + self.skipped

    def now(self) -> datetime:
        moment = datetime.now(UTC) + timedelta(seconds=self.skipped)
        return moment.replace(microsecond=moment.microsecond // 1000 * 1000)

    def timestamp(self, ahead: float = 0) -> str:
        return format_time(self.now() + timedelta(seconds=ahead))

    def skip(self, seconds: float) -> None:
        self.skipped += seconds

    @contextmanager
    def real_time(self) -> Iterator[None]:
        """Skip nothing while a process or a person is at work."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def _left_to_sleep(self, seconds: float) -> float:
        if self._holds or not self._fast_forward:
            return seconds
        self.skip(seconds)
        return 0
