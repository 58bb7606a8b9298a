"""A URL answers."""

from functools import cache
from ssl import SSLContext, create_default_context
from typing import Any
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

from tidemill.pod import connection
from tidemill.pod.outcome import CONNECT_SECONDS, Failure, NotYet

_READ_SECONDS = 60
_REFUSALS = (401, 403, 407)
_CHUNK = 64 * 1024


def check(url: str, has_base: bool, status: int | None, contains: str) -> dict[str, Any]:
    target = _below(connection.split_url(connection.url_text()), url) if has_base else urlsplit(url)
    if target.scheme not in ("http", "https"):
        raise Failure("the connection's URL must start with http:// or https://")
    server = connection.address(target)
    # The connection's own path may hold a token, so it is not shown.
    shown = f"{url} at {server}" if url and not urlsplit(url).scheme else url or server
    try:
        with _get(target, follow=status is None or status // 100 != 3) as response:
            answer = f"{shown} answered {response.status_code} {response.reason}"
            if response.status_code != status and (status or response.status_code // 100 != 2):
                if response.status_code in _REFUSALS:
                    raise Failure(f"{answer}; check the credentials")
                raise NotYet(answer + (f", not {status}" if status else ""))
            if contains and not _has(response, contains):
                raise NotYet(f"{answer}, but without {contains[:100]!r}")
            return {"status": response.status_code}
    except requests.RequestException as error:
        cause = _root_cause(error)
        is_down = isinstance(
            error, requests.ConnectionError | requests.Timeout | requests.exceptions.ChunkedEncodingError
        )
        if is_down and (not isinstance(error, requests.exceptions.SSLError) or "EOF" in cause):
            raise NotYet(f"{server} is not available: {cause}") from None
        raise Failure(f"{shown}: {cause}") from None


def _below(base: SplitResult, text: str) -> SplitResult:
    url = urlsplit(text)
    if url.scheme in ("http", "https") and url.netloc:
        if (url.scheme, url.netloc.lower()) != (base.scheme, connection.address(base).lower()):
            raise Failure("the url names another server than the connection does; give a path, or drop the connection")
        path, query = url.path, url.query
    else:
        path, _, query = text.partition("#")[0].partition("?")
        path = f"{base.path.rstrip('/')}/{path.lstrip('/')}" if path else base.path
    return base._replace(path=path, query="&".join(filter(None, (base.query, query))))


def _get(url: SplitResult, follow: bool) -> requests.Response:
    """Requests drops the credentials when a redirect leads to another server."""
    has_login = url.username is not None
    with requests.Session() as session:
        session.mount("https://", _Adapter())
        return session.get(
            url._replace(netloc=connection.address(url)).geturl(),
            auth=HTTPBasicAuth(unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or ""))
            if has_login
            else None,
            stream=True,
            allow_redirects=follow,
            timeout=(CONNECT_SECONDS, _READ_SECONDS),
        )


class _Adapter(HTTPAdapter):
    """Requests reads the trusted certificates for each connection, which is most of a check's cost."""

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]
        # The connection to a proxy that speaks TLS itself takes its trust from these two fields.
        if not (conn.proxy and conn.proxy.scheme == "https"):
            conn.conn_kw["ssl_context"] = _trusting(conn.ca_certs, conn.ca_cert_dir)
            conn.ca_certs = conn.ca_cert_dir = None


@cache
def _trusting(file: str | None, folder: str | None) -> SSLContext:
    return create_default_context(cafile=file, capath=folder)


def _has(response: requests.Response, text: str) -> bool:
    if "charset" not in response.headers.get("content-type", "").lower():
        response.encoding = "utf-8"
    window = ""
    for chunk in response.iter_content(_CHUNK, decode_unicode=True):
        window = window[-len(text) :] + chunk
        if text in window:
            return True
    return False


def _root_cause(error: BaseException) -> str:
    """The outer errors repeat the whole URL."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
