"""Lets in only the browser that was given the start-up token, and only from the UI's own pages."""

import secrets
from collections.abc import Container

from aiohttp import web
from aiohttp.typedefs import Handler

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# This page waits for a click. If it went on by itself, any site could put the UI's buttons under the user's pointer.
_FROM_A_LINK = """<!doctype html>
<html lang="en">
<meta name="color-scheme" content="light dark">
<title>Tidemill</title>
<p>A link on another site led here.</p>
<h1><a href="">Open this page in Tidemill</a></h1>
</html>
"""


class Guard:
    """Browsers send a cookie to every port of its host, so the cookie opens only the page's own files.

    Whatever reads or changes the cluster needs the token, which the page keeps in its origin's storage.
    """

    def __init__(self, port: int, page_files: Container[object]) -> None:
        """`page_files` holds the router's resources that are the same for everybody."""
        self._token, self._page_pass = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._hosts = {f"{host}:{port}".removesuffix(":80") for host in (LOOPBACK, "localhost")}
        self._page_files = page_files
        # Two UIs would otherwise overwrite each other's.
        self._cookie = f"tidemill-{port}"
        self.url = f"http://{LOOPBACK}:{port}/?token={self._token}"

    def protect(self, app: web.Application) -> None:
        @web.middleware
        async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
            if (refusal := self._refusal(request)) is not None:
                return refusal
            response = await handler(request)
            if "token" in request.query and self._is_page_file(request):
                response.set_cookie(self._cookie, self._page_pass, httponly=True, samesite="Strict")
            return response

        app.middlewares.insert(0, check)
        app.on_response_prepare.append(add_headers)

    def _refusal(self, request: web.Request) -> web.Response | None:
        host = request.headers.get("Host", "").lower()
        if host not in self._hosts:
            return web.Response(status=403, text="Refused: this server answers only at its loopback address.")
        if not is_own(request, f"http://{host}"):
            if request.headers.get("Sec-Fetch-Dest") == "document" and self._is_page_file(request):
                return web.Response(status=403, text=_FROM_A_LINK, content_type="text/html")
            return web.Response(status=403, text="Refused: the request came from another site.")
        if not self._has_secret(request):
            return web.Response(status=401, text="Open the address that `tidemill ui` printed, with its token.")
        return None

    def _has_secret(self, request: web.Request) -> bool:
        if "token" in request.query:
            return _equal(request.query["token"], self._token)
        return self._is_page_file(request) and _equal(request.cookies.get(self._cookie, ""), self._page_pass)

    def _is_page_file(self, request: web.Request) -> bool:
        return request.match_info.route.resource in self._page_files


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _equal(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)


def is_own(request: web.Request, origin: str) -> bool:
    """A page on another port or a neighbouring host is "same-site", so that is not enough."""
    fetched_by = request.headers.get("Sec-Fetch-Site", "none")
    return fetched_by in ("none", "same-origin") and request.headers.get("Origin", origin) == origin
