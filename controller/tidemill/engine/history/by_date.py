"""Results by logical date, in a form that stays small however many runs there were."""

import zlib
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import StoredResults
from tidemill.engine.common.status import time_in
from tidemill.engine.schedule.timetable import Interval

MISSED = "Missed"
"""The result of an interval that the schedule skipped, so that no run of it started."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Span(NamedTuple):
    start: datetime
    end: datetime
    result: str


class ResultsByDate:
    """The results of a workflow's runs, or of one of its tasks.

    A run of one of the schedule's intervals is kept under that interval, and neighbours with one result merge.
    Any other run is kept under its logical date, given here as an empty interval.
    """

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.dates: dict[datetime, str] = {}
        self.spans_forgotten_before: datetime | None = None
        self.dates_forgotten_before: datetime | None = None
        self._packed = ""
        """The earlier intervals as they were loaded. Most runs leave them as they are."""

    def load(self, stored: StoredResults) -> "ResultsByDate":
        """What is stored overrules what is already here."""
        own = [*self.spans, *(Span(date, date, result) for date, result in self.dates.items())]
        self._packed = stored.get("earlierIntervals", "")
        self.spans = list(_unpack(self._packed))
        self.dates = {date: result for date, _, result in _unpack(stored.get("earlierDates", ""))}
        for line in stored.get("results", ()):
            when, result = line.split()
            start, _, end = when.partition("/")
            self.set(Interval(parse_time(start), parse_time(end or start)), result)
        for span in own:
            self.fill(Interval(span.start, span.end), span.result)
        self.spans_forgotten_before = time_in(stored, "intervalsForgottenBefore")
        self.dates_forgotten_before = time_in(stored, "datesForgottenBefore")
        return self

    def dump(self, spelt: int, limit: int = 0, date_limit: int = 0) -> StoredResults:
        """The newest `spelt` spans and dates as text, older ones packed up to the limits, and a note of the rest."""
        limit, date_limit = max(limit, spelt), max(date_limit, spelt)
        spans, dates = self.spans[-limit:], sorted(self.dates)[-date_limit:]
        lines = [f"{format_time(start)}/{format_time(end)} {result}" for start, end, result in spans[-spelt:]]
        lines += [f"{format_time(date)} {self.dates[date]}" for date in dates[-spelt:]]
        stored: StoredResults = {"results": lines}
        if len(spans) > spelt:
            earlier = tuple(spans[:-spelt])
            stored["earlierIntervals"] = self._packed if earlier == _unpack(self._packed) else _pack(earlier)
        if len(dates) > spelt:
            stored["earlierDates"] = _pack([Span(date, date, self.dates[date]) for date in dates[:-spelt]])
        if before := _latest(self.spans_forgotten_before, spans[0].start if len(self.spans) > limit else None):
            stored["intervalsForgottenBefore"] = format_time(before)
        if before := _latest(self.dates_forgotten_before, dates[0] if len(self.dates) > date_limit else None):
            stored["datesForgottenBefore"] = format_time(before)
        return stored

    def set(self, period: Interval, result: str) -> None:
        start, end = period
        if start == end:
            self.dates[start] = result
            return
        first = bisect_left(self.spans, start, key=lambda span: span.end)
        last = bisect_right(self.spans, end, key=lambda span: span.start)
        before, after = [], []
        for span in self.spans[first:last]:
            if span.result == result:
                start, end = min(start, span.start), max(end, span.end)
                continue
            if span.start < period.start:
                before.append(span._replace(end=period.start))
            if span.end > period.end:
                after.append(span._replace(start=period.end))
        self.spans[first:last] = [*before, Span(start, end, result), *after]

    def fill(self, period: Interval, result: str) -> None:
        """Set the result only where there is none."""
        for part in [part for part, found in self.over(period) if found is None]:
            self.set(part, result)

    def over(self, period: Interval) -> Iterator[tuple[Interval, str | None]]:
        """The parts of `period` in order, each with its result, or None where there is none."""
        at, end = period
        if at == end:
            yield period, self.dates.get(at)
            return
        first = bisect_right(self.spans, at, key=lambda span: span.end)
        for span in self.spans[first : bisect_left(self.spans, end, first, key=lambda span: span.start)]:
            if span.start > at:
                yield Interval(at, span.start), None
            yield Interval(max(at, span.start), min(end, span.end)), span.result
            at = span.end
        if at < end:
            yield Interval(at, end), None

    def forgot(self, period: Interval) -> bool:
        before = self.dates_forgotten_before if period.start == period.end else self.spans_forgotten_before
        return before is not None and period.start < before


def _pack(spans: Sequence[Span]) -> str:
    """Each span as its distance from the one before, its length and its result. A schedule repeats these."""
    unit = timedelta.resolution
    lines = [
        f"{(start - before.end) // unit} {(end - start) // unit} {result}"
        for before, (start, end, result) in pairwise([Span(_EPOCH, _EPOCH, ""), *spans])
    ]
    return b64encode(zlib.compress("\n".join(lines).encode())).decode()


@lru_cache(maxsize=8)
def _unpack(packed: str) -> tuple[Span, ...]:
    if not packed:
        return ()
    lines = zlib.decompress(b64decode(packed)).decode().splitlines()
    steps = {}
    for line in set(lines):
        gap, length, result = line.split()
        steps[line] = timedelta(microseconds=int(gap)), timedelta(microseconds=int(length)), result
    spans, end = [], _EPOCH
    for distance, extent, result in map(steps.__getitem__, lines):
        start = end + distance
        end = start + extent
        spans.append(Span(start, end, result))
    return tuple(spans)


def _latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)
