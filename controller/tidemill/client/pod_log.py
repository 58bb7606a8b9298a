"""One pod's log, through dropped connections and without the lines that carry its output."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from tidemill.api.kinds import POD
from tidemill.api.names import MAIN_CONTAINER
from tidemill.client.cluster import Cluster
from tidemill.client.patience import Patience
from tidemill.kube.backoff import Backoff
from tidemill.kube.decoding import Lines
from tidemill.kube.errors import ApiError, Unreachable
from tidemill.protocol import OUTPUT_LINE

_STAMP = re.compile(rb"([-0-9]{10}T[:0-9]{8})(?:\.[0-9]+)?(\S+) ")
_OUTPUT = re.compile(rf"{OUTPUT_LINE}[A-Za-z0-9+/=]*\n".encode())


class _Place:
    """How far a log has been read. The API resumes only at a whole second, so the lines of that second are counted."""

    def __init__(self, *, is_tail: bool) -> None:
        self.second = b""
        self._is_tail, self._first, self._is_before_tail = is_tail, b"", False
        self._lines = self._repeats = 0

    def rewind(self) -> None:
        self._repeats, self._is_before_tail = self._lines, self._is_tail

    def take(self, line: bytes) -> bytes:
        if not (format_time := _STAMP.match(line)):
            return line
        # A tail may begin within a second, whose earlier lines were never counted.
        self._first = self._first or format_time[0]
        self._is_before_tail = self._is_before_tail and format_time[0] < self._first
        if self._is_before_tail:
            return b""
        second = format_time[1] + format_time[2]
        if second > self.second:
            self.second, self._lines, self._repeats = second, 1, 0
        elif second == self.second:
            if self._repeats:
                self._repeats -= 1
                return b""
            self._lines += 1
        return _OUTPUT.sub(b"", line[format_time.end() :])


async def read_pod_log(cluster: Cluster, pod: str, *, follow: bool, tail: int | None = None) -> AsyncGenerator[bytes]:
    place, path = _Place(is_tail=bool(tail)), POD.path(cluster.namespace, pod, "log")
    backoff, patience = Backoff(), Patience()
    while True:
        await backoff.before_attempt()
        query = {"container": MAIN_CONTAINER, "follow": str(follow).lower(), "timestamps": "true"}
        query |= {"sinceTime": place.second.decode()} if place.second else {"tailLines": str(tail)} if tail else {}
        place.rewind()
        lines = Lines()
        try:
            async with aclosing(cluster.transport.stream(path, query)) as chunks:
                async for chunk in chunks:
                    if text := b"".join(place.take(bytes(line) + b"\n") for line in lines.add(chunk)):
                        patience.report(None)
                        yield text
            if not follow:
                if text := place.take(bytes(lines.unfinished)):
                    yield text
                return
            # A proxy may end a stream cleanly, even just before the container does, so one more reading follows.
            follow = await _is_running(cluster, pod)
            patience.report(None)
            if not follow and not await cluster.find(POD, pod):
                yield place.take(bytes(lines.unfinished))
                return
        except (Unreachable, ApiError) as error:
            if not follow:
                raise
            backoff.failed(error)
            patience.report(error)


async def _is_running(cluster: Cluster, pod: str) -> bool:
    containers = (await cluster.find(POD, pod) or {}).get("status", {}).get("containerStatuses", ())
    return any(each["name"] == MAIN_CONTAINER and "running" in each["state"] for each in containers)
