"""Finds the period or the cron that gives the same runs as a custom timetable."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from tidemill.airflow_import.dump import Sampled
from tidemill.airflow_import.scope import elapsed
from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.engine.schedule.cron import Cron

_FEWEST_RUNS = 4


def fitted(table: Sampled, zone: str) -> tuple[Json, str] | None:
    """A schedule from the first run on, and its zone. Every run that was sampled must be one of its runs."""
    runs = table.runs
    if len(runs) < _FEWEST_RUNS or any(end != due for _, end, due in runs):
        return None
    if all(start == end for start, end, _ in runs):
        ticks, dated = [end for _, end, _ in runs], {"logicalDate": "End"}
    elif all(before[1] == after[0] for before, after in pairwise(runs)):
        ticks, dated = [runs[0][0], *(end for _, end, _ in runs)], {}
    else:
        return None
    moments = [datetime.fromtimestamp(each, UTC) for each in ticks]
    common = {**dated, "startDate": format_time(moments[0])}
    if len(steps := {after - before for before, after in pairwise(moments)}) == 1:
        return {"every": elapsed(steps.pop()), **common}, zone
    for name in dict.fromkeys((zone, "UTC")):
        for expression in _crons([each.astimezone(ZoneInfo(name)) for each in moments]):
            cron = Cron(expression, ZoneInfo(name))
            if all(cron.after(before) == after for before, after in pairwise(moments)):
                return {"cron": expression, **common}, name
    return None


def _crons(moments: Sequence[datetime]) -> Iterator[str]:
    """Cron's two fields for the day are alternatives, so each is tried by itself."""
    time = f"{_field((each.minute for each in moments), 60)} {_field((each.hour for each in moments), 24)}"
    for months in dict.fromkeys(("*", _field((each.month for each in moments), 12))):
        yield f"{time} * {months} {_field((each.isoweekday() % 7 for each in moments), 7)}"
        yield f"{time} {_field((each.day for each in moments), 31)} {months} *"
        yield f"{time} L {months} *"


def _field(values: Iterable[int], possible: int) -> str:
    found = sorted(set(values))
    return "*" if len(found) == possible else ",".join(map(str, found))
