"""The address at which browsers reach the UI, which decides its cookies and which requests are its own."""

import re
from contextlib import suppress
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

_PATH = re.compile(r"/(?!auth/)[!-~]{0,2000}")


class Site:
    def __init__(self, address: str) -> None:
        """Raises ValueError."""
        url = URL(address)
        if not url.host or url.scheme not in ("http", "https") or url.user or url.raw_path_qs != "/" or url.fragment:
            raise ValueError(
                f"{address!r} is not a scheme and a host with no path, such as https://tidemill.example.com"
            )
        if url.scheme == "http" and not _is_loopback(url.host):
            raise ValueError(
                f"{address} would carry sessions in the clear; use https, or localhost with a port-forward"
            )
        self.origin, self.is_secure = str(url.origin()), url.scheme == "https"
        # The prefix keeps a neighbouring host from setting the cookie.
        self._prefix = "__Host-tidemill-" if self.is_secure else f"tidemill-{url.port}-"

    def cookie(self, request: web.Request, name: str) -> str:
        return request.cookies.get(self._prefix + name, "")

    def cookie_names(self, request: web.Request) -> list[str]:
        """Browsers send the oldest first."""
        return [name.removeprefix(self._prefix) for name in request.cookies if name.startswith(self._prefix)]

    def set_cookie(self, response: web.StreamResponse, name: str, value: str = "", seconds: float = 0) -> None:
        """With no value, it is removed. It is `Lax`, so that the link in an alert works."""
        response.set_cookie(
            self._prefix + name, value, max_age=int(seconds), secure=self.is_secure, httponly=True, samesite="Lax"
        )

    def redirect(self, path: str) -> web.Response:
        """Only ever to this origin, whatever `path` holds."""
        return web.Response(status=303, headers={"Location": self.origin + path})


def page_path(wanted: str) -> str:
    """Where to go after signing in."""
    return wanted if _PATH.fullmatch(wanted) else "/"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
