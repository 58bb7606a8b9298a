"""The dates that a dataset event is about."""

from collections.abc import Iterable
from datetime import datetime, tzinfo

from tidemill.api.dataset import DatasetEvent
from tidemill.api.times import parse_time, parse_user_time
from tidemill.engine.history.results import interval_in
from tidemill.engine.schedule.timetable import Interval


def date_text(event: DatasetEvent) -> str:
    return event["logicalDate"].removesuffix("Z") if event.get("wallTime") else event["logicalDate"]


def date_of(event: DatasetEvent, zone: tzinfo) -> datetime:
    return parse_user_time(date_text(event), zone) if event.get("wallTime") else parse_time(event["logicalDate"])


def is_whole_day(event: DatasetEvent) -> bool:
    """An event that was stored before `wholeDay` existed shows a bare date only as midnight on the wall."""
    return event.get("wholeDay", date_text(event).endswith("T00:00:00"))


def span_of(events: Iterable[DatasetEvent], zone: tzinfo) -> Interval:
    spans = [interval_in(event) if "intervalEnd" in event else (date_of(event, zone),) * 2 for event in events]
    return Interval(min(span[0] for span in spans), max(span[1] for span in spans))
