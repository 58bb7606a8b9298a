"""One attempt's whole log: what the store has, and then what its pod has written since."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.client.attempts import stored_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.pod_log import read_pod_log
from tidemill.client.server import ServerUnavailable
from tidemill.client.stored import server_of, warn_of
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError
from tidemill.kube.log_place import Place
from tidemill.store.records import StoredAttempt

# A longer line is given in parts, so that memory stays flat.
_LONGEST_LINE = 1 << 20


class Gap(NamedTuple):
    """The log that came before is not all that the attempt wrote."""

    why: str


class NoLog(Exception):
    """Its text says why."""


class AttemptLog:
    def __init__(
        self, cluster: Cluster, run: Json, ref: TaskRef, number: int, pod: str | None, stored: StoredAttempt | None
    ) -> None:
        self._cluster, self._run, self._ref, self._number = cluster, run, ref, number
        self._pod, self._stored = pod, stored
        self._gaps: list[str] = []
        self._has_begun = False

    async def read(self, *, follow: bool, tail: int | None) -> AsyncGenerator[bytes | Gap]:
        """In whole lines. Raises `NoLog`."""
        async with aclosing(_in_whole_lines(self._blocks(follow, tail))) as blocks:
            async for block in blocks:
                yield block
        for why in dict.fromkeys(filter(None, self._gaps)):
            yield Gap(f"part of the log of {self._ref}, attempt {self._number}, may be missing: {why}")

    async def _blocks(self, follow: bool, tail: int | None) -> AsyncGenerator[bytes]:
        """If the pod or the store fails before the first byte, the other one is read alone."""
        pod, stored = self._pod, self._stored
        while True:
            if not (pod or stored):
                stored = await self._last_resort()
            try:
                async with aclosing(self._joined(pod, stored, follow, tail)) as blocks:
                    async for block in blocks:
                        self._has_begun = True
                        yield block
                return
            except ServerUnavailable as error:
                if self._has_begun or not pod:
                    raise
                warn_of(self._cluster, error)
                stored = None
            except ApiError as error:
                if error.code in (401, 403) or not pod:
                    raise
                if self._has_begun:
                    self._gaps.append("its pod is gone" if error.code == 404 else f"its pod's log broke off: {error}")
                    return
                if error.code != 404 and not (stored and stored.size):
                    raise NoLog(f"{self._ref} has no log: {error}") from None
                pod = None

    async def _last_resort(self) -> StoredAttempt:
        """The pod may have gone, and its log been stored, since both were looked for."""
        gone = f"the pod of {self._ref}, attempt {self._number}, is gone or was never created"
        try:
            found = await stored_attempts(self._cluster, self._run, self._ref, needed=True)
        except ServerUnavailable as error:
            raise NoLog(f"{gone}, and its stored log cannot be read: {error}") from None
        if stored := next((each for each in found or () if each.attempt.number == self._number), None):
            return stored
        raise NoLog(f"{gone}, so there is no log" if found is None else f"{gone}, and the store has no log of it")

    async def _joined(
        self, pod: str | None, stored: StoredAttempt | None, follow: bool, tail: int | None
    ) -> AsyncGenerator[bytes]:
        record = stored.record if stored else {}
        # A Job's second pod goes on in the same log.
        place = Place(stored.position if stored and record.get("pod") == pod else "")
        self._gaps = [record.get("gap", "")]
        if record.get("complete"):
            pod = None
        elif not pod:
            self._gaps.append("its pod is gone or out of reach, and the server has not stored its end")
        if stored and stored.size:
            rest = b""
            if pod and tail:
                async for block in read_pod_log(self._cluster, pod, follow=False, place=place):
                    # One more line than is wanted shows that the store need not be read.
                    rest = _last_lines(rest + block, tail + 1)
            async with aclosing(self._stored_part(stored, tail, rest)) as blocks:
                async for block in blocks:
                    yield block
            if tail and not follow:
                pod = None
            tail = None
        if pod:
            async with aclosing(read_pod_log(self._cluster, pod, follow=follow, tail=tail, place=place)) as blocks:
                async for block in blocks:
                    yield block
        self._gaps.append(place.gap)

    async def _stored_part(self, stored: StoredAttempt, tail: int | None, rest: bytes) -> AsyncGenerator[bytes]:
        """And then `rest`, with which it makes `tail` lines."""
        server = await server_of(self._cluster)
        if server is None:
            raise ServerUnavailable("Tidemill's server is gone")
        if tail and rest and _count_lines(rest) > tail:
            tail, rest = 0, _last_lines(rest, tail)
        elif tail and rest:
            end = [block async for block in server.read_log(stored.attempt, offset=stored.size - 1, until=stored.size)]
            # A line that the store has begun and `rest` ends is one line.
            tail -= _count_lines(rest) - (end != [b"\n"])
        if tail != 0:
            async with aclosing(server.read_log(stored.attempt, tail, until=stored.size)) as blocks:
                async for block in blocks:
                    yield block
        if rest:
            yield rest


async def _in_whole_lines(blocks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    unfinished = bytearray()
    async with aclosing(blocks):
        async for block in blocks:
            unfinished += block
            if end := unfinished.rfind(b"\n") + 1 or (len(unfinished) if len(unfinished) > _LONGEST_LINE else 0):
                yield bytes(unfinished[:end])
                del unfinished[:end]
    if unfinished:
        yield bytes(unfinished)


def _count_lines(text: bytes) -> int:
    return text.count(b"\n", 0, -1) + 1


def _last_lines(text: bytes, count: int) -> bytes:
    return text if _count_lines(text) <= count else text[len(text[:-1].rsplit(b"\n", count)[0]) + 1 :]
