"""Renewing the ID token of `auth-provider: oidc`.

A refresh token may work only once, so the new one goes into the kubeconfig, where kubectl finds it too.
"""

import asyncio
import base64
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote_plus

import aiohttp
import yaml
from yarl import URL

from tidemill.api.base import Json
from tidemill.kube.kubeconfig import File, Oidc, User
from tidemill.kube.proxies import proxy_for, session_through, why_unreachable
from tidemill.kube.tls import trusting

_CLOCK_SKEW = 10
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=30)
_LONGEST_WAIT_FOR_LOCK = 30


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that only kubectl would take for a boolean or a number, such as y, 1e3 and 089."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[yYnN]$|[-+.0-9]"), list("yYnN-+.0123456789"))


def good_until(token: str) -> float:
    if not token:
        return 0
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"]) - _CLOCK_SKEW
    except (ValueError, KeyError, TypeError):
        raise ValueError("the id-token is not a JWT with an expiry") from None


def renewed_token(path: Path, user: str) -> str:
    """Blocks. Run it in a thread, where no cancellation comes between spending a token and saving the next."""
    # Opening the file first shows that the next token can be saved.
    with _locked(path), path.open("r+b") as stream:
        file = File(path)
        provider = file.entry("user", user, User).auth_provider if user in file.entries["user"] else None
        if not provider:
            raise ValueError(f"{path} no longer has its auth-provider")
        if time.time() < good_until(provider.config.id_token):
            return provider.config.id_token
        if not provider.config.refresh_token:
            raise ValueError("there is no valid id-token and no refresh-token; log in again")
        granted = asyncio.run(_refresh(provider.config))
        tokens = {key.replace("_", "-"): granted[key] for key in ("id_token", "refresh_token") if granted.get(key)}
        file.entries["user"][user]["auth-provider"]["config"].update(tokens)
        _overwrite(stream, yaml.dump(file.document, Dumper=_Dumper, sort_keys=False).encode())
    if "id-token" not in tokens:
        raise ValueError(f"{provider.config.idp_issuer_url} gave no ID token; log in again with the scope openid")
    return str(tokens["id-token"])


def _overwrite(stream: BinaryIO, content: bytes) -> None:
    """Writing in place keeps the file's links, owner and mode."""
    size = stream.seek(0, os.SEEK_END)
    # Blank lines take the room first, so that a full disk fails before any entry is touched.
    stream.write(b"\n" * (len(content) - size))
    stream.flush()
    stream.seek(0)
    stream.write(content.ljust(size, b"\n"))
    stream.truncate(len(content))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """This is the lock that kubectl takes to change a kubeconfig."""
    lock, deadline = Path(f"{path}.lock"), time.monotonic() + _LONGEST_WAIT_FOR_LOCK
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise ValueError(f"{lock} is in the way; delete it if no kubectl or tidemill is running") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


async def _refresh(oidc: Oidc) -> Json:
    status, found = await _call(oidc, f"{oidc.idp_issuer_url.rstrip('/')}/.well-known/openid-configuration")
    if not isinstance(endpoint := found.get("token_endpoint"), str):
        raise ValueError(f"{oidc.idp_issuer_url} answered {status}, and named no token_endpoint")
    if URL(endpoint).scheme not in ("https", URL(oidc.idp_issuer_url).scheme):
        raise ValueError(f"{oidc.idp_issuer_url} names a token_endpoint without TLS, which is sent no refresh-token")
    grant = {"grant_type": "refresh_token", "refresh_token": oidc.refresh_token}
    basic = aiohttp.encode_basic_auth(quote_plus(oidc.client_id), quote_plus(oidc.client_secret))
    status, granted = await _call(oidc, endpoint, grant, {"Authorization": basic})
    if status >= 400:
        # Some providers take the client's name and secret only in the form.
        client = {"client_id": oidc.client_id} | ({"client_secret": oidc.client_secret} if oidc.client_secret else {})
        status, granted = await _call(oidc, endpoint, grant | client)
    if status >= 300:
        cause = granted.get("error_description") or granted.get("error") or status
        raise ValueError(f"{oidc.idp_issuer_url} refused the refresh-token ({cause}); log in again")
    return granted


async def _call(
    oidc: Oidc, url: str, form: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> tuple[int, Json]:
    file = oidc.idp_certificate_authority
    tls = trusting(oidc.idp_certificate_authority_data or (file.read_bytes() if file else b""))
    try:
        async with (
            session_through(proxy_for(URL(url)), timeout=_CALL_TIMEOUT) as session,
            # A redirect would take the form's secrets along.
            session.request(
                "POST" if form else "GET", url, data=form, headers=headers, ssl=tls, allow_redirects=not form
            ) as response,
        ):
            body = await response.json(content_type=None)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ValueError(f"cannot reach {url}: {why_unreachable(error)}") from None
    except ValueError:
        body = None
    return response.status, body if isinstance(body, dict) else {}
