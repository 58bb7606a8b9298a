"""Keeping the files of a fast log within reach.

The kubelet serves only a log's newest file. At the end of a file it goes on with the newest, and says nothing of any in
between. But a request that is not read keeps its file open, and can be read after that file has been rotated.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from tidemill.kube.errors import KubeError
from tidemill.kube.log_place import FILES_OVERLAP, ROTATED, Place, line_starts, time_of

_FIRST_LINE_SECONDS = 3.0
_LONGEST_LINE = 1 << 16
# A request that comes this far past a file's first line, with nothing in between, may have left that file out.
_PAST_A_FILE = 2 * FILES_OVERLAP


class Request(NamedTuple):
    blocks: AsyncGenerator[bytes]
    opened: float
    first_block: bytes = b""

    @property
    def first(self) -> int:
        """The time of its first line, in nanoseconds."""
        return time_of(self.first_block[:64])


class HeldFiles:
    """The open requests for files after a place, oldest first."""

    def __init__(self, place: Place, open_newest: Callable[[], Awaitable[Request]]) -> None:
        self._place, self._open_newest, self._held = place, open_newest, deque[Request]()
        self._latest = 0

    def __len__(self) -> int:
        return len(self._held)

    async def hold_newest(self) -> None:
        if self._place.is_in_huge_line:
            return
        with suppress(KubeError):
            request, start = await self._open_newest(), b""
            try:
                while b"\n" not in start and len(start) < _LONGEST_LINE:
                    if not (block := await next_within(request.blocks, _FIRST_LINE_SECONDS)):
                        break
                    start += block
                request = request._replace(first_block=start)
                if request.first > max(self._place.newest - FILES_OVERLAP, self._latest):
                    self._latest = request.first
                    self._held.append(request)
            finally:
                if request not in self._held:
                    await request.blocks.aclose()

    async def take_next(self) -> Request | None:
        await self._drop_reached()
        return self._held.popleft() if self._held else None

    async def screen(self, text: bytes) -> tuple[bytes, bytes, bool]:
        """Of the next bytes of a request: those to take, those to give again with more, and if it skipped a file."""
        await self._drop_reached()
        if not self._held:
            return text, b"", False
        first = self._held[0].first
        # The last two newlines, since the timestamp after the last may be incomplete.
        tail = max(text.rfind(b"\n", 0, max(text.rfind(b"\n"), 0)), 0)
        if any(moment > first + FILES_OVERLAP for _, moment in line_starts(text[tail:])):
            at, moment = next(each for each in line_starts(text) if each[1] > first + FILES_OVERLAP)
            if moment > first + _PAST_A_FILE:
                return await self._without_later_file(text[:at], moment), b"", True
            await self._held.popleft().blocks.aclose()
            return await self.screen(text)
        return (text[:tail], text[tail:], False) if len(text) - tail < _LONGEST_LINE else (text, b"", False)

    async def aclose(self) -> None:
        while self._held:
            await self._held.pop().blocks.aclose()

    async def _without_later_file(self, text: bytes, moment: int) -> bytes:
        """A file may end within a line. The later file's first line then follows that, with no timestamp of its own."""
        await self.hold_newest()
        later = [each for each in self._held if each.first <= moment][-1]
        line = later.first_block.partition(b" ")[2].partition(b"\n")[0] + b"\n"
        if later.first == moment or later is self._held[0]:
            return text
        if not text.endswith(line):
            self._place.gap = ROTATED
            return text
        return text.removesuffix(line)

    async def _drop_reached(self) -> None:
        while self._held and self._held[0].first + FILES_OVERLAP < self._place.newest:
            await self._held.popleft().blocks.aclose()


async def next_within(blocks: AsyncGenerator[bytes], seconds: float) -> bytes | None:
    """Empty at the end, and None after that much silence."""
    try:
        async with asyncio.timeout(seconds):
            return await anext(blocks, b"")
    except TimeoutError:
        return None
