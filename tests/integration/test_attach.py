"""The attach connection, against a WebSocket server on loopback that speaks as the API server does."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime

import pytest
from aiohttp import web

from tidemill.daemon.leadership import Fenced
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.lease import Lease
from tidemill.kube.transport import HttpTransport
from tidemill.operator.workers.link import Link


@asynccontextmanager
async def serving(handle):
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        connection = Connection.anonymous(f"http://127.0.0.1:{runner.addresses[0][1]}")
        async with asyncio.timeout(120), aclosing(HttpTransport(connection)) as transport:
            yield transport
    finally:
        await runner.cleanup()


async def echo(request):
    """Stdin comes back on stdout and stderr, until `fail` makes the pod's node give up."""
    assert (request.path, "stdout" in request.query) == ("/api/v1/namespaces/team/pods/w/attach", False)
    socket = web.WebSocketResponse(protocols=["v5.channel.k8s.io"])
    await socket.prepare(request)
    await socket.send_bytes(b"\2")
    async for message in socket:
        if message.data == b"\0fail":
            await socket.send_bytes(b"\3" + json.dumps({"status": "Failure", "message": "not running"}).encode())
        for stream in (b"\1", b"\2"):
            await socket.send_bytes(stream + message.data.removeprefix(b"\0"))
    return socket


def test_only_stderr_comes_back_and_a_failure_keeps_its_cause():
    async def play():
        async with serving(echo) as transport, aclosing(await Client(transport).attach("team", "w")) as channel:
            sent, received = bytes(range(256)) * 400, b""
            await channel.send(sent)
            while len(received) < len(sent):
                received += await channel.receive()
            assert received == sent
            await channel.send(b"fail")
            with pytest.raises(ApiError, match="not running"):
                await channel.receive()

    asyncio.run(play())


def test_a_replica_without_the_lease_sends_nothing():
    async def play():
        async with serving(echo) as transport:
            fenced = Client(Fenced(transport, Lease(Client(transport), "team", "tidemill", "standby")))
            async with aclosing(await fenced.attach("team", "w")) as channel:
                with pytest.raises(KubeError, match="no longer the leader"):
                    await channel.send(b"grant")

    asyncio.run(play())


@pytest.mark.parametrize(
    ("status", "message", "code", "cause"),
    [
        (403, 'cannot get resource "pods/attach"', 403, "cannot get"),
        (422, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", 403, "denied request"),
        (400, 'admission webhook "w" denied the request: no', 403, "webhook"),
        (400, "pod w does not have a host assigned", 400, "host"),
        (200, "a gateway that drops the upgrade", 400, "does not pass WebSockets on"),
    ],
)
def test_a_refusal_reaches_the_engine_with_its_cause(status, message, code, cause):
    refusals = []

    class Conversation:
        refused = refusals.append

    async def refuse(request):
        return web.json_response({"message": message}, status=status)

    async def play():
        async with serving(refuse) as transport:
            link = Link(Client(transport), lambda: datetime.now(UTC), "team", "w", Conversation())
            await link.hold(lambda: len(refusals) < 2)

    asyncio.run(play())
    first, second = refusals
    assert first == second and first.code == code and cause in first.message
