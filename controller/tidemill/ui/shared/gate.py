"""Lets in only those who have a session, and gives each request its person's `Backend` for as long as both hold."""

import asyncio
import logging
from collections.abc import Container
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from tidemill.kube.errors import KubeError
from tidemill.ui.backend import BACKEND
from tidemill.ui.guard import add_headers, is_own
from tidemill.ui.page_files import PageFiles
from tidemill.ui.shared.pages import SIGNED_OUT, sign_in_path
from tidemill.ui.shared.person import Person
from tidemill.ui.shared.seat import Seat, Seats
from tidemill.ui.shared.sessions import Sessions
from tidemill.ui.shared.sign_in import SESSION
from tidemill.ui.shared.site import Site

log = logging.getLogger(__name__)

MOST_REQUESTS = 200
_LOOK_EVERY_SECONDS, _LOOK_SECONDS = 1, 15


class Gate:
    def __init__(
        self, site: Site, sessions: Sessions, seats: Seats, files: PageFiles, public: Container[object]
    ) -> None:
        """`public` holds the router's resources that need no session."""
        self._site, self._sessions, self._seats, self._files, self._public = site, sessions, seats, files, public

    def protect(self, app: web.Application) -> None:
        @web.middleware
        async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                return await self._pass(request, handler)
            except KubeError as error:
                log.warning("cannot serve %s: %s", request.match_info.route.resource, error)
                return web.Response(status=503, text="Tidemill cannot ask the cluster who you are. Its log says why.")

        async def keep_to_https(request: web.Request, response: web.StreamResponse) -> None:
            response.headers["Strict-Transport-Security"] = "max-age=31536000"

        app.middlewares.insert(0, check)
        app.on_response_prepare.extend([add_headers, keep_to_https] if self._site.is_secure else [add_headers])

    async def _pass(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        resource, origin = request.match_info.route.resource, self._site.origin
        is_page = resource is self._files.page or resource in self._public
        if request.method in ("GET", "HEAD") and "Upgrade" not in request.headers:
            # A page holds no data and does nothing by itself, so a link on any site may lead to it.
            is_allowed = is_page or is_own(request, origin)
        else:
            is_allowed = "Origin" in request.headers and is_own(request, origin)
        if not is_allowed:
            return web.Response(status=403, text=f"Refused: the request did not come from a page at {origin}.")
        if resource in self._public:
            return await handler(request)
        if not (person := await self._sessions.person(self._site.cookie(request, SESSION))):
            if is_page and request.headers.get("Sec-Fetch-Dest", "document") == "document":
                return self._site.redirect(sign_in_path(request.raw_path))
            return web.Response(status=401, text="You are signed out.", headers={"Location": SIGNED_OUT})
        return await (handler(request) if resource in self._files else self._seated(request, handler, person))

    async def _seated(self, request: web.Request, handler: Handler, person: Person) -> web.StreamResponse:
        seat = self._seats.of(person)
        if seat.requests >= MOST_REQUESTS:
            return web.Response(status=429, text="You have too many pages open. Close some tabs.")
        seat.requests += 1
        watching = asyncio.create_task(self._hang_up_in_the_end(request, seat, person))
        try:
            await seat.look(request.query.get("namespace", ""))
            request[BACKEND] = seat.backend
            return await handler(request)
        finally:
            watching.cancel()
            seat.requests -= 1

    async def _hang_up_in_the_end(self, request: web.Request, seat: Seat, person: Person) -> None:
        """The page then connects again, and gets what the person may see now."""
        cookie = self._site.cookie(request, SESSION)
        try:
            with suppress(KubeError, TimeoutError):
                while not seat.access.is_spent:
                    await asyncio.sleep(_LOOK_EVERY_SECONDS)
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await seat.look("")
                        if await self._sessions.person(cookie) != person:
                            break
        except Exception:
            log.exception("cannot tell whether %s may go on", person.name)
        if request.transport:
            request.transport.abort()
