"""Which data intervals a schedule has, and which of them are due. All times are aware and in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from itertools import count
from typing import NamedTuple, Protocol, Self

from tidemill.api.times import instant_of

# Skipped intervals are counted one by one up to this many, and estimated beyond.
EXACT_COUNT = 300


class Interval(NamedTuple):
    """What a run covers. It is due at `end`."""

    start: datetime
    end: datetime


class Ticks(Protocol):
    """A fixed set of instants, endless in both directions."""

    def after(self, t: datetime) -> datetime: ...

    def at_or_before(self, t: datetime) -> datetime: ...


@dataclass(frozen=True)
class Every:
    """Ticks a fixed elapsed time apart, one of them at `anchor`."""

    period: timedelta
    anchor: datetime

    def __post_init__(self) -> None:
        if self.period <= timedelta():
            raise ValueError("schedule.every must be longer than zero, such as `every: 90m`")

    def after(self, t: datetime) -> datetime:
        return _shift(t, self.period - (t - self.anchor) % self.period)

    def at_or_before(self, t: datetime) -> datetime:
        return _shift(t, -((t - self.anchor) % self.period))


@dataclass(frozen=True)
class EveryDays:
    """Ticks whole days apart on the clock of `zone`, one of them at `anchor`."""

    period: timedelta
    anchor: datetime
    zone: tzinfo

    def after(self, t: datetime) -> datetime:
        return next(tick for number in count(self._near(t) - 1) if (tick := self._tick(number)) > t)

    def at_or_before(self, t: datetime) -> datetime:
        return next(tick for number in count(self._near(t) + 2, -1) if (tick := self._tick(number)) <= t)

    def has_drifted(self, t: datetime) -> bool:
        """Whether `t` is no tick, but was one while this period counted elapsed time."""
        return not (t - self.anchor) % self.period and self.at_or_before(t) != t

    def after_drifted(self, t: datetime) -> datetime:
        """The tick after a `t` that has drifted. No date gets two runs, and with a daily period each gets one."""
        if self.period.days > 1:
            return self._tick(self._near(t) + 1)
        tick = self.after(t)
        return tick if tick.astimezone(self.zone).date() > t.astimezone(self.zone).date() else self.after(tick)

    def _near(self, t: datetime) -> int:
        return (t - self.anchor) // self.period

    def _tick(self, number: int) -> datetime:
        wall = _shift(self.anchor.astimezone(self.zone), number * self.period)
        return instant_of(wall, self.zone) if number else self.anchor


@dataclass(frozen=True)
class Due:
    """What a schedule asks for at one moment."""

    runs: list[Interval]  # oldest first
    skipped: Interval | None  # one span of the intervals passed over, before `runs`
    skipped_count: int  # exact up to EXACT_COUNT
    cursor: datetime | None  # the `last_end` to store once `skipped` and `runs` are recorded
    next: Interval | None  # the first interval not consumed, perhaps due already; None once the schedule has ended


@dataclass(frozen=True)
class Timetable:
    """A schedule's intervals, whose logical dates lie from `start` to `end`.

    Without `ticks` it is `@once`: one empty interval, at `start` or else `created`.
    """

    ticks: Ticks | None
    created: datetime
    start: datetime | None = None
    end: datetime | None = None
    catchup: bool = False
    max_lateness: timedelta | None = None
    date_at_end: bool = False
    taken_over: datetime | None = None
    """Another scheduler has dealt with all up to here."""
    catchup_until: datetime | None = None
    """Intervals that were due by then are run even without `catchup`."""

    def logical_date(self, interval: Interval) -> datetime:
        return interval.end if self.date_at_end else interval.start

    def as_of(self, *logical_dates: datetime) -> Self:
        """The timetable that gave these dates. Work that began while `every` counted elapsed time ends on its ticks."""
        if isinstance(self.ticks, EveryDays) and any(map(self.ticks.has_drifted, logical_dates)):
            return replace(self, ticks=Every(self.ticks.period, self.ticks.anchor))
        return self

    def is_tick(self, t: datetime) -> bool:
        return self.ticks is None or self.ticks.at_or_before(t) == t

    def has_ended(self, last_end: datetime | None) -> bool:
        return self._following(last_end) is None

    def due(self, last_end: datetime | None, now: datetime, limit: int) -> Due:
        """What to skip and to run (at most `limit` intervals), given that all up to `last_end` is dealt with."""
        cursor = last_end
        upcoming = self._following(cursor)
        skipped = self._skipped(upcoming, now) if upcoming and upcoming.end <= now else None
        if skipped:
            cursor = skipped.end
            upcoming = self._following(cursor)
        runs: list[Interval] = []
        while upcoming and upcoming.end <= now and len(runs) < limit:
            runs.append(upcoming)
            cursor = upcoming.end
            upcoming = self._following(cursor)
        return Due(runs, skipped, self._count(skipped) if skipped else 0, cursor, upcoming)

    def manual(self, logical_date: datetime) -> Interval:
        """The interval of a manual run: that of the tick it names, or else the last complete one."""
        if self.ticks and not self.date_at_end and self.is_tick(logical_date):
            return Interval(logical_date, self.ticks.after(logical_date))
        return self.last_complete(logical_date)

    def last_complete(self, now: datetime) -> Interval:
        if self.ticks is None:
            return Interval(now, now)
        tick = self.ticks.at_or_before(now)
        return Interval(_before(self.ticks, tick), tick)

    def between(self, first: datetime, last: datetime) -> Iterator[Interval]:
        """The intervals with a logical date from `first` to `last` inclusive, whatever `start` and `end` are."""
        if self.ticks is None:
            if first <= self._once.start <= last:
                yield self._once
            return
        start = self._start_from(self.ticks, first)
        while self.logical_date(interval := Interval(start, self.ticks.after(start))) <= last:
            yield interval
            start = interval.end

    def is_latest(self, interval: Interval, now: datetime) -> bool:
        """Whether no later interval is due."""
        if self.taken_over and interval.end < self.taken_over:
            return False
        later = self._following(interval.end)
        return later is None or later.end > now

    def awaited_by(self, interval: Interval) -> Interval:
        """The span of our intervals that another workflow's run over `interval` waits for.

        The span has the intervals that end after `interval` starts and no later than it ends, or else the last one
        that ended before. Intervals outside our `start` and `end` are left out, unless that would leave none.
        """
        if self.ticks is None:
            return self._once
        end = self.ticks.at_or_before(interval.end)
        if end <= interval.start:
            return Interval(_before(self.ticks, end), end)
        start = self.ticks.at_or_before(interval.start)
        if (first := self.first_start) < end:
            start = max(start, first)
        return self._clip_to_end(self.ticks, Interval(start, end))

    @property
    def _once(self) -> Interval:
        at = self.start or self.created
        return Interval(at, at)

    @property
    def first_start(self) -> datetime:
        if self.ticks is None:
            return self._once.start
        return self._start_from(self.ticks, self.start) if self.start else self.ticks.at_or_before(self.created)

    def _start_from(self, ticks: Ticks, first: datetime) -> datetime:
        """The start of the first interval whose logical date is not before `first`."""
        return _before(ticks, first) if self.date_at_end else ticks.after(_shift(first, -timedelta.resolution))

    def _following(self, cursor: datetime | None) -> Interval | None:
        """The interval that comes after `cursor`, unless the schedule has ended."""
        cursor = max(filter(None, (cursor, self.taken_over)), default=None)
        if self.ticks is None:
            # The cursor never moves back, so it is the only record that a time it has reached needs no run.
            ahead = cursor is None or cursor < self._once.start
            return self._once if ahead and not self._past_end(self._once.start) else None
        if cursor is None or (self.start and cursor < self.start):
            cursor = max(filter(None, (cursor, self.first_start)))
        # After an edit the cursor may be off the ticks. Starting right there leaves no hole and no overlap.
        if isinstance(self.ticks, EveryDays) and self.ticks.has_drifted(cursor):
            interval = Interval(cursor, self.ticks.after_drifted(cursor))
        else:
            interval = Interval(cursor, self.ticks.after(cursor))
        return None if self._past_end(self.logical_date(interval)) else interval

    def _skipped(self, oldest: Interval, now: datetime) -> Interval | None:
        """The span to pass over, given the oldest interval that is due."""
        lateness = self.max_lateness
        deadline = now - lateness if lateness is not None and now - oldest.end > lateness else None
        if self.ticks is None:
            return oldest if deadline else None
        resume = oldest.start
        if deadline:
            resume = _before(self.ticks, deadline)
        catches_up = self.catchup or (self.catchup_until and oldest.end <= self.catchup_until)
        if not catches_up and (newest_end := self.ticks.at_or_before(now)) > oldest.end:
            resume = max(resume, _before(self.ticks, newest_end))
        return self._clip_to_end(self.ticks, Interval(oldest.start, resume)) if resume > oldest.start else None

    def _past_end(self, logical_date: datetime) -> bool:
        return self.end is not None and logical_date > self.end

    def _clip_to_end(self, ticks: Ticks, span: Interval) -> Interval:
        if self.end and span.start <= self.end < span.end:
            last_end = ticks.at_or_before(self.end) if self.date_at_end else ticks.after(self.end)
            return Interval(span.start, last_end) if last_end > span.start else span
        return span

    def _count(self, span: Interval) -> int:
        if self.ticks is None:
            return 1
        first = tick = self.ticks.after(span.start)
        counted = 1
        while tick < span.end and counted < EXACT_COUNT:
            tick = self.ticks.after(tick)
            counted += 1
        if tick >= span.end:
            return counted
        # The pace is measured from the first tick, as the first interval may be cut short by an edit.
        return counted + max(1, round((counted - 1) * ((span.end - tick) / (tick - first))))


def _before(ticks: Ticks, t: datetime) -> datetime:
    return ticks.at_or_before(_shift(t, -timedelta.resolution))


def _shift(t: datetime, by: timedelta) -> datetime:
    try:
        return t + by
    except OverflowError:
        raise ValueError(
            f"the schedule leaves the calendar (years 1 to 9999) from {t.isoformat()}; "
            "use a date closer to the present, or a shorter period"
        ) from None
