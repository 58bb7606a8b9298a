"""The one way from a person's pages to the API server. Each call is first put to the authorizer in their name."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

import aiohttp

from tidemill.api.base import Json
from tidemill.kube.attach import Channel
from tidemill.kube.errors import ApiError
from tidemill.kube.transport import Query, StreamingTransport
from tidemill.ui.shared.access import Access, Question

# No dot segment, escape or query, by which the API server could read another path than this pattern does.
_WORD = r"[a-zA-Z0-9][-a-zA-Z0-9.:]*"
_GROUP = rf"/(?:api|apis/(?P<group>{_WORD}))/v[a-z0-9]+"
_RESOURCE = re.compile(
    rf"{_GROUP}(?:/namespaces/(?P<namespace>{_WORD}))?/(?P<resource>{_WORD})"
    rf"(?:/(?P<name>{_WORD})(?:/(?P<subresource>log|proxy)(?:/{_WORD})*)?)?"
)
_DISCOVERY = re.compile(f"/version|{_GROUP}")
_VERBS = {("GET", False): "list", ("GET", True): "get", ("POST", False): "create", ("PATCH", True): "patch"}


def question_of(method: str, path: str, query: Query) -> Question | None:
    """What the API server would ask its authorizer. None for a call that no page may make, such as a watch."""
    if not (found := _RESOURCE.fullmatch(path)) or "watch" in (query or ()):
        return None
    parts = found.groupdict("")
    # It would be answered for the UI's own account.
    if parts["resource"].startswith("selfsubject") or parts["resource"] == "watch":
        return None
    verb = _VERBS.get((method, bool(parts["name"])))
    if (method, parts["subresource"]) == ("POST", "proxy"):
        verb = "create"
    return Question(verb, **parts) if verb else None


class CheckedTransport:
    def __init__(self, transport: StreamingTransport, access: Access) -> None:
        self._transport, self._access = transport, access

    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        await self._check(method, path, query)
        return await self._transport.request(method, path, query, body)

    async def read(self, path: str, query: Query = None) -> bytes:
        await self._check("GET", path, query)
        return await self._transport.read(path, query)

    async def stream(self, path: str, query: Query = None) -> AsyncGenerator[bytes]:
        await self._check("GET", path, query)
        async with aclosing(self._transport.stream(path, query)) as chunks:
            async for chunk in chunks:
                yield chunk

    @asynccontextmanager
    async def proxied(
        self, method: str, path: str, query: Query, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        await self._check(method, path, query)
        async with self._transport.proxied(method, path, query, headers, body) as response:
            yield response

    async def attach(self, path: str) -> Channel:
        raise ApiError(403, "the shared UI attaches to no pod")

    async def _check(self, method: str, path: str, query: Query) -> None:
        if method == "GET" and _DISCOVERY.fullmatch(path):
            return
        if (question := question_of(method, path, query)) is None:
            raise ApiError(403, f"the shared UI makes no such call as {method} {path[:200]}")
        if not await self._access.allows(question):
            raise ApiError(403, f"no permission: you may not {question}; ask for a role that allows it")
