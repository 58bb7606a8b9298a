"""One container's log, over as many requests as it takes, each byte once."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from tidemill.api.kinds import POD
from tidemill.api.names import MAIN_CONTAINER
from tidemill.kube.errors import ApiError
from tidemill.kube.log_files import HeldFiles, Request, next_within
from tidemill.kube.log_place import ROTATED, Place
from tidemill.kube.transport import StreamingTransport

LONGEST_SILENCE = 60.0
# A kubelet that is behind as it rotates a log may never leave the old file, so a burst's end calls for a new request.
_BURST_BYTES, _SILENCE_AFTER_BURST = 1 << 20, 3.0


class PodLog:
    def __init__(
        self,
        transport: StreamingTransport,
        namespace: str,
        pod: str,
        place: Place,
        container: str = MAIN_CONTAINER,
        tail: int | None = None,
    ) -> None:
        self._transport, self._path, self._place = transport, POD.path(namespace, pod, "log"), place
        self._container, self._tail, self._silence = container, tail, LONGEST_SILENCE
        self._size, self._has_ended = 0, False
        self.held_files = HeldFiles(place, partial(self._open, True, {}))
        self.was_given_up = False
        """The last request fell silent or skipped a file, and so the next should follow at once."""
        self.reached_end = False
        """The other side ended the last request, which was too small for the kubelet to have been behind."""

    async def read(self, *, follow: bool) -> AsyncGenerator[bytes]:
        """One request, from the place, which is right for the bytes given so far whenever this yields or fails."""
        place, size_before, held = self._place, self._size, await self.held_files.take_next()
        is_held = held is not None
        # A follower that was given up, or ended with its container, has had the whole of the file that it was on.
        had_whole_file = self.was_given_up or (self._has_ended and (is_held or not follow))
        self.was_given_up = self._has_ended = self.reached_end = False
        place.rewind()
        request = held or await self._open(follow, self._start())
        follow = follow or is_held
        async with aclosing(request.blocks), aclosing(self._blocks(request, follow)) as blocks:
            async for block in blocks:
                was_found, text = place.is_found, place.take(block)
                begins_file = place.was_rotated and not was_found
                may_begin_file = begins_file or (follow and place.pause_ended > request.opened * 1e9)
                if (begins_file and not had_whole_file) or (may_begin_file and self._has_skipped_a_file()):
                    place.gap = ROTATED
                if text:
                    self._size, place.read_at = self._size + len(block), time.time()
                    if self._size - size_before >= _BURST_BYTES:
                        self._silence = _SILENCE_AFTER_BURST
                    yield text
        if place.complaint and not self.was_given_up:
            raise ApiError(500, place.complaint)
        if not place.is_found and (place.passed or not had_whole_file):
            place.gap = ROTATED
        self._has_ended = follow and not self.was_given_up
        if self._size - size_before < _BURST_BYTES:
            self._silence = min(2 * self._silence, LONGEST_SILENCE)
            self.reached_end = not (self.was_given_up or is_held or self.held_files)

    async def _blocks(self, request: Request, follow: bool) -> AsyncGenerator[bytes]:
        """As far as the request goes on without silence, and without leaving out a file that is held."""
        last_line, block = b"", request.first_block or await self._next_block(request, follow)
        while block:
            ready, last_line, has_skipped = await self.held_files.screen(last_line + block)
            yield ready
            block = None if has_skipped else await self._next_block(request, follow)
        yield last_line
        self.was_given_up = block is None

    async def _open(self, follow: bool, start: dict[str, str]) -> Request:
        query = {"container": self._container, "follow": str(follow).lower(), "timestamps": "true"} | start
        request = Request(self._transport.stream(self._path, query), time.time())
        await self._next_block(request, follow=False)
        return request

    async def _next_block(self, request: Request, follow: bool) -> bytes | None:
        may_give_up = follow and not self._place.is_in_huge_line
        block = await next_within(request.blocks, self._silence if may_give_up else LONGEST_SILENCE)
        if block is None and not follow:
            raise ApiError(504, f"the pod's node has sent nothing for {LONGEST_SILENCE:.0f} s")
        return block

    def _start(self) -> dict[str, str]:
        if since := self._place.since_time:
            return {"sinceTime": since}
        return {"tailLines": str(self._tail)} if self._tail else {}

    def _has_skipped_a_file(self) -> bool:
        """The kubelet goes from the end of one file to the newest, and says nothing of any in between."""
        was_behind = 0 < self._place.pause_ended < (self._place.read_at + _SILENCE_AFTER_BURST) * 1e9
        return was_behind and self._size >= _BURST_BYTES
