"""Sends a view to the page, and again whenever it changes.

Over WebSockets, since a browser allows only six plain connections to a server for all its tabs together.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

import orjson
from aiohttp import WSMsgType, web

from tidemill.api.base import Json
from tidemill.kube.errors import KubeError, NotFound
from tidemill.ui.backend import BACKEND, Backend, Query
from tidemill.ui.logs import tail_log
from tidemill.ui.pace import PACE, Pace
from tidemill.ui.views import VIEWS, View

_LEAST_PAUSE = 0.15
# Some answers change with time alone: rights, and whether the operator is overdue.
_REFRESH_SECONDS = 20
_HEARTBEAT_SECONDS = 3


async def serve_feed(request: web.Request) -> web.WebSocketResponse:
    backend, name, socket = request[BACKEND], request.match_info["view"], web.WebSocketResponse(compress=False)
    await socket.prepare(request)

    async def send() -> None:
        await backend.cache.until(backend.cache.loaded)
        query, pace = request.query, request.app[PACE]
        feed = _log(backend, query) if name == "log" else _changes(backend, VIEWS[name], query, pace)
        async with aclosing(feed) as messages:
            with suppress(ConnectionError):
                async for message in messages:
                    await socket.send_frame(message, WSMsgType.TEXT)

    async def beat() -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                await socket.send_str("")

    async with asyncio.TaskGroup() as group:
        senders = group.create_task(send()), group.create_task(beat())
        await socket.receive()
        for sender in senders:
            sender.cancel()
    return socket


async def _changes(backend: Backend, view: View, query: Query, pace: Pace) -> AsyncGenerator[bytes]:
    sent = b""
    while True:
        is_stale = _watcher(backend, view, query)
        try:
            message = orjson.dumps({"data": await view.show(backend, query)})
        except KubeError as error:
            message = orjson.dumps(_failure(error))
        if message != sent:
            yield (sent := message)
        await asyncio.sleep(_LEAST_PAUSE)
        await backend.cache.until(is_stale, _REFRESH_SECONDS)
        await pace.turn()


def _watcher(backend: Backend, view: View, query: Query) -> Callable[[], bool]:
    def mark() -> object:
        with suppress(KubeError):
            if view.depends_on:
                return view.depends_on(backend, query)
        return backend.cache.changed

    before = mark()
    return lambda: mark() != before


async def _log(backend: Backend, query: Query) -> AsyncGenerator[bytes]:
    try:
        async with aclosing(tail_log(backend, query)) as batches:
            async for batch in batches:
                yield orjson.dumps({"data": batch})
    except KubeError as error:
        yield orjson.dumps(_failure(error))


def _failure(error: KubeError) -> Json:
    return {"error": str(error), "missing": isinstance(error, NotFound)}
