"""From what Airflow has run to a schedule's `takeOver`."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from tidemill.api.base import Json
from tidemill.api.take_over import MAX_EARLIER_RUNS
from tidemill.api.times import format_time, parse_time, parse_user_time
from tidemill.engine.history.by_date import ResultsByDate
from tidemill.engine.schedule.timetable import Every, Interval, Timetable
from tidemill.project.errors import ProjectError
from tidemill.text import printable

MOST_COUNTED = 1000
_PHASES = {"success": "Succeeded", "failed": "Failed"}
# Airflow prints its warnings to the same stream, and some of them begin with a bracket too.
_LIST_START = re.compile(r"^[ \t]*(?=\[\s*[{\]])|(?<=\])(?=\[\s*[{\]])", re.MULTILINE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COMMAND = "`airflow dags list-runs -o json`"


class Unfinished(Exception):
    """Airflow has begun an interval, so Tidemill can neither run it nor tell its result."""


@dataclass(frozen=True)
class Run:
    id: str
    state: str
    logical_date: datetime
    run_after: datetime | None
    """Only Airflow 3 tells it."""

    @property
    def is_scheduled(self) -> bool:
        return self.id.startswith("scheduled__")


def read_runs(files: Iterable[Path]) -> dict[str, list[Run]]:
    """By DAG. A file may hold the lists of several, and a later list overrules an earlier. Raises `ProjectError`."""
    runs: dict[str, dict[str, Run]] = {}
    for file in files:
        for row in _rows(file):
            try:
                dag, date, after = row["dag_id"], row.get("execution_date") or row["logical_date"], row.get("run_after")
                # A manual run of Airflow 3 may have no date, and is then of no interval.
                if date and date != "None":
                    run = Run(row["run_id"], row["state"], parse_user_time(date), after and parse_user_time(after))
                    runs.setdefault(dag, {})[run.id] = run
            except (KeyError, TypeError, AttributeError):
                raise ProjectError(f"{file} has an entry that is no run as {_COMMAND} prints it") from None
            except ValueError as error:
                raise ProjectError(f"{file}: a run of {row['dag_id']}: {error}") from None
    return {dag: list(by_id.values()) for dag, by_id in runs.items()}


def _rows(file: Path) -> Iterator[Json]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ProjectError(f"{file} cannot be read: {error.strerror}") from None
    # `>>` in PowerShell adds a BOM each time.
    text = printable(data.decode(json.detect_encoding(data), "replace").replace("\ufeff", ""))
    end, decoder = 0, json.JSONDecoder()
    while start := _LIST_START.search(text, end):
        try:
            rows, end = decoder.raw_decode(text, start.end())
        except json.JSONDecodeError as error:
            raise ProjectError(f"{file}:{error.lineno}: the list of runs is not valid JSON: {error.msg}") from None
        yield from rows
    if not end:
        raise ProjectError(f"{file} has no list of runs; it should hold what {_COMMAND} prints")


def from_runs(dag: str, runs: Sequence[Run], table: Timetable) -> Json:
    """Raises `Unfinished`."""
    results, after = ResultsByDate(), None
    for run in sorted(runs, key=lambda run: (run.logical_date, not run.is_scheduled)):
        if not (interval := _interval(run, table)):
            continue
        if run.state not in _PHASES:
            raise Unfinished(f"the run {run.id} of {dag} is {run.state} in Airflow")
        results.set(interval, _PHASES[run.state])
        after = interval.end if run.is_scheduled else after
    return _take_over(after, results)


def from_time(paused: datetime, table: Timetable) -> Json:
    """All that was due by then counts as succeeded."""
    results, first = ResultsByDate(), table.first_start if table.start else _EPOCH
    if table.ticks is None:
        if first > paused:
            return {}
        results.set(Interval(table.first_start, table.first_start), "Succeeded")
        return _take_over(table.first_start, results)
    if first < (after := table.last_complete(paused).end):
        results.set(Interval(first, after), "Succeeded")
    return _take_over(after, results)


def due_intervals(table: Timetable, take_over: Json, now: datetime) -> int:
    """How many a workflow that has taken over would run at once, up to `MOST_COUNTED`."""
    if len(due := replace(table, catchup=True).due(None, now, MOST_COUNTED).runs) == MOST_COUNTED:
        return MOST_COUNTED
    ran = [(parse_time(each["start"]), parse_time(each["end"])) for each in take_over.get("runs", ())]
    return sum(not any(first <= start and end <= last for first, last in ran) for start, end in due)


def _interval(run: Run, table: Timetable) -> Interval | None:
    """None for a manual run between two ticks."""
    date, ticks = run.logical_date, table.ticks
    if ticks is None:
        return Interval(date, date) if run.is_scheduled else None
    if not run.is_scheduled:
        return table.manual(date) if table.is_tick(date) else None
    if isinstance(ticks, Every):
        # Without catchup, Airflow counts a period from wherever its first run happened to begin.
        table = replace(table, ticks=(ticks := Every(ticks.period, date)))
    if not table.date_at_end:
        return Interval(date, ticks.after(date))
    # A trigger timetable that has an interval is dated by the start of that.
    fired = max(date, run.run_after or date)
    return Interval(table.last_complete(fired).start, fired)


def _take_over(after: datetime | None, results: ResultsByDate) -> Json:
    spans = [*results.spans, *((date, date, phase) for date, phase in results.dates.items())][-MAX_EARLIER_RUNS:]
    runs = [{"start": format_time(start), "end": format_time(end), "phase": phase} for start, end, phase in spans]
    return ({"after": format_time(after)} if after else {}) | ({"runs": runs} if runs else {})
