"""One operator's connection to the API server: the transport, with its delays and faults."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import orjson

from dev.sim.attach import Attached, Stdio
from dev.sim.faults import Faults
from dev.sim.loop import VirtualLoop
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.kube.transport import Query
from tidemill.local.server import Call, Server
from tidemill.local.store import Store

_LATEST_ARRIVAL, _CALL_TIMEOUT = 5, 60


@dataclass
class Network:
    """What all operators share."""

    loop: VirtualLoop
    store: Store
    server: Server
    random: Random
    faults: Faults
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By verb and resource, as are the bytes."""
    bytes_sent: Counter[tuple[str, str]] = field(default_factory=Counter)
    bytes_received: Counter[tuple[str, str]] = field(default_factory=Counter)
    writes: int = 0
    injected: Counter[str] = field(default_factory=Counter)
    on_pod_removal_seen: Callable[[Json], None] = lambda pod: None
    stdio: dict[str, Stdio] = field(default_factory=dict)
    """By the pod's UID, for the containers that can be attached to."""

    def strikes(self, fault: str) -> bool:
        chance: float = getattr(self.faults, fault)
        struck = bool(chance) and self.random.random() < chance
        if struck:
            self.injected[fault] += 1
        return struck

    def up_to(self, seconds: float) -> float:
        return self.random.uniform(seconds / 4, seconds)


def _answer_once(reply: asyncio.Future[bytes | KubeError], answer: bytes | KubeError) -> None:
    if not reply.done():
        reply.set_result(answer)


class Link:
    def __init__(self, network: Network, crash: Callable[[], None], start_rival: Callable[[], None]) -> None:
        self._network, self._crash, self._start_rival = network, crash, start_rival
        self.open = True
        self.cut_until = 0.0
        """Until then, calls vanish on their way."""

    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        reply: Json = orjson.loads(await self._exchange(method, path, query, body))
        return reply

    async def read(self, path: str, query: Query = None) -> bytes:
        return await self._exchange("GET", path, query, None)

    async def attach(self, path: str) -> Attached:
        pod = await self.request("GET", path)
        stdio = self._network.stdio.get(pod["metadata"]["uid"])
        if stdio is None or stdio.closed:
            raise ApiError(500, "container main is not running")
        return Attached(self._network, stdio, self._is_cut, self._crash)

    def _is_cut(self) -> bool:
        return not self.open or self._network.loop.time() < self.cut_until

    async def _exchange(self, method: str, path: str, query: Query, body: object) -> bytes:
        if not self.open:
            raise asyncio.CancelledError
        network, sent = self._network, orjson.dumps(body)
        call = Call.of(method, path, query, orjson.loads(sent))
        counted = call.verb, call.resource
        network.calls[counted] += 1
        network.bytes_sent[counted] += 0 if body is None else len(sent)
        reply: asyncio.Future[bytes | KubeError] = network.loop.create_future()
        # A timer, since a call that is on its way arrives even if its sender dies.
        if network.loop.time() >= self.cut_until:
            network.loop.call_later(network.up_to(network.faults.latency), self._arrive, call, reply)
        else:
            network.loop.call_later(_CALL_TIMEOUT, _answer_once, reply, Unreachable("timed out"))
        answer = await reply
        if isinstance(answer, KubeError):
            raise answer
        network.bytes_received[counted] += len(answer)
        return answer

    def _arrive(self, call: Call, reply: asyncio.Future[bytes | KubeError]) -> None:
        network, answer = self._network, self._answer_with_faults(call)
        network.loop.call_later(network.up_to(network.faults.latency), _answer_once, reply, answer)

    def _answer_with_faults(self, call: Call) -> bytes | KubeError:
        network, planned = self._network, self._network.faults.crash_at
        counts = call.writes and call.kind not in (kinds.EVENT, kinds.LEASE)
        network.writes += counts
        if counts and planned and planned.write == network.writes:
            return self._die(call, planned.takes_effect)
        # A standby asks for the Lease twice a second, and would never live to get it.
        if self.open and call.kind is not kinds.LEASE and network.strikes("crash"):
            return self._die(call, network.random.random() < 0.5)
        if self.open and network.strikes("second_leader"):
            self._start_rival()
        if network.strikes("throttle"):
            return ApiError(429, "too many requests", retry_after=1)
        if network.strikes("server_error"):
            if network.random.random() < 0.5:
                self._answer(call)
            return ApiError(500, "etcdserver: leader changed")
        if network.strikes("lost_reply"):
            fate = network.random.choice(("done", "done", "late", "dropped"))
            if fate == "done":
                self._answer(call)
            elif fate == "late":
                network.loop.call_later(network.up_to(_LATEST_ARRIVAL), self._answer, call)
            return Unreachable("the connection was reset")
        if call.verb == "create" and network.strikes("conflict"):
            return ApiError(409, 'Operation cannot be fulfilled on resourcequotas "all": the object has been modified')
        if call.verb == "patch" and network.strikes("conflict"):
            self._touch(call)
        return self._answer(call)

    def _die(self, call: Call, takes_effect: bool) -> KubeError:
        if takes_effect:
            self._answer(call)
        self._crash()
        return Unreachable("the operator died")

    def _answer(self, call: Call) -> bytes | KubeError:
        try:
            return self._network.server.answer(call)
        except ApiError as error:
            return error

    def _touch(self, call: Call) -> None:
        patch = {"metadata": {"annotations": {"example.com/touched": str(self._network.store.version)}}}
        with suppress(ApiError):
            self._network.server.answer(call._replace(subresource="", body=patch))
