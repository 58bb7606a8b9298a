"""The StoreKeys: renewing them, and checking the key that a request brings.

The API server's proxy does not tell a Service who is calling. So RBAC decides who may read a StoreKey, and a caller
proves that right by showing the key.
"""

import asyncio
import hmac
import logging
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import get_args

from tidemill.api.base import Json
from tidemill.api.kinds import STORE_KEY
from tidemill.api.limits import KEY_LIFETIME_SECONDS
from tidemill.api.store_key import WANTED, Access, ServiceAddress
from tidemill.api.times import format_time, parse_time
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.transport import HttpTransport
from tidemill.kube.watch import Changed, Listed, list_and_watch
from tidemill.store.errors import StoreError
from tidemill.store.store import Store

log = logging.getLogger(__name__)

_LIFETIME = timedelta(seconds=KEY_LIFETIME_SECONDS)
# Another replica's clock may be ahead.
_CLOCK_SKEW = timedelta(minutes=1)
_LOOK_EVERY_SECONDS = 1
_RETRY_AFTER = timedelta(seconds=15)
_LIST_STORE_EVERY_SECONDS = 60


class Keys:
    def __init__(
        self,
        transport: HttpTransport,
        namespaces: Sequence[str] | None,
        uid_of: Callable[[str], str | None],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """`uid_of` gives a Namespace's UID, or None if it does not exist or is not watched."""
        self._transport, self._api, self._uid_of, self._clock = transport, Client(transport), uid_of, clock
        self._unlisted: set[str | None] = set(namespaces) if namespaces else {None}
        self._objects: dict[tuple[str, str], Json] = {}
        self._retry_at: dict[str, datetime] = {}
        self._with_history: list[tuple[str, str]] = []
        self.listed = asyncio.Event()

    def admit(self, namespace: str, access: Access, shown: str) -> str | None:
        """The Namespace's UID, if `shown` is one of its keys for this access."""
        uid = self._uid_of(namespace)
        valid = (key["value"].encode() for key in self._valid(namespace, access))
        return uid if any(hmac.compare_digest(key, shown.encode(errors="replace")) for key in valid) else None

    async def watch_forever(self) -> None:
        await asyncio.gather(*map(self._watch, list(self._unlisted)))

    async def renew_forever(self, service: ServiceAddress, wanted: Callable[[], Iterable[str]], store: Store) -> None:
        """Keep keys in the `wanted` namespaces, and in those of which something is stored."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_history(store))
            await self.listed.wait()
            while True:
                remembered = (name for name, uid in self._with_history if self._uid_of(name) == uid)
                # A key that was left to expire would look like a server that is down.
                for namespace in {*wanted(), *remembered, *(name for name, _ in self._objects)}:
                    await self.renew(namespace, service)
                await asyncio.sleep(_LOOK_EVERY_SECONDS)

    async def renew(self, namespace: str, service: ServiceAddress) -> None:
        """Add a key once the newest is half spent. The one before it stays valid for clients that have just read it."""
        now, uid, address = self._clock(), self._uid_of(namespace), service.manifest()
        if uid is None or self._retry_at.get(namespace, now) > now:
            return
        self._retry_at.pop(namespace, None)
        for access in get_args(Access):
            valid, there = self._valid(namespace, access), self._objects.get((namespace, access))
            fresh = valid and parse_time(valid[0]["expiresAt"]) - now > _LIFETIME / 2
            if there and fresh and there["spec"]["service"] == address:
                continue
            key = {"value": f"{uid}.{secrets.token_urlsafe(32)}", "expiresAt": format_time(now + _LIFETIME)}
            body = {"metadata": {"name": access}, "spec": {"service": address, "keys": [key, *valid[:1]]}}
            try:
                if there:
                    self._note(await self._api.merge(STORE_KEY, namespace, access, body))
                else:
                    self._note(await self._api.create(STORE_KEY, namespace, body))
            except KubeError as error:
                self._retry_at[namespace] = now + _RETRY_AFTER
                if not (isinstance(error, ApiError) and "being terminated" in str(error)):
                    log.warning("cannot write the StoreKey %s/%s: %s", namespace, access, error)
                return

    def _valid(self, namespace: str, access: Access) -> list[Json]:
        """A key starts with its Namespace's UID, so it opens nothing in a later namespace of the same name."""
        now, uid, valid = self._clock(), self._uid_of(namespace), []
        for key in self._objects.get((namespace, access), {}).get("spec", {}).get("keys", ()):
            # A namespace's admin can edit the object, but cannot so keep a key for after their rights have ended.
            with suppress(ValueError, TypeError):
                in_time = now < parse_time(key["expiresAt"]) <= now + _LIFETIME + _CLOCK_SKEW
                if in_time and uid and key["value"].startswith(f"{uid}."):
                    valid.append(key)
        return valid

    def _note(self, body: Json, deleted: bool = False) -> None:
        metadata = body["metadata"]
        place, version = (metadata["namespace"], metadata["name"]), int(metadata["resourceVersion"])
        # The reply to a write may be ahead of the watch.
        if place[1] not in (*get_args(Access), WANTED) or version < self._objects.get(place, {}).get("version", 0):
            return
        if deleted:
            self._objects.pop(place, None)
        else:
            self._objects[place] = {"uid": metadata["uid"], "version": version, "spec": body.get("spec", {})}

    async def _watch(self, namespace: str | None) -> None:
        def report(error: KubeError | None) -> None:
            if error:
                log.warning("cannot watch StoreKeys: %s", error)

        async for news in list_and_watch(self._transport, STORE_KEY.path(namespace), report):
            if isinstance(news, Listed):
                for place, held in list(self._objects.items()):
                    if namespace in (None, place[0]) and held["uid"] not in news.uids:
                        del self._objects[place]
                self._unlisted.discard(namespace)
                if not self._unlisted:
                    self.listed.set()
            elif isinstance(news, Changed):
                for body, deleted in news.events:
                    self._note(body, deleted)
            else:
                for body in news.items:
                    # After a restore of etcd, a list is right although its versions are older.
                    self._objects.pop((body["metadata"]["namespace"], body["metadata"]["name"]), None)
                    self._note(body)

    async def _follow_history(self, store: Store) -> None:
        while True:
            with suppress(StoreError):
                self._with_history = await store.namespaces()
            await asyncio.sleep(_LIST_STORE_EVERY_SECONDS)
