"""A simulated container's stdin and stderr, and the connections that are attached to them."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from tidemill.kube.errors import Unreachable

if TYPE_CHECKING:
    from dev.sim.link import Network


class Stdio:
    """All connections write to the one stdin. What goes to stderr while none is attached reaches nobody."""

    def __init__(self, on_input: Callable[[bytes], None]) -> None:
        self.on_input = on_input
        self.attached: list[Attached] = []
        self.closed = False

    def write(self, data: bytes) -> None:
        for channel in list(self.attached):
            channel.pass_output(data)

    def close(self) -> None:
        """The container has ended."""
        self.closed = True
        self.write(b"")


class _Wire:
    """One direction of a connection, which delays but never reorders."""

    def __init__(self, network: "Network") -> None:
        self._network, self._under_way = network, deque[Callable[[], None]]()

    def carry(self, arrive: Callable[[], None]) -> None:
        self._under_way.append(arrive)
        delay = self._network.up_to(self._network.faults.latency)
        self._network.loop.call_later(delay, lambda: self._under_way.popleft()())


class Attached:
    """The operator's end, as a `Channel`. A connection that breaks delivers only a first part of what was sent."""

    def __init__(self, network: "Network", stdio: Stdio, is_cut: Callable[[], bool], crash: Callable[[], None]) -> None:
        self._network, self._stdio, self._is_cut, self._crash = network, stdio, is_cut, crash
        self._to_pod, self._from_pod = _Wire(network), _Wire(network)
        self._received = asyncio.Queue[bytes]()
        stdio.attached.append(self)

    async def send(self, data: bytes) -> None:
        if self not in self._stdio.attached:
            raise Unreachable("the connection was reset")
        dies = self._network.strikes("crash")
        arriving = self._network.random.choice((data, self._first_part(data))) if dies else self._surviving(data)
        self._to_pod.carry(partial(self._give, arriving))
        if dies:
            self._crash()
        if dies or arriving != data:
            self._end()

    async def receive(self) -> bytes:
        return await self._received.get()

    async def aclose(self) -> None:
        self._end()

    def pass_output(self, data: bytes) -> None:
        arriving = data and self._surviving(data)
        if arriving:
            self._from_pod.carry(partial(self._received.put_nowait, arriving))
        if not data or arriving != data:
            self._end()

    def _surviving(self, data: bytes) -> bytes:
        if self._is_cut():
            return b""
        return self._first_part(data) if self._network.strikes("lost_reply") else data

    def _first_part(self, data: bytes) -> bytes:
        return data[: self._network.random.randrange(len(data))]

    def _give(self, data: bytes) -> None:
        if data and not self._stdio.closed:
            self._stdio.on_input(data)

    def _end(self) -> None:
        if self in self._stdio.attached:
            self._stdio.attached.remove(self)
            self._from_pod.carry(partial(self._received.put_nowait, b""))
