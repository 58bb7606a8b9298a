"""A Dataset's log: the newest events in its status, and in pages the older ones that a consumer has yet to take."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import accumulate, dropwhile, takewhile
from operator import itemgetter

from tidemill.api.dataset import DatasetEvent, DatasetStatus, PageEntry
from tidemill.api.limits import MAX_DATASET_DATES, MAX_DATASET_EVENTS
from tidemill.api.times import format_time, parse_time, parse_user_time
from tidemill.engine.cluster.decision import AdoptPage, DeletePage, Effects, MetricSample
from tidemill.engine.cluster.event_pages import Page, by_day, page_manifest
from tidemill.engine.cluster.stored import StoredDataset
from tidemill.engine.common.status import stored_size
from tidemill.engine.dataset.event_dates import date_text, span_of
from tidemill.engine.dataset.sequences import Sequences

_ALWAYS_LISTED = _PAGE_LENGTH = 100
_ALWAYS_LISTED_BYTES, _PAGE_BYTES = 400_000, 200_000
# An event stays in the status while its sender still offers it, so further events must wait with their senders.
_MOST_UNACKNOWLEDGED, _MOST_OBJECT_BYTES = 500, 1_000_000
# An event may have a consumer that the watch of Workflows has yet to show.
_WATCH_LAG = timedelta(minutes=1)


class EventLog:
    """Reads an event wherever it is kept."""

    def __init__(self, status: DatasetStatus, pages: Mapping[str, Page]) -> None:
        self.listed, self._entries, self._pages = status.get("events", []), status.get("pages", []), pages

    @cached_property
    def kept(self) -> Sequences:
        listed = [(self.listed[0]["sequence"], self.listed[-1]["sequence"])] if self.listed else []
        return Sequences.of([*((entry["first"], entry["last"]) for entry in self._entries), *listed])

    def missing_pages(self, wanted: Sequences) -> list[str]:
        absent = (entry for entry in self._entries if entry["name"] not in self._pages)
        return [entry["name"] for entry in absent if wanted.overlaps(entry["first"], entry["last"])]

    def event(self, sequence: int) -> DatasetEvent:
        events = self.listed
        if sequence < events[0]["sequence"]:
            entry = self._entries[bisect_left(self._entries, sequence, key=itemgetter("last"))]
            events = self._pages[entry["name"]].events
        return events[sequence - events[0]["sequence"]]

    def newest_first(self) -> Iterator[DatasetEvent]:
        yield from reversed(self.listed)
        for entry in reversed(self._entries):
            yield from reversed(self._pages[entry["name"]].events) if entry["name"] in self._pages else ()

    def around(self, day: date, wanted: Sequences) -> Iterator[DatasetEvent]:
        """The wanted events that are about this day in some time zone, and a few more."""
        days = [(day + timedelta(days=shift)).isoformat() for shift in (-1, 0, 1)]
        entries = (entry for entry in self._entries if wanted.overlaps(entry["first"], entry["last"]))
        for index in (*(self._pages[entry["name"]].by_day for entry in entries), self._listed_by_day):
            yield from (event for each in days for event in index.get(each, ()) if event["sequence"] in wanted)

    @cached_property
    def _listed_by_day(self) -> dict[str, list[DatasetEvent]]:
        return by_day(self.listed)


def unstored(dataset: StoredDataset, offered: Mapping[str, DatasetEvent]) -> list[DatasetEvent]:
    """The offered events that the log lacks, as far as the Dataset has room for them."""
    listed = dataset.status.get("events", [])
    known, size = {event["key"] for event in listed}, stored_size([listed, dataset.annotations])
    # Events leave the status oldest first, so all that follow one which is still offered must stay with it.
    unacknowledged = sum(1 for _ in dropwhile(lambda event: event["key"] not in offered, listed))
    fresh: list[DatasetEvent] = []
    for key, event in offered.items():
        # Annotations alone may be over the size, and only storing their events removes them.
        if unacknowledged + len(fresh) >= _MOST_UNACKNOWLEDGED or (
            size > _MOST_OBJECT_BYTES and (unacknowledged or fresh)
        ):
            break
        if key not in known:
            fresh.append(event)
            size += stored_size(event)
    return fresh


def append(status: DatasetStatus, events: list[DatasetEvent], workflows_version: int, effects: Effects) -> None:
    time = effects.timestamp
    numbered: list[DatasetEvent] = [
        {**event, "sequence": number, "time": time, "workflowsVersion": str(workflows_version)}
        for number, event in enumerate(events, status["version"] + 1)
    ]
    status["events"] = [*status.get("events", ()), *numbered]
    status["version"], status["updatedAt"] = numbered[-1]["sequence"], time
    effects.samples.append(MetricSample("dataset_events", len(events)))


def trim(
    dataset: StoredDataset, pages: Mapping[str, Page], offered: Iterable[str], wanted: Sequences, effects: Effects
) -> None:
    """In the Dataset's new status: page the older events that are wanted, and forget the others."""
    status = dataset.status
    if "events" not in status:
        return
    if not wanted - EventLog(status, pages).kept:
        status.pop("dropped", None)
    _shorten_status(dataset, set(offered), wanted, effects)
    entries = [
        entry
        for entry in status.pop("pages", [])
        if wanted.overlaps(entry["first"], entry["last"]) or not effects.reached(parse_time(entry["time"]) + _WATCH_LAG)
    ]
    count = len(status["events"]) + sum(entry["last"] - entry["first"] + 1 for entry in entries)
    while count > MAX_DATASET_EVENTS:
        entry = entries.pop(0)
        count -= entry["last"] - entry["first"] + 1
        if entry["name"] in pages:
            _note_dropped(status, [event for event in pages[entry["name"]].events if event["sequence"] in wanted])
    if entries:
        status["pages"] = entries
    _keep_or_delete(dataset, pages.values(), effects)


