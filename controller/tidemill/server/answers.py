"""The forms of the server's answers.

A list is answered with one JSON value on each line, and ends with an object that has `end` or `error`. So a reader
can tell a list that was cut short, and neither side holds more than an entry.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from tidemill.api import limits
from tidemill.server.query import BadRequest
from tidemill.server.turns import Busy
from tidemill.store.errors import Refusal, Refused, StoreError

Body = AsyncGenerator[bytes | memoryview]

STATUSES: dict[Refusal, int] = {"invalid": 400, "forbidden": 403, "gone": 410, "large": 413, "busy": 503, "quota": 507}
# The timeout is for each write, so a slow reader gets small ones.
_WRITE_BYTES = 2**20


def with_refusals(handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except BadRequest as cause:
            return error(400, cause)
        except Refused as cause:
            return error(STATUSES[cause.kind], cause)
        except (StoreError, Busy) as cause:
            return error(503, cause)

    return handle


async def stream_lines(request: web.Request, lines: Body) -> web.StreamResponse:
    async def or_error() -> Body:
        try:
            async with aclosing(lines):
                async for each in lines:
                    yield each
        except StoreError as cause:
            yield line({"error": str(cause)})

    return await stream(request, web.StreamResponse(headers={"Content-Type": "application/jsonl"}), or_error())


async def stream(request: web.Request, response: web.StreamResponse, body: Body) -> web.StreamResponse:
    async with aclosing(body):
        # A store that fails at once is still reported by the status.
        data = await anext(body, None)
        with suppress(ConnectionError, TimeoutError, StoreError):
            await response.prepare(request)
            while data is not None:
                for start in range(0, len(data), _WRITE_BYTES):
                    # A client that has stopped reading must not keep its turn.
                    async with asyncio.timeout(limits.MAX_STALLED_SECONDS):
                        await response.write(data[start : start + _WRITE_BYTES])
                data = await anext(body, None)
            return response
    if request.transport:
        request.transport.abort()
    return response


def line(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


def json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def error(status: int, message: object) -> web.Response:
    return json({"message": str(message)}, status)
