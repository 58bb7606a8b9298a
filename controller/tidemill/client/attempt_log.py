"""One attempt's whole log: what the store has, and then what its pod has written since."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.client.attempts import stored_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.pod_log import read_pod_log
from tidemill.client.server import Server, ServerUnavailable
from tidemill.client.stored import ask_store, server_of, warn_of
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError
from tidemill.kube.log_place import Place
from tidemill.store.records import StoredAttempt, gaps_in

# A longer line is given in parts, so that memory stays flat.
_LONGEST_LINE = 1 << 20
# Together longer than the server holds back what it has read.
_LOOKS_FOR_A_WRITE, _LOOK_SECONDS = 8, 0.5
# A task may write faster than the server copies, for as long as it runs.
_MOST_WRITES_AWAITED = 20


class Gap(NamedTuple):
    """The log that came before is not all that the attempt wrote."""

    why: str


def gap_in(ref: TaskRef, attempt: int, why: str) -> Gap:
    return Gap(f"part of the log of {ref}, attempt {attempt}, may be missing: {why}")


class NoLog(Exception):
    """Its text says why."""


class AttemptLog:
    def __init__(
        self, cluster: Cluster, run: Json, ref: TaskRef, number: int, pod: Json | None, stored: StoredAttempt | None
    ) -> None:
        """`pod` is the metadata of the attempt's newest pod."""
        self._cluster, self._run, self._ref, self._number = cluster, run, ref, number
        self._pod, self._stored = pod, stored
        self._gaps: list[str] = []
        self._has_begun = False

    async def read(self, *, follow: bool, tail: int | None) -> AsyncGenerator[bytes | Gap]:
        """In whole lines. Raises `NoLog`."""
        async with aclosing(in_whole_lines(self._blocks(follow, tail))) as blocks:
            async for block in blocks:
                yield block
        for why in dict.fromkeys(filter(None, self._gaps)):
            yield gap_in(self._ref, self._number, why)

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
        if stored := self._own(found):
            return stored
        raise NoLog(f"{gone}, so there is no log" if found is None else f"{gone}, and the store has no log of it")

    def _own(self, found: list[StoredAttempt] | None) -> StoredAttempt | None:
        return next((each for each in found or () if each.attempt.number == self._number), None)

    async def _joined(
        self, pod: Json | None, stored: StoredAttempt | None, follow: bool, tail: int | None
    ) -> AsyncGenerator[bytes]:
        place: Place | None = Place()
        shown, rest, writes, self._gaps = 0, b"", 0, []
        # The server may be far behind a fast log, and a tail must not wait for all that lies between.
        if tail and pod and stored and _place_after(stored, pod) is not None and await self._has_over(pod, tail):
            self._gaps, stored = gaps_in(stored.record, has_pod=True), None
        while stored:
            if not tail:
                async with aclosing(self._from_store(stored, offset=shown)) as blocks:
                    async for block in blocks:
                        yield block
                shown = stored.size
            place = _place_after(stored, pod)
            if not (pod and place is not None and stored.size and await self._is_rotated(pod, stored)):
                break
            if (writes := writes + 1) > _MOST_WRITES_AWAITED:
                break
            # The server follows the log, so it has what the kubelet has dropped, or will in a moment.
            if not (later := await self._next_write(stored)):
                if (await ask_store(self._cluster, Server.health) or {}).get("ok"):
                    place = Place()
                break
            stored = later
        if stored:
            self._gaps = gaps_in(stored.record, has_pod=bool(pod))
        if stored and stored.size and tail:
            if pod and place is not None:
                async for block in read_pod_log(self._cluster, pod["name"], follow=False, place=place):
                    # One more line than is wanted shows that the store need not be read.
                    rest = last_lines(rest + block, tail + 1)
            async with aclosing(self._tail_of(stored, rest, tail)) as blocks:
                async for block in blocks:
                    yield block
            pod, tail = pod if follow else None, None
        if pod and place is not None:
            live = read_pod_log(self._cluster, pod["name"], follow=follow, tail=tail, place=place)
            async with aclosing(live) as blocks:
                async for block in blocks:
                    yield block
        self._gaps.append(place.gap if place is not None else "")

    async def _has_over(self, pod: Json, lines: int) -> bool:
        """Whether the kubelet has more than this many lines of the pod's log."""
        blocks = read_pod_log(self._cluster, pod["name"], follow=False, tail=lines + 1)
        return sum([block.count(b"\n") async for block in blocks]) > lines

    async def _is_rotated(self, pod: Json, stored: StoredAttempt) -> bool:
        """Whether the pod's log now begins after the end of the stored part."""
        if stored.record.get("pod") != pod["name"]:
            return False
        place = Place(stored.position)
        async with aclosing(read_pod_log(self._cluster, pod["name"], follow=False, place=place)) as blocks:
            await anext(blocks, None)
        return bool(place.gap)

    async def _next_write(self, stored: StoredAttempt) -> StoredAttempt | None:
        """None if the server adds nothing."""
        for _ in range(_LOOKS_FOR_A_WRITE):
            later = self._own(await stored_attempts(self._cluster, self._run, self._ref))
            if later is None or later.record.get("check") != stored.record.get("check"):
                return None
            if later != stored:
                return later
            await asyncio.sleep(_LOOK_SECONDS)
        return None

    async def _tail_of(self, stored: StoredAttempt, rest: bytes, tail: int) -> AsyncGenerator[bytes]:
        """The last lines of the stored part and `rest` together."""
        if rest and _count_lines(rest) > tail:
            tail, rest = 0, last_lines(rest, tail)
        elif rest:
            end = [block async for block in self._from_store(stored, offset=stored.size - 1)]
            # A line that the store has begun and `rest` ends is one line.
            tail -= _count_lines(rest) - (end != [b"\n"])
        if tail:
            async with aclosing(self._from_store(stored, tail=tail)) as blocks:
                async for block in blocks:
                    yield block
        if rest:
            yield rest

    async def _from_store(
        self, stored: StoredAttempt, offset: int = 0, tail: int | None = None
    ) -> AsyncGenerator[bytes]:
        if offset >= stored.size:
            return
        if not (server := await server_of(self._cluster)):
            raise ServerUnavailable("Tidemill's server is gone")
        async with aclosing(server.read_log(stored.attempt, tail, offset, stored.size)) as blocks:
            async for block in blocks:
                yield block


def _place_after(stored: StoredAttempt, pod: Json | None) -> Place | None:
    """Where the pod's log goes on, unless the store has all of it. A Job's second pod goes on in the same log."""
    record = stored.record
    if not pod or pod.get("uid") in record.get("earlierPods", ()):
        return None
    if record.get("pod") != pod["name"]:
        return Place()
    return None if record.get("complete") else Place(stored.position)


async def in_whole_lines(blocks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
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


def last_lines(text: bytes, count: int) -> bytes:
    return text if _count_lines(text) <= count else text[len(text[:-1].rsplit(b"\n", count)[0]) + 1 :]
