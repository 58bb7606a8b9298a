"""Starting and stopping the shared UI."""

import asyncio
import logging
from collections.abc import Iterable

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from tidemill.client.cluster import connect
from tidemill.daemon.monitoring import listening, serving
from tidemill.daemon.process import run_until_stopped
from tidemill.ui.server import add_routes
from tidemill.ui.shared.gate import Gate
from tidemill.ui.shared.oidc import Provider
from tidemill.ui.shared.options import Options
from tidemill.ui.shared.seat import Seats
from tidemill.ui.shared.sessions import Sessions
from tidemill.ui.shared.sign_in import SignIn
from tidemill.ui.shared.tokens import Tokens
from tidemill.ui.watches import Watches

log = logging.getLogger(__name__)

_FORGET_EVERY_SECONDS = 10


class _Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)

    def text(self) -> Iterable[str]:
        return [generate_latest(self._registry).decode()]


def run(options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    run_until_stopped(lambda _: _serve(options))


async def _serve(options: Options) -> None:
    async with connect(options.context) as own, asyncio.TaskGroup() as tasks:
        watches, app = Watches(own, options.namespaces), web.Application()
        authority = Provider(options.provider) if options.provider else Tokens(own.connection)
        sessions = Sessions(own.transport, options.sessions, authority, options.session_lifetime)
        seats = Seats(own, watches, options.log_link)
        public = {route.resource for route in app.add_routes(SignIn(options.site, sessions, authority).routes())}
        Gate(options.site, sessions, seats, add_routes(app), public).protect(app)
        tasks.create_task(watches.keep_current())

        def unready() -> str | None:
            return None if watches.loaded() else "still reading the cluster"

        async with (
            serving(options.metrics_address, _Metrics(), lambda: None, unready),
            listening(app, options.address, "the UI", "--address", cancels=True),
        ):
            log.info("serving %s for %s", options.site.origin, ", ".join(options.namespaces) or "all namespaces")
            while True:
                seats.forget_spent()
                await asyncio.sleep(_FORGET_EVERY_SECONDS)
