"""A transport that counts its calls."""

from collections.abc import Awaitable
from typing import TypeVar

from prometheus_client import Counter

from tidemill.api.base import Json
from tidemill.kube.attach import Channel
from tidemill.kube.errors import ApiError
from tidemill.kube.transport import Query, Transport

T = TypeVar("T")
_VERBS = {"POST": "create", "PUT": "update"}


class Counted:
    def __init__(self, transport: Transport, counter: Counter) -> None:
        self._transport, self._counter = transport, counter

    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        return await self._count(method, path, self._transport.request(method, path, query, body))

    async def read(self, path: str, query: Query = None) -> bytes:
        return await self._count("GET", path, self._transport.read(path, query))

    async def attach(self, path: str) -> Channel:
        return await self._count("GET", path, self._transport.attach(path))

    async def _count(self, method: str, path: str, call: Awaitable[T]) -> T:
        _, namespaced, rest = path.partition("/namespaces/")
        plural, *below = rest.split("/")[1:] if namespaced else path.split("/")[-1:]
        verb = "list" if method == "GET" and not below else _VERBS.get(method, method.lower())
        code = "none"
        try:
            reply = await call
            code = "201" if method == "POST" else "200"
            return reply
        except ApiError as error:
            code = str(error.code)
            raise
        finally:
            self._counter.labels(verb, "/".join([plural, *below[1:]]), code).inc()
