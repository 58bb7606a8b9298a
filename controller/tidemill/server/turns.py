"""How many requests are served at once. It bounds the server's memory, and one namespace cannot take every turn."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from tidemill.api import limits


class Busy(Exception):
    pass


class Turns:
    def __init__(self) -> None:
        self._all = asyncio.Semaphore(limits.MAX_SERVER_REQUESTS)
        self._by_namespace: dict[str, asyncio.Semaphore] = {}
        self._present = Counter[str]()

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        busy = Busy("it is busy with other requests; try again")
        if self._present[namespace] >= limits.MAX_NAMESPACE_REQUESTS + limits.MAX_WAITING_REQUESTS:
            raise busy
        own = self._by_namespace.setdefault(namespace, asyncio.Semaphore(limits.MAX_NAMESPACE_REQUESTS))
        self._present[namespace] += 1
        try:
            async with AsyncExitStack() as held:
                try:
                    async with asyncio.timeout(limits.MAX_REQUEST_WAIT_SECONDS):
                        await held.enter_async_context(own)
                        await held.enter_async_context(self._all)
                except TimeoutError:
                    raise busy from None
                yield
        finally:
            self._present[namespace] -= 1
            if not self._present[namespace]:
                del self._present[namespace], self._by_namespace[namespace]
