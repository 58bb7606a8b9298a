"""The watches, which only feed the cache: Tidemill's own kinds through kopf, and the others through `kube.watch`."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.daemon.outage import OutageLog
from tidemill.kube.connection import Connection
from tidemill.kube.transport import HttpTransport
from tidemill.kube.watch import Changed, Listed, Page, list_and_watch
from tidemill.operator.cache.objects import RESOURCES, WATCHED, Cache
from tidemill.operator.watch.kopf_handlers import KopfHandlers

log = logging.getLogger(__name__)

LABEL_SELECTORS = {
    kinds.JOB: names.WORKFLOW_LABEL,
    kinds.POD: names.WORKFLOW_LABEL,
    kinds.REVISION: names.WORKFLOW_LABEL,
}
FIELD_SELECTORS = {kinds.EVENT: "type=Warning"}


class Watches:
    def __init__(
        self, connection: Connection, transport: HttpTransport, cache: Cache, namespaces: tuple[str, ...]
    ) -> None:
        self._transport, self._cache, self._outage = transport, cache, OutageLog()
        self._unlisted = {(kind, each) for kind in WATCHED for each in namespaces or (None,)}
        self._kopf = KopfHandlers(connection, namespaces, self._take_in, self._listed, self._outage.report)
        self.wedged = self._kopf.wedged
        self.synced = asyncio.Event()
        """Set once the cache holds every kind in full."""

    async def run_forever(self, on_kopf_start: Callable[[], None]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._kopf.run_forever(on_kopf_start))
            for kind, namespace in self._unlisted:
                if kind not in RESOURCES:
                    tasks.create_task(self._follow(kind, namespace))

    async def _follow(self, kind: Kind, namespace: str | None) -> None:
        path, selectors = kind.path(namespace), (LABEL_SELECTORS.get(kind, ""), FIELD_SELECTORS.get(kind, ""))
        async for news in list_and_watch(self._transport, path, partial(self._outage.report, path), *selectors):
            match news:
                case Changed(events):
                    for body, deleted in events:
                        self._take_in(kind, body, deleted)
                case Page(items):
                    for body in items:
                        self._take_in(kind, body, False)
                case Listed():
                    self._listed(kind, namespace, news)

    def _take_in(self, kind: Kind, body: Json, deleted: bool) -> None:
        try:
            # A deletion carries the last state, which for a pod may be the only sight of how it ended.
            self._cache.put(kind, body)
            if deleted:
                self._cache.delete(kind, body["metadata"]["uid"])
        except Exception:
            log.exception("could not read the %s %s", kind.name, body["metadata"]["name"])

    def _listed(self, kind: Kind, namespace: str | None, listed: Listed) -> None:
        self._cache.sweep(kind, namespace, listed.uids, int(listed.version))
        self._unlisted.discard((kind, namespace))
        if not self._unlisted:
            self.synced.set()
