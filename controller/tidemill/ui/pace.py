"""Open pages are made anew in turn, with half of the processor at most, so that a page that is opened comes first."""

import asyncio
import time

from aiohttp import web

_LONGEST_PAUSE = 2


class Pace:
    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._began, self._used = time.monotonic(), time.process_time()

    async def turn(self) -> None:
        async with self._line:
            owed = 2 * (time.process_time() - self._used) - (time.monotonic() - self._began)
            await asyncio.sleep(min(max(owed, 0), _LONGEST_PAUSE))
            self._began, self._used = time.monotonic(), time.process_time()


PACE = web.AppKey("pace", Pace)
