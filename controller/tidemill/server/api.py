"""The server's HTTP API, which `client/server.py` calls through the API server's proxy.

A list is answered with one JSON value on each line, and ends with an object that has `end` or `error`. So a reader
can tell a list that was cut short, and neither side holds more than an entry.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

import orjson
from aiohttp import web

from tidemill.api import limits
from tidemill.api.base import Json
from tidemill.api.store_key import KEY_HEADER, KEY_REFUSED, LOG_START_HEADER, Access
from tidemill.kube.errors import KubeError
from tidemill.server import query
from tidemill.server.keys import Keys
from tidemill.server.turns import Busy, Turns
from tidemill.store.errors import StoreError
from tidemill.store.records import Attempt, RunFilter
from tidemill.store.search import search
from tidemill.store.store import NamespaceStore, Store

Restore = Callable[[str, NamespaceStore, str, str | None], Awaitable[Json]]
"""Brings a run back, given its namespace, that namespace's store, its name and its first UID."""
_Handler = Callable[[web.Request, NamespaceStore], Awaitable[web.StreamResponse]]

_SIGN_OF_LIFE_SECONDS = 1


def application(store: Store, keys: Keys, health: Callable[[], Json], restore: Restore) -> web.Application:
    turns = Turns()

    async def get_health(request: web.Request, stored: NamespaceStore) -> web.Response:
        return _json(health())

    async def restore_run(request: web.Request, stored: NamespaceStore) -> web.Response:
        asked = query.read(request, query.OneObject)
        return _json(await restore(request.match_info["namespace"], stored, asked.name, asked.uid))

    def guarded(access: Access, handler: _Handler) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            namespace = request.match_info["namespace"]
            if not (uid := keys.admit(namespace, access, request.headers.get(KEY_HEADER, ""))):
                return _error(403, KEY_REFUSED)
            try:
                async with turns.take(namespace):
                    return await handler(request, store.namespace(namespace, uid))
            except query.BadRequest as error:
                return _error(400, error)
            except KubeError as error:
                return _error(409, error)
            except (StoreError, Busy) as error:
                return _error(503, error)

        return handle

    routes: list[tuple[str, str, Access, _Handler]] = [
        ("GET", "health", "runs", get_health),
        ("GET", "runs", "runs", _list_runs),
        ("GET", "runs/{name}", "runs", _get_run),
        ("GET", "revisions/{name}", "runs", _get_revision),
        ("GET", "attempts", "logs", _list_attempts),
        ("GET", "log", "logs", _read_log),
        ("GET", "search", "logs", _search),
        ("POST", "runs/{name}/restore", "rerun", restore_run),
    ]
    app = web.Application()
    for method, path, access, handler in routes:
        app.router.add_route(method, f"/v1/namespaces/{{namespace}}/{path}", guarded(access, handler))
    return app


async def _get_run(request: web.Request, stored: NamespaceStore) -> web.Response:
    """What is not stored is `null`, since a 404 may be the API server's own."""
    asked = query.read(request, query.OneObject)
    return _json(await stored.get_run(asked.name, asked.uid))


async def _get_revision(request: web.Request, stored: NamespaceStore) -> web.Response:
    return _json(await stored.get_revision(query.read(request, query.OneObject).name))


async def _list_runs(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.History)
    wanted = RunFilter(asked.workflow, asked.start, asked.end, tuple(asked.phases), asked.oldest_first)

    async def lines() -> AsyncGenerator[bytes]:
        count, last = 0, None
        async with aclosing(stored.run_texts(wanted, asked.before)) as runs:
            async for cursor, text in runs:
                if count == asked.limit:
                    yield _line({"end": last})
                    return
                count, last = count + 1, cursor
                yield b"[%b]\n" % text
        yield _line({"end": None})

    return await _stream_lines(request, lines())


async def _list_attempts(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Attempts)

    async def lines() -> AsyncGenerator[bytes]:
        async with aclosing(stored.attempts(asked.run, asked.task, asked.index)) as attempts:
            async for attempt, *rest in attempts:
                yield _line([list(attempt), *rest])
        yield _line({"end": None})

    return await _stream_lines(request, lines())


async def _search(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Search)

    async def lines() -> AsyncGenerator[bytes]:
        bytes_left, matches_left, written = limits.MAX_SEARCH_BYTES, limits.MAX_SEARCH_MATCHES, time.monotonic()
        async with aclosing(search(stored, asked.text, asked.runs, asked.task, asked.ignore_case)) as steps:
            async for size, matches in steps:
                # Only a write shows that the client has gone, and shows the client that the search goes on.
                if matches or time.monotonic() > written + _SIGN_OF_LIFE_SECONDS:
                    yield b"".join(_line([list(at), *rest]) for at, *rest in matches[:matches_left]) or b"\n"
                    written = time.monotonic()
                bytes_left, matches_left = bytes_left - size, matches_left - len(matches)
                if bytes_left < 0 or matches_left < 0:
                    lines, logs = f"{limits.MAX_SEARCH_MATCHES:,} lines", f"{limits.MAX_SEARCH_BYTES >> 30} GiB of logs"
                    cure = "name a task, fewer dates or a longer text"
                    yield _line({"end": f"the search stopped after {lines if matches_left < 0 else logs}; {cure}"})
                    return
        yield _line({"end": None})

    return await _stream_lines(request, lines())


async def _read_log(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Log)
    head = await stored.head(Attempt(asked.run, asked.task, asked.index, asked.attempt))
    if head is None:
        return web.Response(headers={LOG_START_HEADER: "0"})
    span = await stored.span(head, asked.tail, asked.offset, asked.until)
    response = web.StreamResponse(headers={LOG_START_HEADER: str(span.start)})
    response.content_length = len(span)
    return await _stream(request, response, stored.read_span(head, span))


async def _stream_lines(request: web.Request, lines: AsyncGenerator[bytes]) -> web.StreamResponse:
    async def or_error() -> AsyncGenerator[bytes]:
        try:
            async with aclosing(lines):
                async for line in lines:
                    yield line
        except StoreError as error:
            yield _line({"error": str(error)})

    return await _stream(request, web.StreamResponse(headers={"Content-Type": "application/jsonl"}), or_error())


async def _stream(
    request: web.Request, response: web.StreamResponse, body: AsyncGenerator[bytes]
) -> web.StreamResponse:
    async with aclosing(body):
        # A store that fails at once is still reported by the status.
        data = await anext(body, None)
        with suppress(ConnectionError, TimeoutError, StoreError):
            await response.prepare(request)
            while data is not None:
                # A client that has stopped reading must not keep its turn.
                async with asyncio.timeout(limits.MAX_STALLED_SECONDS):
                    await response.write(data)
                data = await anext(body, None)
            return response
    if request.transport:
        request.transport.abort()
    return response


def _line(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def _error(status: int, message: object) -> web.Response:
    return _json({"message": str(message)}, status)
