"""Storing one run as it starts, goes on, ends or is deleted, and marking it once all of it is stored."""

import asyncio
import sys
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple

import orjson

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.engine.cluster.adoption import revisions_named
from tidemill.engine.cluster.deletion import is_settled, is_stored, stored_mark
from tidemill.engine.cluster.stored import Stored, StoredRun
from tidemill.engine.cluster.task_pages import made_whole, pages_named, statuses_in
from tidemill.engine.common.status import time_in
from tidemill.kube.errors import ApiError
from tidemill.server.copying.context import Context
from tidemill.server.copying.deleted_run import as_ended
from tidemill.server.copying.run_logs import RunLogs
from tidemill.server.health import pauses, wait_at_most
from tidemill.store.errors import StoreError
from tidemill.store.store import NamespaceStore

# If a run is deleted while no server watches, the store has it as it was this long before.
STORE_AGAIN_AFTER = 30.0
# The watch of pods may be this far behind that of runs.
PODS_LAG = 5.0
# The operator keeps a succeeded Job this long, so the pods of an older run are not missed.
_JOBS_ARE_KEPT = timedelta(days=1)


class RunFacts(NamedTuple):
    first_uid: str
    revisions: tuple[str, ...]
    has_status: bool
    is_finished: bool
    mark: str | None
    """The mark that it should have, once it has no work left."""
    is_marked: bool
    needs_no_copy: bool
    """It came from the store and is unchanged, is a duplicate that would hide the run of its name, or is one-off."""
    tasks: dict[str, str]
    """Their names by label."""
    has_pages: bool
    """If so, `tasks` lacks those that are sealed."""

    @classmethod
    def of(cls, run: StoredRun) -> "RunFacts":
        status, is_brought_back = run.status, "broughtBackAt" in run.status
        return cls(
            first_uid=run.first_uid,
            revisions=tuple(map(sys.intern, revisions_named(status))),
            has_status=bool(status),
            is_finished=status.get("phase") in FINISHED,
            mark=stored_mark(run) if is_settled(run) else None,
            is_marked=is_brought_back or is_stored(run),
            needs_no_copy=is_brought_back or status.get("reason") == Reason.DUPLICATE or _is_one_off(run),
            tasks=_by_label(tuple(status.get("tasks", ()))),
            has_pages=bool(pages_named(status)),
        )


def _is_one_off(run: StoredRun) -> bool:
    """The run of `tidemill doctor`, or of an install of packages. A label alone would let a starter hide any run."""
    workflow = run.spec.get("workflow", "")
    return any(label in run.labels and workflow.startswith(start) for label, start in names.ONE_OFF_PREFIXES.items())


@lru_cache(maxsize=128)
def _by_label(tasks: tuple[str, ...]) -> dict[str, str]:
    """The runs of a workflow share one such table."""
    return {names.label_value(name): name for name in tasks}


