"""A cron expression in a time zone, as one fixed set of instants.

croniter reads the fields and finds the matching days. It never sees the zone, because it fires a daily job twice
when clocks go back. The rules at a clock change are Airflow's:

- A cron that runs in all 24 hours follows elapsed time: missing times are dropped and repeated ones fire twice.
- For any other, a missing time moves forward by the length of the gap, and a repeated one fires the second time.

A "wall" is a reading of the local clock. It is labelled UTC so that it compares and adds without surprises.
"""

import operator
import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, CroniterError, croniter

MAX_LENGTH = 1000

_DAY = timedelta(days=1)
_MINUTE = timedelta(minutes=1)
# The longest clock change skipped a whole day (Samoa, 2011), so none moves a tick further than this.
_CLOCK_CHANGE_REACH = timedelta(hours=25)
_ANY_MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)
_EVERY_DAY = "* * *"

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGE = re.compile(r"(?:\*|(?P<low>[0-9]+|[a-z]{3})(?:-(?P<high>[0-9]+|[a-z]{3}))?)(?:/(?P<step>[0-9]+))?")


class CronError(ValueError):
    """An expression that cannot be used, or a tick beyond the calendar."""


class Cron:
    """The ticks of a five-field expression or a preset such as `@daily`. Times in and out are in UTC."""

    __slots__ = ("_pattern", "expression", "zone")

    def __init__(self, expression: str, zone: ZoneInfo) -> None:
        if len(expression) > MAX_LENGTH:
            raise CronError(f"cron is longer than {MAX_LENGTH} characters; shorten it with ranges and steps")
        try:
            self._pattern = _parse(expression)
        except CronError as error:
            raise CronError(f"cron {expression!r}: {error}") from None
        self.expression = expression
        self.zone = zone

    def after(self, t: datetime) -> datetime:
        """The first tick strictly after `t`."""
        return self._nearest(t, forward=True)

    def at_or_before(self, t: datetime) -> datetime:
        """The last tick that is not after `t`."""
        return self._nearest(t, forward=False)

    def _nearest(self, t: datetime, *, forward: bool) -> datetime:
        nearest, furthest, has_reached = (min, max, operator.ge) if forward else (max, min, operator.le)
        # Around a clock change, walls and instants come in different orders, so the first match may not be the best.
        found: list[datetime] = []
        try:
            for wall in self._pattern.walls(t + nearest(self._offsets_near(t)), forward=forward):
                found += [tick for tick in self._instants(wall) if (tick > t) == forward]
                if found and has_reached(wall, (best := nearest(found)) + furthest(self._offsets_near(best))):
                    break
        except (OverflowError, CroniterBadDateError):
            raise CronError(
                f"cron {self.expression!r}: {t.isoformat()} is too near the calendar's edge (years 1 to 9999); "
                "use a date closer to the present"
            ) from None
        return best

    def _instants(self, wall: datetime) -> tuple[datetime, ...]:
        """When a matching wall fires: never, once or twice."""
        by_old_offset = wall.replace(tzinfo=self.zone).astimezone(UTC)
        by_new_offset = wall.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
        if not self._pattern.every_hour:
            return (max(by_old_offset, by_new_offset),)
        missing = by_new_offset < by_old_offset
        return () if missing else (by_old_offset, by_new_offset)

    def _offsets_near(self, t: datetime) -> list[timedelta]:
        moments = (t - _CLOCK_CHANGE_REACH, t, t + _CLOCK_CHANGE_REACH)
        return [moment.astimezone(self.zone).utcoffset() or timedelta() for moment in moments]


class _Pattern(NamedTuple):
    """The walls that an expression matches."""

    times: tuple[timedelta, ...]  # since midnight, sorted
    days: str  # the last three fields
    every_hour: bool

    def walls(self, wall: datetime, *, forward: bool) -> Iterator[datetime]:
        """Those after `wall`, or else those back from it, nearest first."""
        day = wall.replace(hour=0, minute=0, second=0, microsecond=0)
        while True:
            day = _matching_day(self.days, day, forward=forward)
            passed = bisect_right(self.times, wall - day)
            for index in range(passed, len(self.times)) if forward else reversed(range(passed)):
                yield day + self.times[index]
            day += _DAY if forward else -_DAY


@lru_cache(maxsize=4096)
def _matching_day(days: str, midnight: datetime, *, forward: bool) -> datetime:
    """The nearest matching midnight in one direction, this one included."""
    if days == _EVERY_DAY:
        return midnight
    if forward:
        return croniter(f"0 0 {days}", midnight - _MINUTE).get_next(datetime)
    return croniter(f"0 0 {days}", midnight + _MINUTE).get_prev(datetime)


