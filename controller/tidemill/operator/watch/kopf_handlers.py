"""Tidemill's five kinds on kopf: an `on.event` handler each, and the end of each list, which kopf does not tell."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import aiohttp
import kopf

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.names import GROUP
from tidemill.kube.backoff import Backoff
from tidemill.kube.client import PAGE_SIZE
from tidemill.kube.connection import Connection
from tidemill.kube.errors import KubeError
from tidemill.kube.watch import LONGEST_SILENCE, WATCH_SECONDS, Listed
from tidemill.operator.cache.objects import RESOURCES
from tidemill.operator.watch.kopf_session import open_session

log = logging.getLogger(__name__)

_WEDGED_AFTER = 600
# Unused without peering, but kopf would look up the user's name, which a container may lack.
_IDENTITY: Any = "tidemill"


@dataclass
class _List:
    """The latest list of one kind in one namespace, or in all."""

    kind: Kind
    namespace: str | None
    uids: set[str] = field(default_factory=set)
    unhandled: set[tuple[str, str]] = field(default_factory=set)
    """The UID and version of each listed object that kopf has yet to hand over."""
    version: str = ""
    """Empty until the last page has come."""


class KopfHandlers:
    def __init__(
        self,
        connection: Connection,
        namespaces: tuple[str, ...],
        on_object: Callable[[Kind, Json, bool], None],
        on_listed: Callable[[Kind, str | None, Listed], None],
        report: Callable[[str, KubeError | None], None],
    ) -> None:
        self._connection, self._namespaces = connection, namespaces
        self._on_object, self._on_listed, self._report = on_object, on_listed, report
        self._lists = {kind.path(each): _List(kind, each) for kind in RESOURCES for each in namespaces or (None,)}
        self._asked_at = dict.fromkeys(self._lists, time.monotonic())

    def wedged(self) -> str | None:
        """Every watch is renewed each minute, and retried within seconds if the API server is away."""
        silent = [path for path, at in self._asked_at.items() if time.monotonic() - at > _WEDGED_AFTER]
        return f"the watch on {self._lists[silent[0]].kind.plural} has stopped" if silent else None

    async def run_forever(self, on_start: Callable[[], None]) -> None:
        """kopf exits on errors that a new list cures, so it is started again whenever it ends."""
        backoff = Backoff()
        while True:
            await backoff.before_attempt()
            async with open_session(self._connection, self._asked, self._read_page) as session:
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
            cause = next((end for end in ends if isinstance(end, Exception)), None)
            # The session has reported a request that failed.
            if not isinstance(cause, aiohttp.ClientConnectionError):
                log.warning("restarting kopf's watches: %s", cause)

    def _registry(self, session: aiohttp.ClientSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(aiohttp_session=session, server=self._connection.server)

        for kind in RESOURCES:
            kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(self._on_event)
        return registry

    async def _on_event(self, *, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        body = cast(Json, event["object"])
        uid, version = body["metadata"]["uid"], body["metadata"]["resourceVersion"]
        latest = self._lists[param.path(body["metadata"]["namespace"] if self._namespaces else None)]
        # kopf queues events by object, so one from before a gap can come after the list that lacks its object.
        gone = bool(latest.version) and uid not in latest.uids and int(version) <= int(latest.version)
        self._on_object(param, body, gone or event["type"] == "DELETED")
        if (uid, version) in latest.unhandled:
            latest.unhandled.remove((uid, version))
            self._finish(latest)

    def _read_page(self, path: str, page: Json, is_first: bool) -> None:
        latest = self._lists[path]
        if is_first:
            latest = self._lists[path] = _List(latest.kind, latest.namespace)
        for metadata in (each["metadata"] for each in page["items"]):
            latest.uids.add(metadata["uid"])
            latest.unhandled.add((metadata["uid"], metadata["resourceVersion"]))
        if not page["metadata"].get("continue"):
            latest.version = page["metadata"]["resourceVersion"]
            self._finish(latest)

    def _finish(self, latest: _List) -> None:
        if latest.version and not latest.unhandled:
            self._on_listed(latest.kind, latest.namespace, Listed(latest.uids, latest.version))

    def _asked(self, path: str, error: KubeError | None) -> None:
        # Any other path is discovery's. No watch starts before that succeeds, and a restart would not help it.
        self._asked_at |= dict.fromkeys([path] if path in self._lists else self._lists, time.monotonic())
        self._report(path, error)


class _NoDiff(kopf.DiffBaseStorage):
    """Spares a deep copy of every object, which only kopf's change handlers need."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiff()
    # kopf removes the finalizer that it takes for its own, and the default name may be another operator's.
    settings.persistence.finalizer = f"{GROUP}/unused"
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.1
    # kopf would drop an object's events during these delays.
    settings.queueing.error_delays = ()
    settings.networking.request_timeout, settings.networking.connect_timeout = 60, 5
    settings.networking.error_backoffs = ()
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout, settings.watching.inactivity_timeout = WATCH_SECONDS, LONGEST_SILENCE
    return settings
