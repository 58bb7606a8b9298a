"""The in-memory API behind HTTP on loopback, with the discovery and the watches that a real client needs."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import orjson
from aiohttp import web

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.limits import MAX_OBJECT_BYTES
from tidemill.kube.errors import ApiError
from tidemill.local.selector import Selector
from tidemill.local.server import KINDS, Call, Server
from tidemill.local.store import Store

_CHANGES_KEPT = 20_000
_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


class Front:
    def __init__(self, store: Store) -> None:
        self.calls = self.writes = self.bytes_written = 0
        """None of them counts the Lease, which is renewed by the clock, or the renewal of a watch."""
        self._server, self._discovery = Server(store, lambda pod: b""), _discovery()
        self._changes: dict[Kind, deque[tuple[int, str, Json]]] = defaultdict(deque)
        self._forgotten: Counter[Kind] = Counter()
        self._news: dict[Kind, asyncio.Event] = defaultdict(asyncio.Event)
        for kind in KINDS.values():
            store.subscribe(kind, partial(self._changed, kind))

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Gives its URL."""
        app = web.Application(client_max_size=2 * MAX_OBJECT_BYTES)
        app.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        if request.path in self._discovery:
            return web.json_response(self._discovery[request.path])
        sent = await request.read()
        call = Call.of(request.method, request.path, request.query, orjson.loads(sent) if sent else None)
        if "watch" in call.query:
            response = web.StreamResponse()
            await response.prepare(request)
            with suppress(ConnectionError, TimeoutError):
                async with asyncio.timeout(float(call.query.get("timeoutSeconds", 3600))):
                    async for lines in self._watch(call):
                        await response.write(lines)
            return response
        if call.kind is not kinds.LEASE:
            self.calls += 1
            self.writes += call.writes
            self.bytes_written += len(sent)
        try:
            return web.Response(body=self._server.answer(call), content_type="application/json")
        except ApiError as error:
            return web.json_response({"message": str(error)}, status=error.code)

    def _changed(self, kind: Kind, old: Json | None, new: Json, deleted: bool) -> None:
        changes, verb = self._changes[kind], "DELETED" if deleted else "MODIFIED" if old else "ADDED"
        changes.append((int(new["metadata"]["resourceVersion"]), verb, new))
        if len(changes) > _CHANGES_KEPT:
            self._forgotten[kind] = changes.popleft()[0]
        if news := self._news.pop(kind, None):
            news.set()

    async def _watch(self, call: Call) -> AsyncIterator[bytes]:
        selector = Selector(call.query.get("labelSelector", ""), call.query.get("fieldSelector", ""))
        changes, sent = self._changes[call.kind], int(call.query["resourceVersion"])
        while sent >= self._forgotten[call.kind]:
            lines = []
            for version, verb, body in reversed(changes):
                if version <= sent:
                    break
                if selector.matches(body):
                    lines.append(_line(verb, body))
            news, sent = self._news[call.kind], max(sent, changes[-1][0] if changes else 0)
            if lines:
                yield b"".join(reversed(lines))
            await news.wait()
        yield _line("ERROR", {"code": 410, "message": "too old resource version"})


def _line(verb: str, body: Json) -> bytes:
    return orjson.dumps({"type": verb, "object": body}, option=orjson.OPT_APPEND_NEWLINE)


def _discovery() -> dict[str, Json]:
    pages: dict[str, Json] = {"/api": {"versions": ["v1"]}, "/apis": {"groups": []}}
    # kopf waits for namespaces to be served, though it never asks for them.
    for kind in (*KINDS.values(), Kind("Namespace", "v1", "namespaces")):
        path = kind.path(None).rpartition("/")[0]
        group, _, version = kind.api_version.rpartition("/")
        if group and path not in pages:
            served = {"groupVersion": kind.api_version, "version": version}
            pages["/apis"]["groups"].append({"name": group, "versions": [served], "preferredVersion": served})
        names = {"name": kind.plural, "singularName": kind.name.lower(), "kind": kind.name}
        pages.setdefault(path, {"resources": []})["resources"].append(names | {"namespaced": True, "verbs": _VERBS})
    return pages
