"""The watches, on kopf. They only feed the cache."""

import asyncio
import logging
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import aiohttp
import kopf
import orjson
from kopf._cogs.clients import api as kopf_api

from tidemill.api import kinds, names
from tidemill.api.kinds import Kind
from tidemill.kube.client import PAGE_SIZE
from tidemill.kube.connection import Connection
from tidemill.kube.decoding import decode
from tidemill.kube.transport import api_error
from tidemill.operator.cache import RESOURCES, WATCHED, Cache

log = logging.getLogger(__name__)

LABEL_SELECTORS = {
    kinds.JOB: names.WORKFLOW_LABEL,
    kinds.POD: names.WORKFLOW_LABEL,
    kinds.REVISION: names.WORKFLOW_LABEL,
}
FIELD_SELECTORS = {kinds.EVENT: "type=Warning"}
_KINDS = {kind.name: kind for kind in WATCHED}
_PAUSE_AFTER_ERROR = 1.0
_LONGEST_WATCH = 600
# Unused without peering, but kopf would look up the user's name, which a container may lack.
_IDENTITY: Any = "tidemill"

Scope = tuple[Kind, str | None]


class _NoDiff(kopf.DiffBaseStorage):
    """Spares a deep copy of every object, which only kopf's change handlers need."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class Watches:
    def __init__(self, connection: Connection, cache: Cache, namespaces: tuple[str, ...]) -> None:
        self._connection, self._cache, self._namespaces = connection, cache, namespaces
        self._scopes = {kind.path(each): (kind, each) for kind in WATCHED for each in namespaces or (None,)}
        self._unlisted: set[Scope] = set(self._scopes.values())
        self._listing: dict[Scope, set[str]] = {}
        self._asked_at = dict.fromkeys(self._scopes.values(), time.monotonic())
        self.synced = asyncio.Event()

    def wedged(self) -> str | None:
        """Every watch is renewed within minutes, and retried within seconds if the API server is away."""
        silent = [kind.plural for (kind, _), at in self._asked_at.items() if time.monotonic() - at > _LONGEST_WATCH]
        return f"the watch on {silent[0]} has stopped" if silent else None

    async def run_forever(self, on_start: Callable[[], None]) -> None:
        """kopf gives up on errors that a new list cures, so it is started again whenever it ends."""
        # It would print tracebacks for what is reported here in a line.
        logging.getLogger("kopf._core.reactor").setLevel(logging.CRITICAL)
        # kopf has no setting for how a watch's lines are read.
        vars(kopf_api)["json"] = SimpleNamespace(loads=self._read_line)
        while True:
            async with self._connection.session([self._steady, self._read_lists]) as session:
                tasks = await kopf.spawn_tasks(
                    registry=self._registry(session),
                    settings=_settings(),
                    standalone=True,
                    identity=_IDENTITY,
                    clusterwide=not self._namespaces,
                    namespaces=self._namespaces,
                )
                on_start()
                try:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in tasks:
                        task.cancel()
                    ends = await asyncio.gather(*tasks, return_exceptions=True)
            log.warning("restarting the watches: %s", next((end for end in ends if isinstance(end, Exception)), ""))
            await asyncio.sleep(_PAUSE_AFTER_ERROR)

    def _registry(self, session: aiohttp.ClientSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(aiohttp_session=session, server=self._connection.server)

        for kind in WATCHED:
            kopf.on.event(*_selector(kind), id=kind.plural, param=kind, registry=registry)(self._on_event)
        return registry

    async def _on_event(self, *, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        self._take_in(param, event["object"], deleted=event["type"] == "DELETED")

    def _read_line(self, line: str) -> Any:
        """Only the creation, edit or deletion of one of Tidemill's own resources goes on to kopf's handlers.

        kopf spends more on an event than the operator does, and a task causes a dozen: those of its Job and pod, and
        the echoes of writes. Of these it is told only the version, from which it would resume.
        """
        event = decode(line.encode())
        body, deleted = event["object"], event["type"] == "DELETED"
        kind = _KINDS.get(body.get("kind")) if deleted or event["type"] in ("ADDED", "MODIFIED") else None
        if kind is None or (kind in RESOURCES and (deleted or self._spec_is_new(body))):
            return event
        self._take_in(kind, body, deleted=deleted)
        return {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": body["metadata"]["resourceVersion"]}}}

    def _spec_is_new(self, body: Any) -> bool:
        known = self._cache.by_uid.get(body["metadata"]["uid"])
        return known is None or known.generation < body["metadata"].get("generation", 0)

    def _take_in(self, kind: Kind, body: Any, *, deleted: bool = False) -> None:
        try:
            # A deletion carries the last state, which for a pod may be the only sight of how it ended.
            self._cache.put(kind, body)
            if deleted:
                self._cache.delete(kind, body["metadata"]["uid"])
        except Exception:
            log.exception("could not read the %s %s", kind.name, body["metadata"]["name"])

    def _scope_of(self, request: aiohttp.ClientRequest) -> Scope | None:
        return self._scopes.get(request.url.path.removeprefix(self._connection.path_prefix))

    async def _read_lists(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """kopf tells neither when a list is complete nor what is missing from it, so read the pages too."""
        query = request.url.query
        if scope := self._scope_of(request):
            self._asked_at[scope] = time.monotonic()
        response = await send(request)
        if scope is None or "watch" in query or not response.ok:
            return response
        page = decode(await response.read())
        # kopf needs only the page's version, and would spend a task on each of its objects.
        response._body = orjson.dumps(page | {"items": []})
        if "continue" not in query:
            self._listing[scope] = set()
        for body in page["items"] or ():
            self._listing[scope].add(body["metadata"]["uid"])
            self._take_in(scope[0], body)
        if not page["metadata"].get("continue"):
            self._cache.sweep(*scope, self._listing.pop(scope), int(page["metadata"]["resourceVersion"]))
            self._unlisted.discard(scope)
            if not self._unlisted:
                self.synced.set()
        return response

    async def _steady(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Turn a refusal into a lost connection, after which kopf resumes where it was, and keep it from spinning."""
        try:
            response = await send(request)
            if response.ok or response.status == 410:
                return response
            async with response:
                raise aiohttp.ClientConnectionError(str(await api_error(response)))
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("cannot watch %s: %s", request.url.path, error)
            if self._scope_of(request) is None:
                # No watch starts before discovery succeeds, and a restart of the operator would not help that.
                self._asked_at = dict.fromkeys(self._asked_at, time.monotonic())
            await asyncio.sleep(_PAUSE_AFTER_ERROR)
            raise


def _selector(kind: Kind) -> tuple[str, str, str]:
    group, _, version = kind.api_version.rpartition("/")
    return group, version, kind.plural


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiff()
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.1
    settings.networking.request_timeout, settings.networking.connect_timeout = 60, 5
    settings.networking.error_backoffs = ()
    watching = settings.watching
    watching.chunk_size = PAGE_SIZE
    watching.server_timeout, watching.client_timeout, watching.connect_timeout = 300, 330, 5
    for kind, selector in LABEL_SELECTORS.items():
        watching.label_selectors[_selector(kind)] = selector
    for kind, selector in FIELD_SELECTORS.items():
        watching.field_selectors[_selector(kind)] = selector
    return settings
