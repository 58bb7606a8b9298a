"""Stored runs, and the ControllerRevisions that they name."""

import hashlib
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import orjson

from tidemill.api.base import Json
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.adoption import revisions_named
from tidemill.store.errors import StoreError
from tidemill.store.index import Entry, entries
from tidemill.store.objects import Objects, compress, concurrently, decode, decompress, key_part
from tidemill.store.pins import pins_of_revision
from tidemill.store.records import RunFilter, RunPage

log = logging.getLogger(__name__)

REVISION_DATA = "data"
_EVERY_RUN = RunFilter()


class RunObject(NamedTuple):
    run: Json
    ended: datetime

    @classmethod
    def read(cls, data: bytes, key: str) -> "RunObject":
        stored = decode(decompress(data, key), key)
        return cls(stored["run"], parse_time(stored["endedAt"]))

    @property
    def entry(self) -> Entry:
        return Entry.of(self.run, self.ended)

    @property
    def index_keys(self) -> list[str]:
        """The namespace's entry comes first: the sweep finds the run by it."""
        return [self.entry.key(None), self.entry.key(self.run["spec"]["workflow"])]


class Runs:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    async def put_run(self, run: Json, now: datetime | None = None) -> None:
        """Store a run, or replace what was stored of it. One that has not finished counts as having ended `now`.

        Readers skip an index entry that the run's object does not bear out, so the entries are written first, and a
        write that is cut short shows the run as it was.
        """
        status = run.get("status", {})
        ended = parse_time(status["finishedAt"]) if "finishedAt" in status else now or datetime.now(UTC)
        new = RunObject(_without_managed_fields(run), ended)
        key = run_key(new.entry)
        old = await self.read_run(key)
        for name in revisions_named(status):
            # The day tells the sweep how long the revision is needed, so that it need not read every run.
            use = f"{revision_folder(name)}/{ended.astimezone(UTC).date()}"
            if not await self.objects.exists(use):
                await self.objects.put(use)
        for index_key in new.index_keys:
            await self.objects.put(index_key)
        # A run may be nested as deep as orjson writes, so it is written by itself.
        stored = {"endedAt": format_time(ended), "run": orjson.Fragment(orjson.dumps(new.run))}
        await self.objects.put(key, compress(orjson.dumps(stored)))
        if old:
            await self.objects.delete(*(each for each in reversed(old.index_keys) if each not in new.index_keys))

    async def get_run(self, name: str, uid: str | None = None) -> Json | None:
        """The newest run that had this name, or the one with this first UID."""
        part = key_part(name)
        folder = _shard(part)
        keys = [f"{folder}/{each}" async for each in self.objects.names(folder, prefix=f"{part}=")]
        keys = [key for key in keys if uid is None or key.endswith(f"={key_part(uid)}")]
        # Creation times are whole seconds, so two runs may share the latest.
        latest = [key for key in keys if key.rpartition("=")[0] == keys[-1].rpartition("=")[0]]
        found = [stored for key in latest if (stored := await self.read_run(key))]
        return max(found, key=lambda stored: stored.ended).run if found else None

    async def runs(self, wanted: RunFilter = _EVERY_RUN, before: str | None = None) -> AsyncGenerator[tuple[str, Json]]:
        """Each run with its cursor, newest logical date first unless the filter says otherwise."""
        async with aclosing(self.run_texts(wanted, before)) as texts:
            async for cursor, text in texts:
                yield cursor, orjson.loads(text)

    async def run_texts(self, wanted: RunFilter, before: str | None) -> AsyncGenerator[tuple[str, bytes]]:
        """The same as JSON, which takes far less memory while a slow client is served."""
        found = concurrently(lambda entry: self.objects.get(run_key(entry)), entries(self.objects, wanted, before))
        async with aclosing(found):
            async for entry, data in found:
                if data is not None and (text := _text_if_current(entry, data)):
                    yield entry.cursor, text

    async def list_runs(self, wanted: RunFilter = _EVERY_RUN, before: str | None = None, limit: int = 50) -> RunPage:
        page: list[Json] = []
        async with aclosing(self.runs(wanted, before)) as runs:
            async for cursor, run in runs:
                if len(page) == limit:
                    return RunPage(page, before)
                page.append(run)
                before = cursor
        return RunPage(page, None)

    async def read_run(self, key: str) -> RunObject | None:
        data = await self.objects.get(key)
        return None if data is None else RunObject.read(data, key)

    async def has_revision(self, name: str) -> bool:
        return await self.objects.exists(f"{revision_folder(name)}/{REVISION_DATA}")

    async def put_revision(self, revision: Json) -> None:
        name = revision["metadata"]["name"]
        # The sweep so finds what pins an archive, and need not read every revision.
        for pin in pins_of_revision(revision):
            await self.objects.put(f"pins/{pin}/{key_part(name)}")
        key = f"{revision_folder(name)}/{REVISION_DATA}"
        await self.objects.put(key, compress(orjson.dumps(_without_managed_fields(revision))))

    async def delete_revision(self, name: str) -> None:
        """`name` is spelled as in a key."""
        key, pins = f"revisions/{name}/{REVISION_DATA}", set[str]()
        if data := await self.objects.get(key):
            with suppress(StoreError):
                pins = pins_of_revision(decode(decompress(data, key), key))
        await self.objects.delete(key, *(f"pins/{pin}/{name}" for pin in pins))

    async def is_pinned_by_a_revision(self, key: str) -> bool:
        async with aclosing(self.objects.names(f"pins/{key}")) as names:
            async for name in names:
                if await self.objects.exists(f"revisions/{name}/{REVISION_DATA}"):
                    return True
        return False

    async def get_revision(self, name: str) -> Json | None:
        key = f"{revision_folder(name)}/{REVISION_DATA}"
        data = await self.objects.get(key)
        return None if data is None else decode(decompress(data, key), key)


def run_key(entry: Entry) -> str:
    return f"{_shard(entry.name)}/{entry.name}={entry.created}={entry.uid}"


def revision_folder(name: str) -> str:
    return f"revisions/{key_part(name)}"


def _text_if_current(entry: Entry, data: bytes) -> bytes | None:
    try:
        stored = RunObject.read(data, run_key(entry))
    except StoreError as error:
        # One damaged object must not hide the history that lies behind it.
        log.warning("%s", error)
        return None
    return orjson.dumps(stored.run) if stored.entry == entry else None


def _shard(name: str) -> str:
    return f"runs/{hashlib.sha256(name.encode()).hexdigest()[:2]}"


def _without_managed_fields(body: Json) -> Json:
    return body | {"metadata": {key: value for key, value in body["metadata"].items() if key != "managedFields"}}
