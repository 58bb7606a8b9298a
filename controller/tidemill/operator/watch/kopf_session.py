"""The aiohttp session that kopf is logged in with.

kopf reads JSON with Python's parser, which fails on the deep values that the API server accepts, so this session's
responses are decoded first. kopf also retries without a pause, and exits on refusals, so the session does the waiting.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

import aiohttp

from tidemill.api.base import Json
from tidemill.kube.backoff import Backoff
from tidemill.kube.connection import Connection
from tidemill.kube.decoding import Lines, decode, reencode
from tidemill.kube.errors import KubeError, Unreachable
from tidemill.kube.proxies import why_unreachable
from tidemill.kube.transport import api_error


class _Response(aiohttp.ClientResponse):
    _decoded: Any = None

    async def json(self, **_: Any) -> Any:
        if self._decoded is None:
            self._decoded = decode(await self.read())
        return self._decoded


class _WatchContent:
    """Stands for a watch's `ClientResponse.content`, and gives each event as `decode` reads it."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        lines = Lines()
        async for chunk in self._content.iter_chunked(size):
            for line in lines.add(chunk):
                yield reencode(line) + b"\n"


def open_session(
    connection: Connection,
    report: Callable[[str, KubeError | None], None],
    on_page: Callable[[str, Json, bool], None],
) -> aiohttp.ClientSession:
    """`report` is given each request's path and its failure or None.

    `on_page` is given the path of a list, a page before kopf sees it, and whether that page is the first.
    """
    backoffs = defaultdict[tuple[str, bool], Backoff](Backoff)

    async def middleware(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        path, query = request.url.path.removeprefix(connection.path_prefix), request.url.query
        backoff = backoffs[path, "watch" in query]
        if "continue" not in query:
            await backoff.before_attempt()
        try:
            response = await _answer(request, send)
        except KubeError as error:
            backoff.failed(error)
            report(path, error)
            # After a lost connection kopf resumes where it was.
            raise aiohttp.ClientConnectionError(str(error)) from error
        report(path, None)
        if response.ok and "watch" in query:
            response.content = cast(aiohttp.StreamReader, _WatchContent(response.content))
        elif response.ok and "limit" in query:
            on_page(path, await response.json(), "continue" not in query)
        return response

    return connection.session([middleware], _Response)


async def _answer(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Raises `KubeError`, but leaves an expired version to kopf."""
    try:
        response = await send(request)
        if response.ok or response.status == 410:
            return response
        async with response:
            raise await api_error(response)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(why_unreachable(error)) from error
