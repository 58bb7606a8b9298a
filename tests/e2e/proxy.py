"""A loopback proxy between one operator and the API server, which a test can break in many ways."""

import asyncio
import json
import secrets
import ssl
import threading
from contextlib import suppress

import aiohttp
import trustme
from aiohttp import web

from dev.operators import LocalOperator
from dev.shell import KUBECONFIG
from tidemill.kube.attach import SUBPROTOCOLS
from tidemill.kube.connection import Connection


def _status(code):
    return {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": f"injected {code}"}


class Proxy:
    """It lends the cluster's admin rights to whoever has the token in its `kubeconfig`."""

    def __init__(self, folder):
        self.kubeconfig, self._token_file = folder / "kubeconfig", folder / "token"
        self.writes, self.refused, self.received = [], [], bytearray()
        self._fault, self._watches, self._muted = None, {}, set()
        self._attached = []
        self.rotate_token()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        # Only a server with TLS is sent the token.
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "ca.crt")
        cluster = {"server": f"https://127.0.0.1:{self._do(self._open(tls))}", "certificate-authority": "ca.crt"}
        config = {
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": cluster}],
            "users": [{"name": "proxy", "user": {"tokenFile": str(self._token_file)}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def close(self):
        self.cut()
        self._do(self._runner.cleanup())
        self._do(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self, last_words=None):
        """Drop every connection until `mend`."""
        self._fault = "cut"
        self.end_watches(last_words)
        self.cut_attached()

    def cut_attached(self):
        """Drop the connections to workers."""
        self._do(self._cut_attached())

    def throttle(self):
        self._fault = "throttle"
        self.end_watches()

    def mend(self):
        self._fault = None

    def rotate_token(self):
        self._token = secrets.token_hex()
        self._token_file.write_text(self._token)

    def watching(self):
        return {request.path.rpartition("/")[2] for request, _ in list(self._watches.values())}

    def mute_watches(self):
        """Those that are open stay open, and carry nothing more."""
        self._muted = set(self._watches)

    def end_watches(self, code=None):
        """With a code, the last event of each is that error."""
        self._do(self._end_watches(code))

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    async def _open(self, tls):
        self._upstream = Connection.load(paths=str(KUBECONFIG))
        self._session = self._upstream.session()
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return self._runner.addresses[0][1]

    async def _end_watches(self, code):
        for request, response in list(self._watches.values()):
            if code:
                with suppress(ConnectionError):
                    await response.write(json.dumps({"type": "ERROR", "object": _status(code)}).encode() + b"\n")
            if request.transport:
                request.transport.close()

    async def _handle(self, request):
        if request.method != "GET" and "/leases" not in request.path:
            self.writes.append(f"{request.method} {request.path}")
        if refusal := self._refusal(request):
            self.refused.append(refusal)
            if refusal == "cut":
                request.transport.abort()
            if refusal == "throttle":
                return web.Response(status=429, text="Too many requests", headers={"Retry-After": "1"})
            return web.json_response(_status(401), status=401)
        if request.path.endswith("/attach"):
            return await self._relay_attach(request)
        async with self._session.request(
            request.method,
            self._upstream.server + request.raw_path,
            data=await request.read() or None,
            headers={"Content-Type": request.headers.get("Content-Type", "application/json")},
            timeout=aiohttp.ClientTimeout(),
        ) as answer:
            if "watch" in request.query and answer.ok:
                return await self._relay(request, answer)
            body = await answer.read()
            self.received += body
            return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    def _refusal(self, request):
        return self._fault or (request.headers.get("Authorization") != f"Bearer {self._token}" and "token")

    async def _relay_attach(self, request):
        async def copy(source, target):
            with suppress(ConnectionError):
                async for message in source:
                    if message.type is aiohttp.WSMsgType.BINARY:
                        await target.send_bytes(message.data)
            await target.close()

        try:
            upstream = await self._session.ws_connect(self._upstream.server + request.raw_path, protocols=SUBPROTOCOLS)
        except aiohttp.WSServerHandshakeError as error:
            return web.json_response(_status(error.status), status=error.status)
        async with upstream:
            await (socket := web.WebSocketResponse(protocols=SUBPROTOCOLS)).prepare(request)
            self._attached.append(request.transport)
            await asyncio.gather(copy(socket, upstream), copy(upstream, socket))
        return socket

    async def _cut_attached(self):
        while self._attached:
            self._attached.pop().abort()

    async def _relay(self, request, answer):
        response, key, rest = web.StreamResponse(headers={"Content-Type": "application/json"}), object(), b""
        await response.prepare(request)
        self._watches[key] = request, response
        try:
            with suppress(ConnectionError, aiohttp.ClientError):
                async for chunk in answer.content.iter_any():
                    # Whole events only, so that an injected one never lands inside another.
                    lines, newline, rest = (rest + chunk).rpartition(b"\n")
                    if newline and key not in self._muted:
                        self.received += lines
                        await response.write(lines + newline)
        finally:
            del self._watches[key]
        return response


class Replica(LocalOperator):
    """An operator behind a proxy of its own."""

    def __init__(self, namespaces, folder):
        self.proxy = Proxy(folder)
        super().__init__(
            [f"--namespace={name}" for name in namespaces], folder / "log", kubeconfig=self.proxy.kubeconfig
        )

    def remove(self):
        super().remove()
        self.proxy.close()
