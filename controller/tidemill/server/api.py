"""The server's HTTP API, which `client/server.py` calls through the API server's proxy."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from aiohttp import web

from tidemill.api import limits
from tidemill.api.base import Json
from tidemill.api.store_key import KEY_HEADER, KEY_REFUSED, LOG_START_HEADER, Access
from tidemill.kube.errors import KubeError
from tidemill.server import answers, archive_api, query
from tidemill.server.days_api import DaysApi
from tidemill.server.keys import Keys
from tidemill.server.turns import Turns
from tidemill.store.records import Attempt, RunFilter
from tidemill.store.search import search
from tidemill.store.store import NamespaceStore, Store

Restore = Callable[[str, NamespaceStore, str, str | None], Awaitable[Json]]
"""Brings a run back, given its namespace, that namespace's store, its name and its first UID."""
_Handler = Callable[[web.Request, NamespaceStore], Awaitable[web.StreamResponse]]

_SIGN_OF_LIFE_SECONDS = 1
_PINNED = "{kind:code|environments}/{name}"


def application(
    store: Store, keys: Keys, health: Callable[[], Json], restore: Restore, archives: archive_api.ArchiveApi
) -> web.Application:
    turns = Turns()

    async def get_health(request: web.Request, stored: NamespaceStore) -> web.Response:
        return answers.json(health())

    async def restore_run(request: web.Request, stored: NamespaceStore) -> web.Response:
        asked = query.read(request, query.OneObject)
        return answers.json(await restore(request.match_info["namespace"], stored, asked.name, asked.uid))

    def guarded(access: Access, handler: _Handler) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            namespace = request.match_info["namespace"]
            if not (uid := keys.admit(namespace, access, request.headers.get(KEY_HEADER, ""))):
                return answers.error(403, KEY_REFUSED)
            try:
                async with turns.take(namespace):
                    return await handler(request, store.namespace(namespace, uid))
            except KubeError as error:
                return answers.error(409, error)

        return answers.with_refusals(handle)

    routes: list[tuple[str, str, Access, _Handler]] = [
        ("GET", "health", "runs", get_health),
        ("GET", "runs", "runs", _list_runs),
        ("GET", "runs/{name}", "runs", _get_run),
        ("POST", "days", "runs", DaysApi().count),
        ("GET", "revisions/{name}", "runs", _get_revision),
        ("GET", "attempts", "logs", _list_attempts),
        ("GET", "log", "logs", _read_log),
        ("GET", "search", "logs", _search),
        ("POST", "runs/{name}/restore", "rerun", restore_run),
        ("GET", "usage", "runs", archives.usage),
        ("GET", f"{_PINNED}/listing", "logs", archive_api.list_archive),
        ("GET", _PINNED, "logs", archive_api.read_archive),
        ("GET", "files/listing", "logs", archive_api.list_files),
        ("GET", "files", "logs", archive_api.read_files),
        # The right to use the API server's proxy covers only GET and POST.
        ("POST", f"{_PINNED}/use", "deploy", archive_api.use),
        ("POST", "{kind:code}/{name}", "deploy", archives.put_code),
        ("POST", "{kind:environments}/{name}", "deploy", archives.keep_environment),
    ]
    app = web.Application()
    for method, path, access, handler in routes:
        app.router.add_route(method, f"/v1/namespaces/{{namespace}}/{path}", guarded(access, handler))
    return app


async def _get_run(request: web.Request, stored: NamespaceStore) -> web.Response:
    """What is not stored is `null`, since a 404 may be the API server's own."""
    asked = query.read(request, query.OneObject)
    return answers.json(await stored.get_run(asked.name, asked.uid))


async def _get_revision(request: web.Request, stored: NamespaceStore) -> web.Response:
    return answers.json(await stored.get_revision(query.read(request, query.OneObject).name))


async def _list_runs(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.History)
    wanted = RunFilter(asked.workflow, asked.start, asked.end, tuple(asked.phases), asked.oldest_first)

    async def lines() -> AsyncGenerator[bytes]:
        count, last = 0, None
        async with aclosing(stored.run_texts(wanted, asked.before)) as runs:
            async for cursor, text in runs:
                if count == asked.limit:
                    yield answers.line({"end": last})
                    return
                count, last = count + 1, cursor
                yield b"[%b]\n" % text
        yield answers.line({"end": None})

    return await answers.stream_lines(request, lines())


async def _list_attempts(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Attempts)

    async def lines() -> AsyncGenerator[bytes]:
        async with aclosing(stored.attempts(asked.run, asked.task, asked.index)) as attempts:
            async for attempt, *rest in attempts:
                yield answers.line([list(attempt), *rest])
        yield answers.line({"end": None})

    return await answers.stream_lines(request, lines())


async def _search(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Search)

    async def lines() -> AsyncGenerator[bytes]:
        bytes_left, matches_left, written = limits.MAX_SEARCH_BYTES, limits.MAX_SEARCH_MATCHES, time.monotonic()
        async with aclosing(search(stored, asked.text, asked.runs, asked.task, asked.ignore_case)) as steps:
            async for size, matches in steps:
                # Only a write shows that the client has gone, and shows the client that the search goes on.
                if matches or time.monotonic() > written + _SIGN_OF_LIFE_SECONDS:
                    yield b"".join(answers.line([list(at), *rest]) for at, *rest in matches[:matches_left]) or b"\n"
                    written = time.monotonic()
                bytes_left, matches_left = bytes_left - size, matches_left - len(matches)
                if bytes_left < 0 or matches_left < 0:
                    lines, logs = f"{limits.MAX_SEARCH_MATCHES:,} lines", f"{limits.MAX_SEARCH_BYTES >> 30} GiB of logs"
                    cure = "name a task, fewer dates or a longer text"
                    yield answers.line(
                        {"end": f"the search stopped after {lines if matches_left < 0 else logs}; {cure}"}
                    )
                    return
        yield answers.line({"end": None})

    return await answers.stream_lines(request, lines())


async def _read_log(request: web.Request, stored: NamespaceStore) -> web.StreamResponse:
    asked = query.read(request, query.Log)
    head = await stored.head(Attempt(asked.run, asked.task, asked.index, asked.attempt))
    if head is None:
        return web.Response(headers={LOG_START_HEADER: "0"})
    span = await stored.span(head, asked.tail, asked.offset, asked.until)
    response = web.StreamResponse(headers={LOG_START_HEADER: str(span.start)})
    response.content_length = len(span)
    return await answers.stream(request, response, stored.read_span(head, span))
