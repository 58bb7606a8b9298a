"""What a request shows of who sends it: headers, and a client certificate."""

import asyncio
import math
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import aiohttp
from yarl import URL

from tidemill.kube import exec_plugin, oidc
from tidemill.kube.kubeconfig import Context, User
from tidemill.kube.tls import Pem, show_certificate, trusting

# The kubelet and cert-manager replace tokens and certificates in their files.
_FILES_KEPT_FOR = 60


@dataclass(frozen=True)
class Credentials:
    headers: list[tuple[str, str]] = field(repr=False)
    good_until: float
    """By the wall clock, which also runs while a laptop sleeps."""
    tls: ssl.SSLContext | None = None
    tls_source: tuple[bytes, ...] = field(default=(), repr=False)


async def obtain(context: Context, previous: Credentials | None) -> Credentials:
    """Raises OSError or ValueError, and never gives fewer credentials than the context asks for."""
    cluster, user = context.cluster, context.user
    if not cluster.uses_tls:
        return Credentials(_checked(_impersonation(user)), math.inf)
    certificate, key = user.client_certificate or user.client_certificate_data, user.client_key or user.client_key_data
    token, good_until = _token(user), time.time() + _FILES_KEPT_FOR
    if user.exec and not (token or user.username or certificate):
        status = await exec_plugin.run(user.exec, cluster)
        token, certificate, key = status.token or "", (status.certificate or "").encode(), (status.key or "").encode()
        good_until = status.expires.timestamp() if status.expires else math.inf
    elif user.auth_provider and context.user_file and not (token or user.username):
        token = user.auth_provider.config.id_token
        if time.time() >= oidc.good_until(token):
            token = await asyncio.to_thread(oidc.renewed_token, context.user_file, context.user_name)
        good_until = oidc.good_until(token)

    headers = _impersonation(user)
    if (address := URL(cluster.server)).user:
        headers.append(("Authorization", aiohttp.encode_basic_auth(address.user, address.password or "")))
    elif token:
        headers.append(("Authorization", f"Bearer {token}"))
    elif user.username:
        headers.append(("Authorization", aiohttp.encode_basic_auth(user.username, user.password)))
    source = cluster.authority(), _content(certificate), _content(key)
    # Open connections are used again only with the same SSLContext.
    if previous and previous.tls_source == source:
        return Credentials(_checked(headers), good_until, previous.tls, source)
    tls = trusting(source[0], cluster.tls_server_name, not cluster.insecure_skip_tls_verify)
    if certificate:
        show_certificate(tls, certificate, key)
    return Credentials(_checked(headers), good_until, tls, source)


def _token(user: User) -> str:
    """The file comes first, since it is the one that gets renewed."""
    if not user.token_file:
        return user.token
    try:
        token = user.token_file.read_text().strip() or user.token
    except OSError:
        if not user.token:
            raise
        return user.token
    if not token:
        raise ValueError(f"the tokenFile {user.token_file} is empty")
    return token


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers = [(name, value) for name, value in headers if value]
    headers += (("Impersonate-Group", group) for group in user.as_groups)
    for key, values in user.as_user_extra.items():
        headers += ((f"Impersonate-Extra-{quote(key, safe='!#$&*+^`|')}", value) for value in values)
    return headers


def _checked(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    for name, value in headers:
        if not value.isprintable():
            raise ValueError(f"the value for the {name} header has a line break or another control character")
    return headers


def _content(pem: Pem) -> bytes:
    return pem.read_bytes() if isinstance(pem, Path) else pem
