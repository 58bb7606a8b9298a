"""The index of runs: empty objects whose keys sort by logical date, newest first."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime
from typing import NamedTuple, get_args

from tidemill.api.base import Json
from tidemill.api.run import RunPhase
from tidemill.api.times import parse_time
from tidemill.store.objects import Objects, key_part
from tidemill.store.records import RunFilter, identity_of, logical_date_of

PHASES: tuple[str, ...] = get_args(RunPhase)
CURSOR = re.compile(r"[0-9]{6}/[0-9]{2}/[0-9]{12}=[-a-z0-9_.]{1,80}=[0-9]{12}=[-a-z0-9_.]{1,80}")
INDEXES = ("index", "workflows")
"""The folders of the namespace's index and of its workflows' indexes."""
_ENTRY = re.compile(rf"{CURSOR.pattern}=[0-9]{{12}}")
_KEY = re.compile(rf"(?:[^/]+/)?([a-z]+)/({_ENTRY.pattern})")
_FEW = 100
_REVERSED = str.maketrans("0123456789", "9876543210")


class Entry(NamedTuple):
    """Its fields are spelled as in a key."""

    date: str
    name: str
    created: str
    uid: str
    ended: str
    phase: str

    @classmethod
    def of(cls, run: Json, ended: datetime) -> "Entry":
        identity = identity_of(run)
        return cls(
            newest_first(parse_time(logical_date_of(run))),
            key_part(run["metadata"]["name"]),
            seconds(parse_time(identity["creationTimestamp"])),
            key_part(identity["uid"]),
            seconds(ended),
            run.get("status", {}).get("phase", "Queued"),
        )

    @property
    def cursor(self) -> str:
        """A rerun changes the run's end and phase, and must not change its place."""
        return f"{self.date}={self.name}={self.created}={self.uid}"

    def key(self, workflow: str | None) -> str:
        return f"{_folder(workflow, self.phase)}/{self.cursor}={self.ended}"


def cursor_of(run: Json) -> str:
    """The place of a live or stored run in the history: a page that is asked for with it starts after that run."""
    return Entry.of(run, datetime.fromtimestamp(0, UTC)).cursor


def seconds(moment: datetime) -> str:
    return f"{max(0, int(moment.timestamp())):012}"


def newest_first(date: datetime) -> str:
    """Stores list upwards, so each digit is taken from 9. The month and the day are folders, to keep those small."""
    date = date.astimezone(UTC)
    return f"{date.year:04}{date:%m/%d/%H%M%S%f}".translate(_REVERSED)


def date_in(entry: Entry) -> datetime:
    return datetime.strptime(entry.date.translate(_REVERSED), "%Y%m/%d/%H%M%S%f").replace(tzinfo=UTC)


def _folder(workflow: str | None, phase: str) -> str:
    scope = "index" if workflow is None else f"workflows/{key_part(workflow)}"
    return f"{scope}/{key_part(phase.lower())}"


async def entries(objects: Objects, wanted: RunFilter, before: str | None = None) -> AsyncGenerator[Entry]:
    """Each phase has an index of its own, so a rare phase is found as quickly as a common one."""
    # In a key, "=" follows the date and the cursor. The next character is ">", which so follows all such keys.
    low = newest_first(wanted.end) if wanted.end else ""
    high = f"{newest_first(wanted.start)}>" if wanted.start else "z"
    if before:
        low, high = (low, min(high, f"{before}=")) if wanted.oldest_first else (max(low, f"{before}>"), high)
    between, first = (_downwards, max) if wanted.oldest_first else (_upwards, min)

    async def of_phase(phase: str) -> AsyncGenerator[Entry]:
        async with aclosing(between(objects, _folder(wanted.workflow, phase), low, high)) as names:
            async for name in names:
                if _ENTRY.fullmatch(name):
                    yield Entry._make([*name.split("="), phase])

    async with AsyncExitStack() as stack:
        phases = [phase for phase in PHASES if phase in (wanted.phases or PHASES)]
        sources = {phase: await stack.enter_async_context(aclosing(of_phase(phase))) for phase in phases}
        firsts = await asyncio.gather(*(anext(source, None) for source in sources.values()), return_exceptions=True)
        if errors := [each for each in firsts if isinstance(each, BaseException)]:
            raise errors[0]
        heads = [each for each in firsts if isinstance(each, Entry)]
        while heads:
            entry = first(heads, key=lambda each: f"{each.cursor}=")
            yield entry
            heads.remove(entry)
            if following := await anext(sources[entry.phase], None):
                heads.append(following)


async def entries_below(objects: Objects, index: str) -> AsyncGenerator[tuple[str, Entry]]:
    """Every entry of one of the `INDEXES`, with its key."""
    async for name in objects.names(index):
        if found := _KEY.fullmatch(name):
            yield f"{index}/{name}", Entry._make([*found[2].split("="), found[1].title()])


async def _upwards(objects: Objects, folder: str, low: str, high: str) -> AsyncGenerator[str]:
    async with aclosing(objects.names(folder, after=low)) as names:
        async for name in names:
            if name >= high:
                return
            yield name


async def _downwards(objects: Objects, folder: str, low: str, high: str, parent: str = "") -> AsyncGenerator[str]:
    """No store lists downwards. So a few keys are read at once, and many by month and then by day."""
    is_day, few = parent.count("/") == 2, list[str]()
    # What is in the parent starts with a digit. SeaweedFS skips a folder whose own name is the offset.
    within = max(low, parent and f"{parent}-"), min(high, f"{parent}z")
    async with aclosing(_upwards(objects, folder, *within)) as names:
        async for name in names:
            few.append(name)
            if len(few) > _FEW and not is_day:
                break
        else:
            for name in reversed(few):
                yield name
            return
    for inner in reversed(await objects.folders(f"{folder}/{parent}".rstrip("/"))):
        if low[: len(path := f"{parent}{inner}/")] <= path < high:
            async for name in _downwards(objects, folder, low, high, path):
                yield name
