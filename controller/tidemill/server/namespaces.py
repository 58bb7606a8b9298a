"""The UIDs of the watched namespaces, which keep the history of one apart from that of a later one with its name."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.kube.client import Client
from tidemill.kube.errors import KubeError
from tidemill.kube.transport import HttpTransport
from tidemill.kube.watch import Changed, Listed, list_and_watch
from tidemill.server.health import Health

NAMESPACE = Kind("Namespace", "v1", "namespaces")
# A namespace takes at least this long to be deleted.
_READ_EVERY = 5.0


class _Reading(NamedTuple):
    uid: str | None
    created: str
    asked_at: float


class Namespaces:
    def __init__(self, transport: HttpTransport, watched: tuple[str, ...], health: Health) -> None:
        self._transport, self._api, self._watched, self._health = transport, Client(transport), watched, health
        self._uids: dict[str, str] = {}
        self._readings: dict[str, _Reading] = {}
        self._reading = asyncio.Lock()
        self.listed = asyncio.Event()

    def watches(self, name: str) -> bool:
        return not self._watched or name in self._watched

    def uid_of(self, name: str) -> str | None:
        return self._uids.get(name)

    async def uid_for(self, name: str, created: str, seen_at: float) -> str | None:
        """The UID of the very namespace in which an object was seen, or None if that is gone. A watch may be behind."""
        async with self._reading:
            if name not in self._readings or self._readings[name].asked_at <= seen_at:
                asked_at, metadata = time.monotonic(), await self._metadata(name)
                self._readings[name] = _Reading(metadata.get("uid"), metadata.get("creationTimestamp", ""), asked_at)
            reading = self._readings[name]
        return reading.uid if reading.created <= created else None

    async def follow_forever(self) -> None:
        await (self._read_forever() if self._watched else self._watch_forever())

    async def _read_forever(self) -> None:
        """A server for a few namespaces has no right to list the others."""
        while True:
            for name in self._watched:
                try:
                    self._note(name, (await self._metadata(name)).get("uid"))
                    self._health.note_watch(NAMESPACE.path(None, name), None)
                except KubeError as error:
                    self._health.note_watch(NAMESPACE.path(None, name), error)
            self.listed.set()
            await asyncio.sleep(_READ_EVERY)

    async def _watch_forever(self) -> None:
        path = NAMESPACE.path(None)
        async for news in list_and_watch(self._transport, path, partial(self._health.note_watch, path)):
            if isinstance(news, Listed):
                for name in [name for name, uid in self._uids.items() if uid not in news.uids]:
                    self._note(name, None)
                self.listed.set()
            else:
                for body, deleted in (
                    news.events if isinstance(news, Changed) else ((each, False) for each in news.items)
                ):
                    self._note(body["metadata"]["name"], None if deleted else body["metadata"]["uid"])

    def _note(self, name: str, uid: str | None) -> None:
        if uid:
            self._uids[name] = uid
        else:
            self._uids.pop(name, None)
            self._readings.pop(name, None)

    async def _metadata(self, name: str) -> Json:
        metadata: Json = (await self._api.get(NAMESPACE, "", name) or {}).get("metadata", {})
        return metadata
