"""A session with the API server, whose credentials are renewed as they expire."""

import asyncio
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from tidemill.kube import kubeconfig
from tidemill.kube.credentials import Credentials, obtain
from tidemill.kube.errors import KubeError, NoCluster, NoCredentials, Unreachable
from tidemill.kube.proxies import proxy_for, session_through, why_unreachable

# Getting credentials may run a plugin, so a failure or a refusal does not lead to another try at once.
_RETRY_AFTER = 5


class _Request(aiohttp.ClientRequest):
    """Lets a middleware choose the certificate. A connection that showed an older one is then not used again."""

    tls: ssl.SSLContext | None = None

    @property
    def ssl(self) -> Any:
        return self.tls or super().ssl

    @property
    def connection_key(self) -> Any:
        return super().connection_key._replace(ssl=self.ssl)


class Connection:
    def __init__(self, chosen: kubeconfig.Context, paths: str | None = None) -> None:
        self._chosen, self._paths = chosen, paths
        self.context, self.user, self.namespace = chosen.name, chosen.user_name, chosen.namespace
        # Messages name the server, and its address may have a password.
        self._url = URL(chosen.cluster.server).with_user(None)
        self.server, self.files = str(self._url), list(chosen.files)
        self.path_prefix = self._url.path.rstrip("/")
        """Not empty behind a proxy that serves several clusters."""
        self._proxy = proxy_for(self._url, chosen.cluster.proxy_url)
        self.proxy = str(self._proxy.with_user(None)) if self._proxy else None
        self._credentials: Credentials | None = None
        self._failure: KubeError | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._tried_at = self._due = 0.0

    @classmethod
    def load(cls, context: str | None = None, paths: str | None = None) -> "Connection":
        """Use the kubeconfig, as kubectl does, and otherwise the pod's service account."""
        return cls(kubeconfig.load(context, paths), paths)

    @classmethod
    def anonymous(cls, server: str) -> "Connection":
        return cls(kubeconfig.Context(kubeconfig.Cluster.model_validate({"server": server})))

    def with_token(self, token: str) -> "Connection":
        """To the same cluster, with none of this one's credentials."""
        cluster = self._chosen.cluster
        if not cluster.uses_tls or URL(cluster.server).user:
            raise NoCluster(f"a token cannot be shown to {self.server}, which has no TLS or a password of its own")
        return Connection(kubeconfig.Context(cluster, kubeconfig.User.model_validate({"token": token})))

    def session(
        self,
        middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
        response_class: type[aiohttp.ClientResponse] = aiohttp.ClientResponse,
    ) -> aiohttp.ClientSession:
        return session_through(
            self._proxy,
            headers={"User-Agent": "tidemill"},
            skip_auto_headers=["Accept-Encoding"] if self._chosen.cluster.disable_compression else None,
            middlewares=(*middlewares, self._authenticate),
            request_class=_Request,
            response_class=response_class,
        )

    def unreachable(self, error: Exception) -> Unreachable:
        route = f" through the proxy {self.proxy}" if self.proxy else ""
        return Unreachable(f"cannot reach the cluster at {self.server}{route}: {why_unreachable(error)}")

    async def log_in(self) -> Credentials:
        """Requests share one renewal, which goes on if they time out."""
        if time.time() >= self._due:
            if not self._renewal or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            await asyncio.shield(self._renewal)
        if self._failure or not self._credentials:
            raise NoCredentials(str(self._failure))
        return self._credentials

    async def _renew(self) -> None:
        if self._tried_at and self.context:
            # The user may have logged in again.
            with suppress(NoCluster):
                fresh = await asyncio.to_thread(kubeconfig.load, self.context, self._paths)
                if fresh.cluster.server == self._chosen.cluster.server:
                    self._chosen = fresh
        try:
            self._credentials, self._failure = await obtain(self._chosen, self._credentials), None
            good_until = self._credentials.good_until
        except (OSError, ValueError, KubeError) as error:
            who = f'the user "{self.user}"' if self.context else self.user
            self._failure, good_until = NoCredentials(f"cannot log in as {who}: {kubeconfig.cause_of(error)}"), 0
        self._tried_at = time.time()
        self._due = good_until if good_until > self._tried_at else self._tried_at + _RETRY_AFTER

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url, server = request.url, self._url
        if (url.scheme, url.raw_host, url.port) != (server.scheme, server.raw_host, server.port):
            raise Unreachable(f"{self.server} redirects to {url.origin()}, which is not the cluster")
        credentials = await self.log_in()
        assert isinstance(request, _Request)
        request.tls = credentials.tls
        request.headers.update(credentials.headers)
        response = await send(request)
        if response.status == 401 and credentials is self._credentials:
            # Credentials that were revoked, or that name no expiry, are found out only by a refusal.
            self._due = min(self._due, self._tried_at + _RETRY_AFTER)
        return response
