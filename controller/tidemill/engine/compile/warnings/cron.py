"""Warnings of a cron expression that fires otherwise than it reads."""

import re
from collections.abc import Iterator

from tidemill.engine.schedule.cron import fields_of

_WEEKS = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}
_ANY = ("*", "?", "*/1")


def cron_warnings(expression: str) -> Iterator[str]:
    """For a valid expression or preset."""
    if expression.strip().startswith("@"):
        return
    minute, hour, day, month, weekday = fields_of(expression)
    if day not in _ANY and weekday not in _ANY and "#" not in weekday:
        one_day = weekday if weekday.isalnum() else "1"
        nth = f'"{minute} {hour} * {month} {one_day}#{_WEEKS.get(day, 1)}"'
        yield (
            f"with both a day of the month and a day of the week, cron fires when either one matches, not only when"
            f" both do. For one weekday of each month write {nth}, where # gives which; otherwise set one of the two"
            " fields to *, and test the other in when"
        )
    if minute == "*" and re.fullmatch(r"[0-9]+|\*/([2-9]|[12][0-9])", hour):
        yield f'this fires in every minute of the hour. For once, write "0 {hour} …"; for every minute, "0-59 {hour} …"'
    for field, name, unit, size in ((minute, "hour", "m", 60), (hour, "day", "h", 24)):
        if (step := re.fullmatch(r"\*/([0-9]+)", field)) and (rest := size % int(step[1])):
            yield (
                f"{field} starts over each {name}, so one interval is only {rest}{unit} long. For equal ones use"
                f" `every: {step[1]}{unit}`; to keep these, write 0-{size - 1}/{step[1]}"
            )
    if day in ("30", "31") and month == "*" and weekday in _ANY:
        yield f"this skips the months that have no day {day}. For each month's last day write L, or list the months"
