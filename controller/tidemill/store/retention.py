"""The sweep, which deletes what is older than the retention. It can be stopped at any point, and run again."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import Protocol

from tidemill.api.times import parse_time
from tidemill.store.errors import StoreError
from tidemill.store.folder import Folder
from tidemill.store.index import INDEXES, Entry, entries_below, seconds
from tidemill.store.objects import concurrently, key_part
from tidemill.store.runs import REVISION_DATA, run_key
from tidemill.store.store import NamespaceStore, Store


class Live(Protocol):
    """What is in Kubernetes now. It is asked again before each deletion, since a run may be brought back."""

    def is_live(self, namespace: str, first_uid: str) -> bool: ...

    def revisions_in_use(self, namespace: str) -> Iterable[str]: ...


async def sweep(store: Store, retention: timedelta, live: Live, now: datetime | None = None) -> int:
    """Gives the number of runs that it deleted. A namespace that is gone has no live runs, and so empties in time."""
    cutoff, deleted = (now or datetime.now(UTC)) - retention, 0
    for name, uid in await store.namespaces():
        deleted += await _Sweep(store.stored_namespace(name, uid), name, cutoff, live).run()
    if isinstance(store.backend, Folder):
        await store.backend.clear_staging()
    return deleted


class _Sweep:
    def __init__(self, stored: NamespaceStore, namespace: str, cutoff: datetime, live: Live) -> None:
        self._stored, self._objects, self._namespace = stored, stored.objects, namespace
        self._cutoff, self._live = cutoff, live
        self._without_run: set[str] = set()

    async def run(self) -> int:
        # These are listed before the index, so that a run which is stored and pruned meanwhile is not among them.
        with_logs = {*await self._objects.folders("logs"), *await self._objects.folders("chunks")}
        self._without_run = {uid for uid in with_logs if not self._is_live(uid)}
        deleted = 0
        for index in INDEXES:
            async for _, expired in concurrently(self._expire, self._old_entries(index)):
                deleted += expired
        for uid in list(self._without_run):
            if not await self._has_recent_log(uid) and not self._is_live(uid):
                await self._delete_logs(uid)
        await self._expire_revisions()
        return deleted

    def _is_live(self, uid: str) -> bool:
        return self._live.is_live(self._namespace, uid)

    async def _old_entries(self, index: str) -> AsyncGenerator[tuple[str, Entry]]:
        cutoff = seconds(self._cutoff)
        async for key, entry in entries_below(self._objects, index):
            if entry.ended < cutoff:
                yield key, entry
            else:
                self._without_run.discard(entry.uid)

    async def _expire(self, indexed: tuple[str, Entry]) -> bool:
        """The entry goes last, so that the next sweep finds what this one leaves."""
        key, entry = indexed
        try:
            stored = await self._stored.read_run(run_key(entry))
            expired = stored is not None and seconds(stored.ended) < seconds(self._cutoff)
        except StoreError as error:
            if error.cause != "damaged":
                raise
            expired = True
        if self._is_live(entry.uid):
            self._without_run.discard(entry.uid)
            return False
        if expired:
            await self._delete_logs(entry.uid)
            await self._objects.delete(run_key(entry))
        await self._objects.delete(key)
        return expired

    async def _has_recent_log(self, uid: str) -> bool:
        try:
            async with aclosing(self._stored.heads(uid)) as heads:
                async for head in heads:
                    if parse_time(head.written_at) >= self._cutoff:
                        return True
        except StoreError as error:
            if error.cause != "damaged":
                raise
        return False

    async def _delete_logs(self, uid: str) -> None:
        # Heads go first, so that none names a chunk that is gone.
        await self._objects.clear(f"logs/{uid}")
        await self._objects.clear(f"chunks/{uid}")
        self._without_run.discard(uid)

    async def _expire_revisions(self) -> None:
        """Beside a revision lies one empty object for each day on which a run that names it ended."""
        last_day = str(self._cutoff.astimezone(UTC).date())
        known, needed = set[str](), self._revisions_in_use()
        async for key in self._objects.names("revisions"):
            name, _, leaf = key.partition("/")
            if leaf == REVISION_DATA:
                known.add(name)
            elif leaf >= last_day:
                needed.add(name)
            else:
                await self._objects.delete(f"revisions/{key}")
        for name in known - needed:
            unused = [leaf async for leaf in self._objects.names(f"revisions/{name}")] == [REVISION_DATA]
            if unused and name not in self._revisions_in_use():
                await self._stored.delete_revision(name)

    def _revisions_in_use(self) -> set[str]:
        return set(map(key_part, self._live.revisions_in_use(self._namespace)))
