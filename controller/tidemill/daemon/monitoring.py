"""`/metrics`, `/healthz` and `/readyz`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from time import perf_counter
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from tidemill.kube.errors import KubeError

Check = Callable[[], str | None]
"""Says what is wrong, if anything."""
_SHORTEST_TURN, _LONGEST_TURN = 0.002, 0.02
# Long enough for a chain of callbacks to run to its end, where sleep(0) would put a turn before each link.
_PAUSE = 0.001


class Metrics(Protocol):
    def text(self) -> Iterable[str]:
        """A scrape, in pieces that are each quick to make."""


async def in_turns(pieces: Iterable[str]) -> AsyncIterator[bytes]:
    """Join the pieces a few at a time, and let other work go on in between."""
    batch, ends = [], perf_counter() + _SHORTEST_TURN
    for piece in pieces:
        batch.append(piece)
        if perf_counter() > ends:
            yield "".join(batch).encode()
            paused = perf_counter()
            await asyncio.sleep(_PAUSE)
            resumed = perf_counter()
            # A busy loop gives few turns, so they grow, or the scrape would time out when it matters most.
            batch, ends = [], resumed + min(max((resumed - paused) / 4, _SHORTEST_TURN), _LONGEST_TURN)
    yield "".join(batch).encode()


def _probe(check: Check) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        fault = check()
        return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

    return answer


@asynccontextmanager
async def serving(address: tuple[str, int], metrics: Metrics, healthy: Check, ready: Check) -> AsyncIterator[None]:
    async def scrape(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        response.enable_compression()
        with suppress(ConnectionError):  # the scraper gave up
            await response.prepare(request)
            async for chunk in in_turns(metrics.text()):
                await response.write(chunk)
        return response

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", _probe(healthy)), web.get("/readyz", _probe(ready))]
    )
    async with listening(app, address, "metrics", "--metrics-address"):
        yield


@asynccontextmanager
async def listening(
    app: web.Application, address: tuple[str, int], what: str, option: str, *, cancels: bool = False
) -> AsyncIterator[None]:
    """With `cancels`, a handler ends with its connection."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=cancels)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            raise KubeError(f"cannot serve {what}: {error.strerror}; choose another {option}") from None
        yield
    finally:
        await runner.cleanup()
