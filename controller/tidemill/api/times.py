"""Durations and times, as users write them and as a status prints them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from tidemill.api.limits import MAX_DURATION_SECONDS

_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
# No capital M: people mean months by it as often as minutes.
_PART = r"([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?"
_DURATION = rf"^(?:[0-9]{{1,10}}|(?:{_PART}){{1,5}})$"
_SIGNED_DURATION = f"^-?{_DURATION[1:]}"
_TIME = (
    r"^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})"
    r"(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
_TIME_CURE = "put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339"
# For a `pattern`, the API server would print only the expression.
_TIME_RULE = {"rule": f"self.matches(r'{_TIME}')", "message": f"this is not a time; {_TIME_CURE}"}


class Days(timedelta):
    """A period that was written with days or weeks, and so follows a zone's clock: one day may have 23 or 25 hours."""


def parse_duration(given: object) -> timedelta:
    return _duration(format_duration(given) if isinstance(given, timedelta) else str(given))


@lru_cache(maxsize=256)
def _duration(text: str) -> timedelta:
    if not re.fullmatch(_DURATION, text):
        raise ValueError(f"{text[:40]!r} is not a duration; write 90s, 5m, 1h30m, 1d, 2w or whole seconds")
    parts = re.findall(_PART, text) or [(text, "s")]
    seconds = sum(float(amount) * _UNIT_SECONDS[unit.lower()] for amount, unit in parts)
    if seconds > MAX_DURATION_SECONDS:
        raise ValueError(f"{text} is longer than the limit of 100 years")
    return timedelta(seconds=seconds)


def parse_period(given: object) -> timedelta:
    """A duration that is `Days` if it is written as one day or more. `24h` is elapsed time."""
    text = format_duration(given) if isinstance(given, timedelta) else str(given)
    span = _duration(text)
    return Days(span.days, span.seconds, span.microseconds) if span.days and re.search("[wdWD]", text) else span


def parse_offset(given: object) -> timedelta:
    """A period that may be negative."""
    text = format_duration(given) if isinstance(given, timedelta) else str(given)
    span = parse_period(text.removeprefix("-"))
    return type(span)(seconds=-span.total_seconds()) if text.startswith("-") else span


def format_period(span: timedelta) -> str:
    return format_duration(span, "dhm" if isinstance(span, Days) else "hm")


def format_duration(span: timedelta, units: str = "dhm") -> str:
    left = round(span.total_seconds(), 3)
    text = "-" if left < 0 else ""
    for unit in units:
        amount, left = divmod(abs(left), _UNIT_SECONDS[unit])
        text += f"{amount:.0f}{unit}" if amount else ""
    return f"{text}{round(left, 3):g}s" if left or not text else text


def parse_user_time(text: str, zone: tzinfo = UTC) -> datetime:
    """Read a time as UTC. One without an offset is a wall time in `zone`."""
    match = re.fullmatch(_TIME, text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not a time; {_TIME_CURE}")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, offset = match[7] or "", (match[8] or "").upper().replace("UTC", "Z")
    try:
        read = datetime.fromisoformat(f"{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}{offset}")
    except ValueError as error:
        raise ValueError(f"{text!r} is not a time: {error}") from None
    return read.astimezone(UTC) if offset else instant_of(read, zone)


def instant_of(wall: datetime, zone: tzinfo) -> datetime:
    """When the zone's clock shows `wall`. At a clock change, it is when a cron with this wall time fires."""
    return max(wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))


def parse_bounds(text: str, zone: tzinfo = UTC) -> tuple[datetime, datetime]:
    """The first and the last instant that a time names. A bare date names its whole day in `zone`."""
    if not is_bare_date(text):
        return (moment := parse_user_time(text, zone)), moment
    day = parse_user_time(text).date()
    first, following = (datetime.combine(each, time(), zone).astimezone(UTC) for each in (day, day + timedelta(days=1)))
    return first, following - timedelta.resolution


def has_offset(text: str) -> bool:
    return bool((match := re.fullmatch(_TIME, text)) and match[8])


def is_bare_date(text: str) -> bool:
    return bool((match := re.fullmatch(_TIME, text)) and not match[4])


def format_time(moment: datetime) -> str:
    """RFC 3339 in UTC, with no more digits than the moment has."""
    digits = "microseconds" if moment.microsecond % 1000 else "milliseconds" if moment.microsecond else "seconds"
    return moment.astimezone(UTC).isoformat(timespec=digits).replace("+00:00", "Z")


parse_time = datetime.fromisoformat


def _not_zero(span: timedelta) -> timedelta:
    if not span:
        raise ValueError("should be longer than zero; leave it out for the default")
    return span


def _checked_time(given: object) -> str:
    text = given.isoformat() if isinstance(given, date) else str(given)
    parse_user_time(text)
    return text


_DURATION_SCHEMA = {"x-kubernetes-int-or-string": True, "pattern": _DURATION, "minimum": 0, "title": "duration"}
Duration = Annotated[
    timedelta,
    PlainValidator(parse_duration),
    PlainSerializer(lambda span: format_duration(span), str),
    WithJsonSchema(_DURATION_SCHEMA),
]
Limit = Annotated[Duration, AfterValidator(_not_zero)]
Period = Annotated[
    timedelta,
    PlainValidator(parse_period),
    PlainSerializer(format_period),
    WithJsonSchema(_DURATION_SCHEMA),
]
Offset = Annotated[
    timedelta,
    PlainValidator(parse_offset),
    PlainSerializer(format_period),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _SIGNED_DURATION, "title": "duration"}),
]
# Stays text, because its meaning depends on the workflow's time zone.
Time = Annotated[
    str,
    PlainValidator(_checked_time),
    WithJsonSchema({"type": "string", "maxLength": 40, "x-kubernetes-validations": [_TIME_RULE], "title": "time"}),
]
