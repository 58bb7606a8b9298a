"""A year of a workflow's results, day by day in its time zone."""

import re
from calendar import monthrange
from collections.abc import Iterator, Mapping
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.names import digest
from tidemill.api.times import parse_bounds
from tidemill.engine.history.by_date import MISSED, ResultsByDate
from tidemill.engine.history.results import INSTANT
from tidemill.engine.schedule.timetable import Interval, Timetable
from tidemill.store.records import DayCounts

_LEADING_FIRST = ("Failed", "Running", "Queued", "Cancelled", "Succeeded", MISSED)
_MONTH = re.compile(r"(19[7-9]\d|2[0-8]\d\d)-(0[1-9]|1[0-2])")


class Month(NamedTuple):
    year: int
    number: int

    @classmethod
    def read(cls, text: str) -> "Month | None":
        return cls(int(found[1]), int(found[2])) if (found := _MONTH.fullmatch(text)) else None

    def __str__(self) -> str:
        return f"{self.year}-{self.number:02}"

    def plus(self, months: int) -> "Month":
        year, index = divmod(12 * self.year + self.number - 1 + months, 12)
        return Month(year, index + 1)

    def days(self) -> list[str]:
        return [f"{self}-{day + 1:02}" for day in range(monthrange(*self)[1])]

    def bounds(self, zone: tzinfo) -> tuple[datetime, datetime]:
        first, *_, last = self.days()
        return parse_bounds(first, zone)[0], parse_bounds(last, zone)[1]


def year_until(last: Month) -> list[Month]:
    return [last.plus(at) for at in range(-11, 1)]


def remembered(
    results: ResultsByDate, table: Timetable | None, months: list[Month], zone: tzinfo
) -> dict[str, set[str]]:
    """The results that the Workflow's ledger has for each day. It outlasts the store's retention, but has no counts."""
    days = {day: set(_of_intervals(results, table, day, zone)) for month in months for day in month.days()}
    for moment, result in results.dates.items():
        days.get(moment.astimezone(zone).date().isoformat(), set()).add(result)
    return days


def _of_intervals(results: ResultsByDate, table: Timetable | None, day: str, zone: tzinfo) -> Iterator[str]:
    """Neighbouring intervals share one span, so only the schedule can tell which days of a span had a run."""
    if table is None:
        return
    first, last = parse_bounds(day, zone)
    # An interval that is dated by its end has its logical date just outside it.
    shift, seen = INSTANT * table.date_at_end, set[str]()
    for (start, end), result in results.over(Interval(first - shift, last - shift + INSTANT)):
        if result and result not in seen and next(table.between(start + shift, end + shift - INSTANT), None):
            seen.add(result)
            yield result


def version_of(results: ResultsByDate, first: datetime, last: datetime) -> str:
    """Changes when a run of these dates ends otherwise, even if it is pruned before anybody has seen it live."""
    dates = sorted(each for each in results.dates.items() if first <= each[0] <= last)
    return digest(repr((list(results.over(Interval(first - INSTANT, last))), dates)))


def draw_month(month: Month, counts: DayCounts, results: Mapping[str, set[str]]) -> Json:
    def draw_day(day: str) -> Json:
        own = counts.get(day, {})
        uncounted = [each for each in _LEADING_FIRST if each in results.get(day, ()) and each not in own]
        # The ledger calls every unfinished run running, and a late one missed.
        uncounted = [each for each in uncounted if {"Running": "Queued", MISSED: "Cancelled"}.get(each) not in own]
        state = next((each for each in _LEADING_FIRST if each in own or each in uncounted), None)
        return {"date": day, "state": state, "counts": own, "uncounted": uncounted} if state else {"date": day}

    return {"month": str(month), "weekday": date(*month, 1).weekday(), "days": list(map(draw_day, month.days()))}