class RunCopy:
    def __init__(self, context: Context, body: Json, knows_its_pods: Callable[["RunCopy"], Awaitable[bool]]) -> None:
        metadata = body["metadata"]
        self.namespace, self.name, self.uid = sys.intern(metadata["namespace"]), metadata["name"], metadata["uid"]
        self._context, self._knows_its_pods = context, knows_its_pods
        self._created, self._seen_at = metadata["creationTimestamp"], time.monotonic()
        self.facts = RunFacts.of(Stored.of(kinds.RUN, body))
        self.is_deleted = self._is_due = False
        self._mark_in_store: str | None = None
        self._store: NamespaceStore | None = None
        self._logs: RunLogs | None = None
        self._urgent: asyncio.Event | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def logs(self) -> RunLogs:
        self._logs = self._logs or RunLogs(self._context, self.namespace, self.name, self._find_store, self._is_over)
        return self._logs

    def update(self, body: Json) -> None:
        earlier, self.facts = self.facts, RunFacts.of(Stored.of(kinds.RUN, body))
        if self._urgent and (earlier.revisions, earlier.mark) != (self.facts.revisions, self.facts.mark):
            self._urgent.set()
        self.look()

    def look(self, after: asyncio.Task[None] | None = None) -> asyncio.Task[None] | None:
        """`after` stores a deleted run of the same name, which may be this one from before a restore."""
        self._is_due = True
        if not self._task and (after or self._has_work()):
            self._task = self._context.start(self._work(after), f"the run {self.namespace}/{self.name}")
        return self._task

    def delete(self, packed: bytes | None) -> asyncio.Task[None]:
        """`packed` is its last state. Without that, the store's copy is ended."""
        self.is_deleted = True
        if self._urgent:
            self._urgent.set()
        return self._context.start(self._store_deleted(packed), f"the deleted run {self.namespace}/{self.name}")

    def _is_over(self) -> bool:
        return self.is_deleted or self.facts.is_finished

    def _has_work(self) -> bool:
        facts = self.facts
        if facts.is_marked:
            return not facts.needs_no_copy and facts.mark != self._mark_in_store
        return bool(facts.mark or facts.revisions)

    async def _work(self, after: asyncio.Task[None] | None) -> None:
        self._urgent = urgent = asyncio.Event()
        try:
            if after:
                await asyncio.wait([after])
            while self._is_due and self._has_work() and not self.is_deleted:
                self._is_due = False
                urgent.clear()
                if (store := await self._find_store()) is None:
                    return
                if not self.facts.mark:
                    await self._in_turn(partial(self._store_as_it_is, store))
                    await wait_at_most(urgent, STORE_AGAIN_AFTER)
                elif not (self.facts.is_marked and await self._is_in(store)):
                    await self._store_for_good(store, urgent)
        finally:
            self._task = self._urgent = None

    async def _is_in(self, store: NamespaceStore) -> bool:
        """A mark may be from another store, as after a move from the volume to a bucket."""
        async with self._context.run_turns[True]:
            with suppress(StoreError):
                stored = await self._context.health.with_store(partial(store.get_run, self.name, self.facts.first_uid))
                self._mark_in_store = stored_mark(Stored.of(kinds.RUN, stored)) if stored else None
        return self._mark_in_store == self.facts.mark

    async def _store_for_good(self, store: NamespaceStore, urgent: asyncio.Event) -> None:
        began, waits, is_shown = time.monotonic(), pauses(), self.facts.is_marked
        while not (
            self.logs.idle.is_set()
            and await self._in_turn(partial(self._knows_its_pods, self))
            and self.logs.idle.is_set()
        ):
            if self.logs.idle.is_set():
                await wait_at_most(urgent, next(waits))
            else:
                await wait_at_most(self.logs.idle, PODS_LAG)
            if urgent.is_set():
                return
            # A log that hangs holds up only the mark.
            if not is_shown and time.monotonic() - began >= PODS_LAG:
                is_shown = True
                await self._in_turn(partial(self._store_as_it_is, store))
        await self._in_turn(partial(self._store_and_mark, store, self.facts.mark), unless=urgent)

    async def _store_as_it_is(self, store: NamespaceStore) -> None:
        if not self.facts.needs_no_copy and (body := await self._read()):
            await self._put(store, body)

    async def _store_and_mark(self, store: NamespaceStore, mark: str | None) -> None:
        body = await self._read()
        if body is None or (facts := RunFacts.of(run := Stored.of(kinds.RUN, body))).mark != mark:
            return
        if not facts.needs_no_copy:
            await self._record_missed_logs(store, run)
            await self._put(store, body)
        self._mark_in_store = mark
        if not facts.is_marked:
            metadata = {"resourceVersion": str(run.resource_version), "annotations": {names.STORED_ANNOTATION: mark}}
            try:
                await self._context.api.merge(kinds.RUN, self.namespace, self.name, {"metadata": metadata})
                self._context.metrics.marks.inc()
            except ApiError as error:
                # The watch tells of the change or the deletion that came first.
                if error.code not in (404, 409):
                    raise
        if self.logs.idle.is_set():
            self._logs = None

    async def _store_deleted(self, packed: bytes | None) -> None:
        now = datetime.now(UTC)
        if self._task:
            await asyncio.wait([self._task])
        if (store := await self._find_store()) is None:
            return
        async with self._context.run_turns[False]:
            if packed:
                body = orjson.loads(zlib.decompress(packed))
            else:
                body = await self._context.health.with_store(partial(store.get_run, self.name, self.facts.first_uid))
            if body is None or body["metadata"]["uid"] != self.uid:
                return
            body = await self._context.health.until_it_works(partial(self._whole, store, body))
            ended = as_ended(body, now, is_last_state=bool(packed))
            await self._context.health.until_it_works(partial(self._put, store, ended))
        self._context.start(self._close_logs(store, Stored.of(kinds.RUN, body)), f"the logs of {self.name}")

    async def _close_logs(self, store: NamespaceStore, run: StoredRun) -> None:
        await asyncio.sleep(PODS_LAG)
        await self.logs.idle.wait()
        await self._record_missed_logs(store, run)

    async def _record_missed_logs(self, store: NamespaceStore, run: StoredRun) -> None:
        now = datetime.now(UTC)
        if now - (time_in(run.status, "finishedAt") or now) < _JOBS_ARE_KEPT:
            await self.logs.record_missed(store, run.first_uid, run.status)

    async def _whole(self, store: NamespaceStore, body: Json) -> Json:
        """The deleted run with the tasks of those pages that were copied in time."""
        if not (named := pages_named(body["status"])):
            return body
        await self._put_revisions(store, body)
        found = {name: await self._context.health.with_store(partial(store.get_revision, name)) for name in named}
        return made_whole(body, {name: statuses_in(page) for name, page in found.items() if page})

    async def _put(self, store: NamespaceStore, body: Json) -> None:
        """Revisions come first, since they go the moment that their run or Workflow is deleted."""
        await self._put_revisions(store, body)
        await self._context.health.with_store(partial(store.put_run, body))

    async def _put_revisions(self, store: NamespaceStore, body: Json) -> None:
        with_store = self._context.health.with_store
        for name in revisions_named(body.get("status", {})):
            if not await with_store(partial(store.has_revision, name)) and (
                revision := await self._context.api.get(kinds.REVISION, self.namespace, name)
            ):
                await with_store(partial(store.put_revision, revision))

    async def _read(self) -> Json | None:
        """No run's body is kept in memory, since thousands may wait their turn."""
        body = await self._context.api.get(kinds.RUN, self.namespace, self.name)
        return body if body and body["metadata"]["uid"] == self.uid else None

    async def _in_turn(self, step: Callable[[], Awaitable[object]], unless: asyncio.Event | None = None) -> object:
        async def attempt() -> object:
            async with self._context.run_turns[self.facts.is_finished]:
                return None if self.is_deleted or (unless and unless.is_set()) else await step()

        return await self._context.health.until_it_works(attempt)

    async def _find_store(self) -> NamespaceStore | None:
        """None if the run's namespace is gone, since nobody could read what is stored for that."""
        if self._store is None:
            find = partial(self._context.namespaces.uid_for, self.namespace, self._created, self._seen_at)
            if uid := await self._context.health.until_it_works(find):
                self._store = self._context.store.namespace(self.namespace, uid)
        return self._store
