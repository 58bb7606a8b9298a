"""Working only while the Lease is held. A standby takes over when it can."""

import asyncio
import logging
import os
import socket
import uuid
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import Any

from tidemill.api.base import Json
from tidemill.api.names import digest
from tidemill.kube.attach import Channel
from tidemill.kube.lease import Lease
from tidemill.kube.transport import Query, Transport

log = logging.getLogger(__name__)


class Fenced:
    """A transport that sends no write without the Lease, even from a process that was paused past its term."""

    def __init__(self, transport: Transport, lease: Lease) -> None:
        self._transport, self._lease = transport, lease

    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        with nullcontext() if method == "GET" else self._lease.writing():
            return await self._transport.request(method, path, query, body)

    async def read(self, path: str, query: Query = None) -> bytes:
        return await self._transport.read(path, query)

    async def attach(self, path: str) -> Channel:
        return _FencedChannel(await self._transport.attach(path), self._lease)


class _FencedChannel:
    def __init__(self, channel: Channel, lease: Lease) -> None:
        self._channel, self._lease = channel, lease

    async def send(self, data: bytes) -> None:
        self._lease.require()
        await self._channel.send(data)

    async def receive(self) -> bytes:
        return await self._channel.receive()

    async def aclose(self) -> None:
        await self._channel.aclose()


def default_lease(name: str, namespaces: tuple[str, ...], own_namespace: str) -> tuple[str, str]:
    """Its namespace and name, which are the same for all that watch the same namespaces."""
    return (min(namespaces), f"{name}-{digest(*sorted(namespaces))}") if namespaces else (own_namespace, name)


def identity(address: tuple[str, int]) -> str:
    """Only one process can listen on an address, so one that is restarted in place need not wait for its own Lease."""
    host, port = address
    return f"{socket.gethostname()}_{digest(uuid.getnode(), host, port or os.getpid())}"


async def lead_forever(lease: Lease, work_forever: Callable[[], Coroutine[Any, Any, object]]) -> None:
    async with asyncio.TaskGroup() as tasks:
        try:
            while True:
                await lease.acquire()
                log.info("now the leader")
                work = tasks.create_task(work_forever())
                await lease.keep()
                work.cancel()
                await asyncio.wait([work])
                log.warning("lost the Lease; standing by")
        finally:
            # Before the work is cancelled, so that the writes in flight get their answers.
            await lease.release()
