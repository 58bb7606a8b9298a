"""The routes, and running them on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from tidemill.client.cluster import Cluster
from tidemill.ui.actions import ACTIONS, act
from tidemill.ui.backend import BACKEND, Backend
from tidemill.ui.cache import Cache
from tidemill.ui.files import download_file
from tidemill.ui.guard import Guard
from tidemill.ui.live import serve_feed
from tidemill.ui.log_link import LogLink
from tidemill.ui.logs import download
from tidemill.ui.rights import Rights
from tidemill.ui.views import VIEWS

STATIC = Path(__file__).parent / "static"


@asynccontextmanager
async def serve(
    cluster: Cluster, listener: socket.socket, *, one_namespace: bool, log_link: LogLink | None
) -> AsyncIterator[str]:
    """Gives the address to open."""
    everywhere = await Rights(cluster).sees_everywhere() and not one_namespace
    cache, app = Cache(cluster, everywhere=everywhere), web.Application()
    app[BACKEND] = Backend(cluster, cache, log_link)
    app.router.add_get(f"/live/{{view:log|{'|'.join(VIEWS)}}}", serve_feed)
    app.router.add_post(f"/do/{{action:{'|'.join(ACTIONS)}}}", act)
    app.router.add_get("/download", download)
    app.router.add_get("/file", download_file)
    page_files = [app.router.add_static("/static", STATIC), app.router.add_get("/{page:.*}", _page).resource]
    guard = Guard(listener.getsockname()[1], page_files)
    guard.protect(app)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    watching = asyncio.create_task(cache.keep_current())
    try:
        await web.SockSite(runner, listener).start()
        yield guard.url
    finally:
        watching.cancel()
        await runner.cleanup()


async def _page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")