def _keep_or_delete(dataset: StoredDataset, pages: Iterable[Page], effects: Effects) -> None:
    status = dataset.status
    named = {entry["name"] for entry in status.get("pages", ())}
    for page in pages:
        # A page of events that the status still lists may be one that another replica is about to name.
        spent = page.name not in named and page.last < status["events"][0]["sequence"]
        if spent and (page.owner_uid == dataset.uid or "restored" in status):
            effects.actions.append(DeletePage(page.name, page.uid))
        elif page.name in named and page.owner_uid != dataset.uid:
            effects.actions.append(AdoptPage(page.name))


def _shorten_status(dataset: StoredDataset, offered: set[str], wanted: Sequences, effects: Effects) -> None:
    status, events = dataset.status, dataset.status["events"]
    sizes = accumulate(map(stored_size, reversed(events[-_ALWAYS_LISTED:])))
    listed = max(1, sum(size <= _ALWAYS_LISTED_BYTES for size in sizes))
    older, cut = list(takewhile(lambda event: event["key"] not in offered, events[:-listed])), 0
    while cut < len(older):
        if older[cut]["sequence"] not in wanted and not _is_recent(older[cut], effects.now):
            cut += 1
            continue
        page = older[cut : cut + _PAGE_LENGTH]
        if len(page) < _PAGE_LENGTH // 2 and stored_size(page) < _PAGE_BYTES:
            break
        manifest = page_manifest(dataset, page)
        name, first, last = manifest["metadata"]["name"], page[0]["sequence"], page[-1]["sequence"]
        effects.values[name] = manifest
        entry: PageEntry = {"name": name, "first": first, "last": last, "time": page[-1]["time"]}
        status["pages"] = [*status.get("pages", ()), entry]
        cut += len(page)
    if not cut:
        return
    status["events"] = events[cut:]
    dates = sorted({*status.get("earlierDates", ()), *map(date_text, events[:cut])})
    status["earlierDates"] = dates[-MAX_DATASET_DATES:]
    if len(dates) > MAX_DATASET_DATES:
        status["datesForgottenBefore"] = format_time(parse_user_time(dates[-MAX_DATASET_DATES]))


def _is_recent(event: DatasetEvent, now: datetime) -> bool:
    return now < parse_time(event["time"]) + _WATCH_LAG


def _note_dropped(status: DatasetStatus, lost: list[DatasetEvent]) -> None:
    if lost:
        start, end = span_of(lost, UTC)
        if earlier := status.get("dropped"):
            start, end = min(start, parse_time(earlier["start"])), max(end, parse_time(earlier["end"]))
        status["dropped"] = {
            "start": format_time(start),
            "end": format_time(end),
            "logicalDate": lost[-1]["logicalDate"],
        }
