"""A user's connection to a cluster, whose errors say what to do next."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, SELF_REVIEW, Kind
from tidemill.api.limits import MAX_COMMAND_RETRIES
from tidemill.api.names import GROUP
from tidemill.client.task_pages import PageReader
from tidemill.engine.common.suggest import did_you_mean
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError, KubeError, NotFound
from tidemill.kube.transport import HttpTransport, Query, StreamingTransport

_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


class NotInstalled(KubeError):
    """The cluster lacks Tidemill's CRDs."""


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        # A missing object's message has its name in quotes, and a missing kind's has none.
        if error.code == 404 and path.startswith(f"/apis/{GROUP}/") and '"' not in str(error):
            raise NotInstalled("this cluster lacks Tidemill's CRDs; install the chart, or check --context") from None
        if error.code == 401:
            raise ApiError(401, "the cluster refused your credentials; log in again, or check --context") from None
        if error.code == 403 and " cannot " in str(error):
            cause = str(error).partition("forbidden: ")[2] or str(error)
            raise ApiError(403, f"no permission: {cause}; check -n, or ask for a role that allows it") from None
        raise


class _Transport(HttpTransport):
    async def request(self, method: str, path: str, query: Query = None, body: Json | list[Json] | None = None) -> Json:
        with _explained(path):
            return await super().request(method, path, query, body)

    async def stream(self, path: str, query: Query = None) -> AsyncGenerator[bytes]:
        with _explained(path):
            async for chunk in super().stream(path, query):
                yield chunk


class Actor(NamedTuple):
    """A person or a program, as Kubernetes' RBAC knows them."""

    user: str
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cluster:
    transport: StreamingTransport
    api: Client
    namespace: str
    connection: Connection
    warn: Callable[[str], None] = lambda message: None
    """Tells the user that an answer may be incomplete."""
    servers: dict[str, Any] = field(default_factory=dict)
    """What `client/stored.py` knows of Tidemill's server, by namespace."""
    follower: Callable[["Cluster", Kind, str], AsyncGenerator[Mapping[str, Json]]] | None = None
    """Follows one object by its name, for a process that already watches them all."""
    actor: Actor | None = None
    """On whose behalf it acts, for a process that may vouch for others. Unset, it is whoever is logged in."""
    note: str = ""
    """Recorded with each act."""
    _logged_in: list[Actor] = field(default_factory=list)

    async def who(self) -> Actor:
        """Who acts. The name is empty if the cluster will not tell, and the act then goes on without one."""
        if self.actor:
            return self.actor
        if not self._logged_in:
            try:
                user = (await self.api.create(SELF_REVIEW, "", {}))["status"]["userInfo"]
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
                self.warn(f"your name is not recorded, since the cluster does not tell it: {error}")
                return Actor("")
            self._logged_in.append(Actor(user.get("username", ""), tuple(user.get("groups", ()))))
        return self._logged_in[0]

    @cached_property
    def _pages(self) -> PageReader:
        return PageReader(self.api)

    async def whole(self, kind: Kind, found: Json) -> Json:
        """The object, and for a run with all its tasks in `status.tasks`."""
        return await self._pages.whole(found, self.warn) if kind is RUN else found

    async def find(self, kind: Kind, name: str) -> Json | None:
        found = await self.api.get(kind, self.namespace, name) if _OBJECT_NAME.fullmatch(name) else None
        return found and await self.whole(kind, found)

    async def get(self, kind: Kind, name: str) -> Json:
        if found := await self.find(kind, name):
            return found
        raise await self.not_found(name, kind)

    async def all(self, kind: Kind, *, labels: str = "", everywhere: bool = False) -> list[Json]:
        listed = [each async for each in self.api.list(kind, None if everywhere else self.namespace, labels=labels)]
        return [await self.whole(kind, each) for each in listed]

    async def not_found(self, name: str, *kinds: Kind) -> NotFound:
        known: list[str] = []
        for kind in kinds:
            with suppress(ApiError):
                known += (each["metadata"]["name"] for each in await self.all(kind))
        what = " or ".join(kind.name for kind in kinds)
        return NotFound(f'there is no {what} "{name}" in namespace {self.namespace}.{did_you_mean(name, known)}')


@asynccontextmanager
async def connect(context: str | None = None, namespace: str | None = None) -> AsyncIterator[Cluster]:
    """Connect as kubectl would, to this kubeconfig context and namespace or else the current ones."""
    connection = Connection.load(context)
    transport = _Transport(connection, MAX_COMMAND_RETRIES)
    try:
        yield Cluster(transport, Client(transport), namespace or connection.namespace, connection)
    finally:
        await transport.aclose()
