"""The address of the API server and the credentials for it."""

import os
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import yaml
from kubernetes import config
from kubernetes.client import Configuration

from tidemill.kube.errors import NoCluster

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# Reading the credentials may run a plugin.
_RELOAD_EVERY = 5
# Asking the library for the token costs a third of what a call does.
_TOKEN_KEPT_FOR = 1


@dataclass
class Connection:
    settings: Any
    namespace: str
    """The namespace of the context, or of the pod that this runs in."""
    context: str | None = None
    _loaded_at: float = field(default_factory=time.monotonic)
    _token: str | None = field(default=None, repr=False)
    _token_due: float = 0

    @classmethod
    def load(cls, context: str | None = None) -> "Connection":
        """Use the kubeconfig, as kubectl does, and otherwise the pod's service account."""
        settings = Configuration()
        files = os.environ.get("KUBECONFIG") or "~/.kube/config"
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and not any(
                Path(file).expanduser().is_file() for file in files.split(os.pathsep)
            ):
                config.load_incluster_config(settings)
                return cls(settings, _POD_NAMESPACE.read_text().strip())
            merged = config.kube_config.KubeConfigMerger(files)
            if merged.config is None:
                raise NoCluster(f"no cluster is configured in {files}; set KUBECONFIG")
            if context and context not in [each["name"] for each in merged.config["contexts"]]:
                raise NoCluster(f'there is no context "{context}" in {files}')
            loader = config.kube_config.KubeConfigLoader(merged.config, context, config_base_path=None)
            loader.load_and_set(settings)
        except (config.ConfigException, yaml.YAMLError, OSError, TypeError) as error:
            raise NoCluster(f"cannot use the kubeconfig {files}: {' '.join(str(error).split())}") from None
        chosen = loader.current_context
        return cls(settings, chosen["context"].get("namespace") or "default", chosen["name"])

    @property
    def server(self) -> str:
        return str(self.settings.host).rstrip("/")

    @property
    def path_prefix(self) -> str:
        """Not empty behind a proxy that serves several clusters."""
        return urlsplit(self.server).path

    def session(
        self,
        middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
        response_class: type[aiohttp.ClientResponse] = aiohttp.ClientResponse,
    ) -> aiohttp.ClientSession:
        tls = ssl.create_default_context(cafile=self.settings.ssl_ca_cert)
        # Many clusters' certificate authorities lack extensions that Python 3.13 began to insist on.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.settings.cert_file:
            tls.load_cert_chain(self.settings.cert_file, self.settings.key_file)
        if not self.settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0, keepalive_timeout=80),
            headers={"User-Agent": "tidemill"},
            proxy=self.settings.proxy,
            middlewares=(self._authenticate, *middlewares),
            response_class=response_class,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if time.monotonic() >= self._token_due:
            self._token = self.settings.get_api_key_with_prefix("BearerToken")
            self._token_due = time.monotonic() + _TOKEN_KEPT_FOR
        if self._token:
            request.headers["Authorization"] = self._token
        request.server_hostname = self.settings.tls_server_name
        response = await send(request)
        if response.status == 401 and time.monotonic() > self._loaded_at + _RELOAD_EVERY:
            self._reload()
        return response

    def _reload(self) -> None:
        """A token that was replaced before its time, or that names none, is found out only by a refusal."""
        self._loaded_at = time.monotonic()
        with suppress(NoCluster):
            fresh = self.load(self.context)
            if fresh.server == self.server:
                self.settings, self._token_due = fresh.settings, 0
