"""A connection to a running container's stdin and stderr, over the WebSocket of `pods/attach`."""

from typing import Protocol

import aiohttp
import orjson

from tidemill.api.names import MAIN_CONTAINER
from tidemill.kube.errors import ApiError, Unreachable

# Stdout is left out, so nothing that a task prints comes this way.
QUERY = {"container": MAIN_CONTAINER, "stdin": "true", "stderr": "true"}
SUBPROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
# Each message begins with the number of its stream.
_STDIN, _STDERR, _STATUS = b"\0", b"\2", b"\3"
_MESSAGE_BYTES = 32 * 1024


class Channel(Protocol):
    async def send(self, data: bytes) -> None:
        """Write to stdin. If this raises, any first part of the data may have arrived."""

    async def receive(self) -> bytes:
        """The next bytes of stderr, or none once the connection has ended."""

    async def aclose(self) -> None:
        """Detach. The container's stdin stays open for the next connection."""


class WebSocketChannel:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), _MESSAGE_BYTES):
                await self._socket.send_bytes(_STDIN + data[start : start + _MESSAGE_BYTES])
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"the connection to the pod broke: {error}") from error

    async def receive(self) -> bytes:
        async for message in self._socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                raise Unreachable(f"the connection to the pod broke: {message.data}")
            stream, data = message.data[:1], message.data[1:]
            if stream == _STDERR and data:
                return bytes(data)
            if stream == _STATUS and data:
                _raise_failure(data)
        return b""

    async def aclose(self) -> None:
        await self._socket.close()


def _raise_failure(text: bytes) -> None:
    """What goes wrong between the API server and the container comes after the handshake, as a Status."""
    try:
        status = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Unreachable(f"the connection to the pod broke: {text[:200]!r}") from error
    if status.get("status") != "Success":
        raise ApiError(500, status.get("message", "the pod's node gave no reason"))
