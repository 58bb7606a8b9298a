"""Choosing a proxy by kubectl's rules, which are Go's. Python's own know no CIDRs and do not spare loopback."""

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from yarl import URL

from tidemill.kube.errors import NoCluster

_SOCKS = ("socks5", "socks5h")
_SOCKS_PORT = 1080


def proxy_for(target: URL, proxy_url: str = "") -> URL | None:
    """A cluster's `proxy-url` holds whatever the environment says."""
    variable = f"{target.scheme.upper()}_PROXY"
    address = proxy_url or ("" if _is_exempt(target) else _from_environment(variable))
    if not address:
        return None
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.host and proxy.scheme in ("http", "https", *_SOCKS):
            return proxy
    raise NoCluster(f"{'proxy-url' if proxy_url else variable} must be an http://, https:// or socks5:// address")


def session_through(proxy: URL | None, **options: Any) -> aiohttp.ClientSession:
    pool: dict[str, Any] = {"limit": 0, "keepalive_timeout": 80}
    if not proxy or proxy.scheme not in _SOCKS:
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(**pool), proxy=proxy, **options)
    # Few people need this library, and every command would wait for it to load.
    import aiohttp_socks as socks

    async def as_aiohttp_fails(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        try:
            return await send(request)
        except (socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError, EOFError, OSError) as error:
            if isinstance(error, aiohttp.ClientError):
                raise
            raise aiohttp.ClientConnectionError(str(error)) from error

    connector = socks.ProxyConnector(
        proxy.host or "", proxy.port or _SOCKS_PORT, username=proxy.user, password=proxy.password, rdns=True, **pool
    )
    options["middlewares"] = (*options.get("middlewares", ()), as_aiohttp_fails)
    return aiohttp.ClientSession(connector=connector, **options)


def why_unreachable(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        # Its own text has the proxy's password.
        return f"the proxy answered {error.status} {error.message}"
    return str(error) or "timed out"


def _from_environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(target: URL) -> bool:
    address = _address(target.host or "")
    if target.host == "localhost" or (address and address.is_loopback):
        return True
    return any(_covers(entry.strip().lower(), target) for entry in _from_environment("NO_PROXY").split(","))


def _covers(entry: str, target: URL) -> bool:
    if entry == "*":
        return True
    address = _address(target.host or "")
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return address is not None and address in network
    host, _, port = entry.rpartition(":") if ":" in entry else (entry, "", "")
    if not host or port not in ("", str(target.port)):
        return False
    if address:
        return address == _address(host.strip("[]"))
    names = {target.host or "", target.raw_host or ""}
    if host.startswith((".", "*.")):
        return any(name.endswith(host.removeprefix("*")) for name in names)
    return any(name == host or name.endswith(f".{host}") for name in names)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
