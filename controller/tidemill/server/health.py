"""What keeps the server from storing, and waiting until it can again."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from typing import NamedTuple, NoReturn, TypeVar, get_args

from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.daemon.outage import OutageLog
from tidemill.kube.errors import ApiError, KubeError
from tidemill.server.metrics import FailureCause, Metrics
from tidemill.store.errors import StoreError
from tidemill.store.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")
CHECK_EVERY, CHECK_AGAIN_AFTER = 30.0, 2.0
FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_CALLS_AT_ONCE = 8


class _Failure(NamedTuple):
    cause: FailureCause
    message: str
    since: str


class Health:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics, self._outage = store, metrics, OutageLog()
        self._failures: dict[object, _Failure] = {}
        """By what is failing. A nearly full volume takes a small object and refuses a large one."""
        self._causes = Counter[FailureCause]()
        self._slots, self._works, self._in_doubt = asyncio.Semaphore(_CALLS_AT_ONCE), asyncio.Event(), asyncio.Event()
        self.fence: Callable[[], AbstractContextManager[None]] = nullcontext
        """Goes around each call, and raises `KubeError` if this replica may not write."""

    def report(self) -> Json:
        """The answer to `GET health`. Any tenant may read it."""
        failure = next(iter(self._failures.values()), None)
        return {"ok": failure is None, **(failure._asdict() if failure else {}), **self._metrics.space()}

    async def check_forever(self) -> NoReturn:
        while True:
            self._in_doubt.clear()
            try:
                await self._store.check()
                self.note(self, None)
                self._works.set()
            except StoreError as error:
                self.note(self, error)
                self._works.clear()
            await asyncio.sleep(CHECK_AGAIN_AFTER)
            if self._works.is_set():
                await wait_at_most(self._in_doubt, CHECK_EVERY)

    async def with_store(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make a call to the store until it succeeds. Only a damaged object raises, since no wait cures that."""

        async def in_turn() -> T:
            async with self._slots:
                await self._works.wait()
                with self.fence():
                    return await call()

        return await self.until_it_works(in_turn)

    async def until_it_works(self, call: Callable[[], Awaitable[T]]) -> T:
        waits = pauses()
        try:
            while True:
                try:
                    return await call()
                except (StoreError, KubeError) as error:
                    self.note(call, error)
                    if isinstance(error, StoreError) and error.cause == "damaged":
                        raise
                await asyncio.sleep(next(waits))
        finally:
            self.note(call, None)

    def note_watch(self, path: str, error: KubeError | None) -> None:
        self._outage.report(path, error)
        self.note(path, error)

    def note(self, what: object, error: Exception | None) -> None:
        """An API server that is away or busy is not the store's failure, and the watches log it."""
        before = set(self._causes)
        if earlier := self._failures.get(what):
            self._causes -= Counter([earlier.cause])
        if isinstance(error, StoreError):
            self._metrics.errors.inc()
            self._in_doubt.set()
            self._add(what, error.cause, str(error))
        elif isinstance(error, ApiError) and error.code in (400, 401, 403, 422):
            # The refusal names an object, which may be another tenant's.
            self._add(what, "forbidden", f"Kubernetes refuses the server with {error.code}; its log says what")
        elif not self._failures.pop(what, None):
            return
        now = set(self._causes)
        if now - before:
            log.warning("cannot store, and will keep trying: %s", error)
        elif before and not now:
            log.info("storing works again")
        for cause in get_args(FailureCause):
            self._metrics.failing.labels(cause).set(cause in now)

    def _add(self, what: object, cause: FailureCause, message: str) -> None:
        since = self._failures[what].since if what in self._failures else format_time(datetime.now(UTC))
        self._failures[what] = _Failure(cause, message, since)
        self._causes[cause] += 1


def pauses() -> Iterator[float]:
    pause = FIRST_PAUSE
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE)


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
