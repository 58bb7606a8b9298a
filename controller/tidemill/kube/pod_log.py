"""One container's log, over as many requests as it takes, each byte once."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from tidemill.api.kinds import POD
from tidemill.api.names import MAIN_CONTAINER
from tidemill.kube.errors import ApiError
from tidemill.kube.log_place import Place
from tidemill.kube.transport import HttpTransport

ROTATED = "the kubelet rotated the log before all of it had been read"
LONGEST_SILENCE = 60.0
# A kubelet that is behind as it rotates a log may never leave the old file, so a burst's end calls for a new request.
_BURST_BYTES, _SILENCE_AFTER_BURST = 1 << 20, 3.0


class PodLog:
    def __init__(
        self,
        transport: HttpTransport,
        namespace: str,
        pod: str,
        place: Place,
        container: str = MAIN_CONTAINER,
        tail: int | None = None,
    ) -> None:
        self._transport, self._path, self._place = transport, POD.path(namespace, pod, "log"), place
        self._container, self._tail, self._silence = container, tail, LONGEST_SILENCE
        self._size, self._last_block_at, self._has_ended = 0, 0.0, False
        self.fell_silent = False
        """The last request was given up, not ended by the other side."""
        self.reached_end = False
        """The other side ended the last request, which was too small for the kubelet to have been behind."""

    async def read(self, *, follow: bool) -> AsyncGenerator[bytes]:
        """One request, from the place, which is right for the bytes given so far whenever this yields or fails."""
        place, opened, size_before = self._place, time.time(), self._size
        # A follower that fell silent, or ended with its container, has had the whole of the file that it was on.
        had_whole_file = self.fell_silent or (self._has_ended and not follow)
        self.fell_silent = self._has_ended = self.reached_end = False
        place.rewind()
        async with aclosing(self._transport.stream(self._path, self._query(follow))) as blocks:
            if await _next_within(blocks, LONGEST_SILENCE) is None:
                raise ApiError(504, f"the pod's node has not answered for {LONGEST_SILENCE:.0f} s")
            while block := await _next_within(blocks, self._silence if follow else LONGEST_SILENCE):
                was_found, text = place.is_found, place.take(block)
                begins_file = place.was_rotated and not was_found
                if (begins_file and not had_whole_file) or (
                    (begins_file or (follow and place.pause_ended > opened * 1e9)) and self._has_skipped_a_file()
                ):
                    place.gap = ROTATED
                if text:
                    self._size, self._last_block_at = self._size + len(block), time.time()
                    if self._size - size_before >= _BURST_BYTES:
                        self._silence = _SILENCE_AFTER_BURST
                    yield text
        if block is None and not follow:
            raise ApiError(504, f"the pod's node has sent nothing for {LONGEST_SILENCE:.0f} s")
        if place.complaint:
            raise ApiError(500, place.complaint)
        if not (place.is_found or had_whole_file):
            place.gap = ROTATED
        self.fell_silent, self._has_ended = block is None, follow and block is not None
        if self._size - size_before < _BURST_BYTES:
            self._silence = min(2 * self._silence, LONGEST_SILENCE)
            self.reached_end = not self.fell_silent

    def _query(self, follow: bool) -> dict[str, str]:
        query = {"container": self._container, "follow": str(follow).lower(), "timestamps": "true"}
        if since := self._place.since_time:
            return query | {"sinceTime": since}
        return query | {"tailLines": str(self._tail)} if self._tail else query

    def _has_skipped_a_file(self) -> bool:
        """The kubelet goes from the end of one file to the newest, and says nothing of any in between."""
        was_behind = 0 < self._place.pause_ended < (self._last_block_at + _SILENCE_AFTER_BURST) * 1e9
        return was_behind and self._size >= _BURST_BYTES


async def _next_within(blocks: AsyncGenerator[bytes], seconds: float) -> bytes | None:
    """Empty at the end, and None after that much silence."""
    try:
        async with asyncio.timeout(seconds):
            return await anext(blocks, b"")
    except TimeoutError:
        return None
