"""How a workflow's runs ended on each day, from the index alone. No run is read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import aclosing
from datetime import UTC, datetime, tzinfo

from tidemill.api.base import Json
from tidemill.api.times import parse_bounds, parse_time
from tidemill.store.index import Entry, date_in, entries, newest_first
from tidemill.store.objects import Objects
from tidemill.store.records import DayCounts, RunFilter

_NOT_YET = datetime(9999, 1, 1, tzinfo=UTC)


def live_entry(run: Json) -> Entry:
    ended = run.get("status", {}).get("finishedAt")
    return Entry.of(run, parse_time(ended) if ended else _NOT_YET)


class DayCounter:
    """Each logical date counts once, as the run that ended last, so a backfill mends a failed day."""

    def __init__(self, zone: tzinfo, live: Iterable[Entry]) -> None:
        self._zone, self._counts = zone, defaultdict[str, Counter[str]](Counter)
        self._day, self._low, self._high = "", "", ""
        self._held: Entry | None = None
        self._live_uids = set[str]()
        self._of_live_dates = defaultdict[str, list[Entry]](list)
        for entry in live:
            self._live_uids.add(entry.uid)
            self._of_live_dates[entry.date].append(entry)

    def add(self, stored: Entry) -> None:
        """Those of one logical date must follow each other."""
        # The store's copy of a live run may be from before a rerun.
        if stored.uid in self._live_uids:
            return
        if stored.date in self._of_live_dates:
            self._of_live_dates[stored.date].append(stored)
        elif self._held and self._held.date == stored.date:
            self._held = max(self._held, stored, key=_standing)
        else:
            self._count(self._held)
            self._held = stored

    def finish(self) -> DayCounts:
        for entry in (self._held, *(max(each, key=_standing) for each in self._of_live_dates.values())):
            self._count(entry)
        return {day: dict(counts) for day, counts in self._counts.items()}

    def _count(self, entry: Entry | None) -> None:
        if entry is None:
            return
        # Reading a date costs far more than comparing its text.
        if not self._low <= entry.date <= self._high:
            self._day = date_in(entry).astimezone(self._zone).date().isoformat()
            self._high, self._low = map(newest_first, parse_bounds(self._day, self._zone))
        self._counts[self._day][entry.phase] += 1


def _standing(entry: Entry) -> tuple[bool, str, str]:
    """A run that was skipped as a duplicate or as late is `Cancelled`, and says nothing of the data."""
    return entry.phase != "Cancelled", entry.ended, entry.created


async def count_days(objects: Objects, wanted: RunFilter, zone: tzinfo, live: Iterable[Entry]) -> DayCounts:
    counter = DayCounter(zone, live)
    async with aclosing(entries(objects, wanted)) as stored:
        async for entry in stored:
            counter.add(entry)
    return counter.finish()