class _Field(NamedTuple):
    name: str
    values: range
    names: tuple[str, ...] = ()
    special: str = ""  # a pattern for the field's own forms
    special_help: str = ""

    def normalise(self, text: str) -> str:
        return ",".join(self._normalise_item(item) for item in text.split(","))

    def _normalise_item(self, item: str) -> str:
        if re.match(r"r($|[(/])", item):
            raise CronError(f"R picks a new random {self.name} at every restart; write a fixed one")
        if re.match(r"h($|[(/])", item):
            raise CronError(f"H (a hashed {self.name}) is not supported; write a fixed one")
        if self.special and re.fullmatch(self.special, item):
            return "*" if item == "?" else item
        if self is _WEEKDAY and (nth := re.fullmatch(r"([^#]+)(#[1-5])", item)):
            return self._normalise_item(nth[1]) + nth[2]
        if self is _DAY_OF_MONTH and item.endswith("-l"):
            return self._normalise_item(item.removesuffix("l") + "31")
        parts = _RANGE.fullmatch(item)
        if not parts:
            raise self._unreadable(item)
        if parts["step"] and not 1 <= int(parts["step"]) <= len(self.values):
            raise CronError(
                f"the step in {item!r} must be from 1 to {len(self.values)}, as the {self.name} field starts over "
                "after that; for a longer period use schedule.every, such as `every: 90m`"
            )
        ends = [self._number(end) for end in parts.group("low", "high") if end]
        # croniter reads 5-5 as a range that wraps all the way round. Sunday is both 7 and 0.
        if len(ends) == 2 and (ends[0] == ends[1] or (self is _WEEKDAY and ends == [7, 0])):
            return str(ends[0])
        return item

    def _number(self, word: str) -> int:
        if word in self.names:
            return self.values[self.names.index(word)]
        if not word.isdigit():
            raise self._unreadable(word)
        if int(word) not in self.values:
            raise CronError(f"{self.name} {word} is out of range; use {self._allowed()}")
        return int(word)

    def _unreadable(self, text: str) -> CronError:
        return CronError(
            f"cannot read {text!r} in the {self.name} field; use {self._allowed()}, "
            f"*, a list (1,3), a range (1-5) or a step (*/2){self.special_help}"
        )

    def _allowed(self) -> str:
        numbers = f"{self.values[0]} to {self.values[-1]}"
        return f"{numbers} or {self.names[0].upper()} to {self.names[-1].upper()}" if self.names else numbers


_DAY_OF_MONTH = _Field(
    "day of month",
    range(1, 32),
    special=r"\?|l|[0-9]+w",
    special_help="; L is the last day and 15W the weekday nearest the 15th",
)
_WEEKDAY = _Field(
    "day of week",
    range(8),
    ("sun", "mon", "tue", "wed", "thu", "fri", "sat"),
    special=r"\?|l[0-7]",
    special_help="; L5 is the month's last Friday and 5#2 its second",
)
_FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _DAY_OF_MONTH,
    _Field("month", range(1, 13), ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    _WEEKDAY,
)
# Patterns share these, so that one for every minute costs pointers only.
_TIMES_OF_DAY = [minutes * _MINUTE for minutes in range(24 * 60)]


@lru_cache(maxsize=4096)
def _parse(expression: str) -> _Pattern:
    fields = [field.normalise(text) for field, text in zip(_FIELDS, fields_of(expression), strict=True)]
    days = " ".join(fields[2:])
    try:
        expanded, _ = croniter.expand(" ".join(fields))
        _matching_day(days, _ANY_MIDNIGHT, forward=True)
    except CroniterBadDateError:
        raise CronError(
            "it never fires, as no date has that day, month and weekday; "
            "choose a date that exists (L is a month's last day)"
        ) from None
    except CroniterError as error:
        raise CronError(f"{error}; correct the day fields") from None
    minutes, hours = (
        field.values if "*" in values else sorted(map(int, values))
        for field, values in zip(_FIELDS[:2], expanded, strict=False)
    )
    times = tuple(_TIMES_OF_DAY[hour * 60 + minute] for hour in hours for minute in minutes)
    return _Pattern(times, days, every_hour=len(hours) == 24)


def fields_of(expression: str) -> list[str]:
    text = re.sub(r" ?, ?", ",", " ".join(expression.lower().split()))
    if re.match(r"(cron_)?tz ?=", text):
        raise CronError("a zone cannot be set with CRON_TZ= or TZ=; remove it and set the workflow's timezone")
    if text.startswith("@every"):
        raise CronError("@every is not cron; use schedule.every, such as `every: 90m`")
    if text.startswith("@") and text not in _PRESETS:
        raise CronError(f"unknown preset; use five fields or one of {', '.join(_PRESETS)}")
    fields = _PRESETS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        cure = "; remove the seconds or year field" if len(fields) > len(_FIELDS) else ", such as '30 2 * * *'"
        raise CronError(
            f"expected five fields (minute, hour, day of month, month, day of week) but found {len(fields)}{cure}"
        )
    return fields
