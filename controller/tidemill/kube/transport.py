"""HTTP calls to the API server."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from io import BytesIO
from itertools import count
from typing import Protocol

import aiohttp
import orjson

from tidemill.api.base import Json
from tidemill.api.limits import MAX_RETRY_AFTER_SECONDS
from tidemill.kube.attach import QUERY, SUBPROTOCOLS, Channel, WebSocketChannel
from tidemill.kube.connection import Connection
from tidemill.kube.decoding import decode
from tidemill.kube.errors import ApiError, Unreachable

Query = Mapping[str, str] | None

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=5)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5)
_PROXIED_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=60)
_ATTACH_TIMEOUT = 30
# A ping keeps proxies from closing a quiet connection, and finds one that has died in silence.
_PING_EVERY = 20
_CLOSE_TIMEOUT = aiohttp.ClientWSTimeout(ws_close=1)


class Transport(Protocol):
    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        """Make one call. A PATCH with a list is a JSON patch, and with an object a merge patch."""

    async def read(self, path: str, query: Query = None) -> bytes:
        """GET something that is not JSON."""

    async def attach(self, path: str) -> Channel:
        """Connect to a pod's main container. The caller closes the channel."""


class StreamingTransport(Transport, Protocol):
    def stream(self, path: str, query: Query = None) -> AsyncGenerator[bytes]:
        """The body of a GET as it arrives: a log or a watch. The first chunk is empty, and comes with the headers."""

    def proxied(
        self, method: str, path: str, query: Query, headers: Mapping[str, str], body: bytes | None = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """A call that the API server passes on to a Service."""


class HttpTransport:
    def __init__(self, connection: Connection, retries: int = 0) -> None:
        """A call that the server asks to have later is sent again up to `retries` times."""
        self._connection, self._server, self._retries = connection, connection.server, retries
        self._session = connection.session([_raise_refused_upgrade])

    async def aclose(self) -> None:
        await self._session.close()

    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        async with self._exchange(method, path, query, body, _CALL_TIMEOUT) as response:
            reply: Json = decode(await response.read())
            return reply

    async def read(self, path: str, query: Query = None) -> bytes:
        async with self._exchange("GET", path, query, None, _CALL_TIMEOUT) as response:
            return await response.read()

    async def attach(self, path: str) -> Channel:
        await self._connection.log_in()
        try:
            async with asyncio.timeout(_ATTACH_TIMEOUT):
                socket = await self._session.ws_connect(
                    self._server + path,
                    params=QUERY,
                    protocols=SUBPROTOCOLS,
                    heartbeat=_PING_EVERY,
                    timeout=_CLOSE_TIMEOUT,
                )
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(400, f"what answers at {self._server} does not pass WebSockets on") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection.unreachable(error) from error
        return WebSocketChannel(socket)

    async def stream(self, path: str, query: Query = None) -> AsyncGenerator[bytes]:
        async with self._exchange("GET", path, query, None, _STREAM_TIMEOUT) as response:
            yield b""
            async for chunk in response.content.iter_any():
                yield chunk

    def proxied(
        self, method: str, path: str, query: Query, headers: Mapping[str, str], body: bytes | None = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._exchange(method, path, query, body, _PROXIED_TIMEOUT, headers)

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        query: Query,
        body: object,
        timeout: aiohttp.ClientTimeout,
        more_headers: Query = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        patch_type = "json-patch+json" if isinstance(body, list) else "merge-patch+json"
        headers = {"Content-Type": f"application/{patch_type if method == 'PATCH' else 'json'}", **(more_headers or {})}
        data = None if body is None or isinstance(body, bytes) else orjson.dumps(body)
        try:
            for attempt in count():
                # A person who is logging in may take longer than a call may.
                await self._connection.log_in()
                async with self._session.request(
                    method,
                    self._server + path,
                    params=query,
                    data=BytesIO(body) if isinstance(body, bytes) else data,
                    headers=headers,
                    timeout=timeout,
                ) as response:
                    if response.status < 400:
                        yield response
                        return
                    refusal = await api_error(response)
                if attempt == self._retries or not _may_repeat(method, response):
                    raise refusal
                await asyncio.sleep(refusal.retry_after)
        except orjson.JSONDecodeError as error:
            raise Unreachable(f"what answers at {self._server} is not a Kubernetes API server") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection.unreachable(error) from error


async def _raise_refused_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp drops the body of a refused handshake, and with it the API server's reason."""
    response = await send(request)
    if "Upgrade" in request.headers and response.status >= 400:
        async with response:
            raise await api_error(response)
    return response


def _may_repeat(method: str, response: aiohttp.ClientResponse) -> bool:
    """A 429 comes before any work is done. A write that got a 5xx may have landed."""
    pause = response.headers.get("Retry-After", "")
    harmless = response.status == 429 or (response.status >= 500 and method == "GET")
    return harmless and pause.isdecimal() and int(pause) <= MAX_RETRY_AFTER_SECONDS


async def api_error(response: aiohttp.ClientResponse) -> ApiError:
    # The API server throttles in plain text, so only the header always says for how long.
    pause = response.headers.get("Retry-After", "")
    message = f"{response.status} {response.reason}"
    # A gateway in front of the API server may answer with anything.
    with suppress(orjson.JSONDecodeError, LookupError, TypeError):
        if response.content_type == "application/json":
            message = str(orjson.loads(await response.read())["message"] or message)
    return ApiError(response.status, message, int(pause) if pause.isdecimal() else 0)
