"""The routes, and running them on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from tidemill.client.cluster import Cluster
from tidemill.ui.actions import ACTIONS, act
from tidemill.ui.backend import BACKEND, Backend
from tidemill.ui.cache import Cache
from tidemill.ui.files import download_file
from tidemill.ui.guard import Guard
from tidemill.ui.live import serve_feed
from tidemill.ui.log_link import LogLink
from tidemill.ui.logs import download
from tidemill.ui.pace import PACE, Pace
from tidemill.ui.page_files import PageFiles, add_page_files
from tidemill.ui.rights import Rights, may_myself
from tidemill.ui.views import VIEWS
from tidemill.ui.watches import Watches


def add_routes(app: web.Application) -> PageFiles:
    """A middleware must give each request its `BACKEND`."""
    app[PACE] = Pace()
    app.router.add_get(f"/live/{{view:log|{'|'.join(VIEWS)}}}", serve_feed)
    app.router.add_post(f"/do/{{action:{'|'.join(ACTIONS)}}}", act)
    app.router.add_get("/download", download)
    app.router.add_get("/file", download_file)
    return add_page_files(app)


@asynccontextmanager
async def serve(
    cluster: Cluster, listener: socket.socket, *, one_namespace: bool, log_link: LogLink | None
) -> AsyncIterator[str]:
    """Gives the address to open."""
    rights = Rights(partial(may_myself, cluster))
    only = "" if await rights.sees_everywhere() and not one_namespace else cluster.namespace
    watches = Watches(cluster, [only] if only else [])
    cache = Cache(watches, lambda kind, namespace: True, only)
    backend = Backend(replace(cluster, follower=watches.follow), cache, log_link, rights)

    @web.middleware
    async def give_backend(request: web.Request, handler: Handler) -> web.StreamResponse:
        request[BACKEND] = backend
        return await handler(request)

    app = web.Application(middlewares=[give_backend])
    guard = Guard(listener.getsockname()[1], add_routes(app))
    guard.protect(app)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    watching = asyncio.create_task(watches.keep_current())
    try:
        await web.SockSite(runner, listener).start()
        yield guard.url
    finally:
        watching.cancel()
        await runner.cleanup()
