"""The routes under /auth, which are all that somebody with no session can reach."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import orjson
from aiohttp import web

from tidemill.kube.errors import KubeError
from tidemill.ui.shared.oidc import Attempt, Provider
from tidemill.ui.shared.pages import SIGN_IN, SIGNED_OUT, page
from tidemill.ui.shared.person import Proven, Refused
from tidemill.ui.shared.sessions import Sessions
from tidemill.ui.shared.site import Site, page_path
from tidemill.ui.shared.tokens import Tokens

log = logging.getLogger(__name__)

SESSION, CALLBACK = "session", "/auth/callback"
_ATTEMPT_SECONDS, _MOST_ATTEMPTS = 600, 4
_CHECKS_AT_ONCE, _WAIT_SECONDS = 4, 10


class SignIn:
    def __init__(self, site: Site, sessions: Sessions, authority: Provider | Tokens) -> None:
        self._site, self._sessions, self._authority = site, sessions, authority
        self._turns = asyncio.Semaphore(_CHECKS_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        leaving = [web.post("/auth/sign-out", self._sign_out), web.get(SIGNED_OUT, self._signed_out)]
        if isinstance(self._authority, Provider):
            return [*leaving, web.get(SIGN_IN, self._to_provider), web.get(CALLBACK, self._from_provider)]
        return [*leaving, web.get(SIGN_IN, self._ask_token), web.post(SIGN_IN, self._take_token)]

    async def _ask_token(self, request: web.Request) -> web.Response:
        return page("Sign in", _next(request), asks_token=True)

    async def _take_token(self, request: web.Request) -> web.Response:
        token = (await request.post()).get("token")
        try:
            async with self._turn():
                proven = await self._authority.confirm(token.strip() if isinstance(token, str) else "")
            return await self._admit(request, proven, _next(request))
        except Refused as error:
            return self._refuse(error, _next(request))

    async def _to_provider(self, request: web.Request) -> web.Response:
        """What the answer must match waits in a cookie, one for each tab, so any replica can take the answer."""
        assert isinstance(self._authority, Provider)
        try:
            async with self._turn():
                address, attempt = await self._authority.begin(self._site.origin + CALLBACK)
        except Refused as error:
            return self._refuse(error, _next(request))
        response = web.Response(status=303, headers={"Location": address})
        # Many abandoned ones would make every request too large for a proxy.
        for name in [each for each in self._site.cookie_names(request) if each != SESSION][: 1 - _MOST_ATTEMPTS]:
            self._site.set_cookie(response, name)
        kept = base64.b32encode(orjson.dumps([_next(request), *attempt])).decode()
        self._site.set_cookie(response, attempt.state, kept, _ATTEMPT_SECONDS)
        return response

    async def _from_provider(self, request: web.Request) -> web.Response:
        assert isinstance(self._authority, Provider)
        state, next_path, attempt = request.query.get("state", ""), "/", None
        with suppress(ValueError, TypeError):
            wanted, *rest = orjson.loads(base64.b32decode(self._site.cookie(request, state)))
            next_path, attempt = page_path(wanted), Attempt(*rest)
        if attempt is None or attempt.state != state:
            lost = f"this sign-in took too long, or did not begin in this browser at {self._site.origin}"
            return self._refuse(Refused(lost), next_path)
        try:
            async with self._turn():
                proven = await self._authority.finish(self._site.origin + CALLBACK, attempt, request.query)
            response = await self._admit(request, proven, next_path)
        except Refused as error:
            response = self._refuse(error, next_path)
        self._site.set_cookie(response, state)
        return response

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Anybody may try to sign in, which must not flood the API server or hold up those who have a session."""
        try:
            await asyncio.wait_for(self._turns.acquire(), _WAIT_SECONDS)
        except TimeoutError:
            raise Refused("too many people are signing in; try again") from None
        try:
            yield
        finally:
            self._turns.release()

    async def _admit(self, request: web.Request, proven: Proven, next_path: str) -> web.Response:
        await self._sessions.end(self._site.cookie(request, SESSION))
        response, cookie = self._site.redirect(next_path), await self._sessions.begin(proven)
        self._site.set_cookie(response, SESSION, cookie, self._sessions.lifetime.total_seconds())
        log.info("%s signed in, with the groups %s", proven.person.name, ", ".join(proven.person.groups))
        return response

    def _refuse(self, error: Refused, next_path: str) -> web.Response:
        log.warning("refused a sign-in: %s", error)
        asks_token = isinstance(self._authority, Tokens)
        return page("You are not signed in", next_path, status=401, fault=str(error), asks_token=asks_token)

    async def _sign_out(self, request: web.Request) -> web.Response:
        try:
            await self._sessions.end(self._site.cookie(request, SESSION))
        except KubeError as error:
            log.warning("cannot end a session: %s", error)
            return web.Response(status=503, text="You are still signed in, since the cluster does not answer.")
        response = web.Response(status=204)
        self._site.set_cookie(response, SESSION)
        return response

    async def _signed_out(self, request: web.Request) -> web.Response:
        """It waits for a click, since a provider that remembers the person would sign them in again at once."""
        if await self._sessions.person(self._site.cookie(request, SESSION)):
            return self._site.redirect(_next(request))
        if isinstance(self._authority, Tokens):
            return page("You are signed out", _next(request), asks_token=True)
        provider = ""
        with suppress(Refused):
            async with self._turn():
                provider = await self._authority.sign_out_address()
        return page("You are signed out", _next(request), provider=provider)


def _next(request: web.Request) -> str:
    return page_path(request.query.get("next", ""))
