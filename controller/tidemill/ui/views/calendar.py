"""A workflow's calendar."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.times import parse_time
from tidemill.client.history import Dates, date_of, zone_in
from tidemill.client.stored import first_uid
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.history.by_date import ResultsByDate
from tidemill.engine.history.results import History
from tidemill.engine.schedule.from_spec import timetable
from tidemill.store.days import DayCounter, live_entry
from tidemill.ui.backend import Backend, Query
from tidemill.ui.calendar import Month, draw_month, remembered, version_of, year_until


def _live_runs(backend: Backend, query: Query) -> list[Json]:
    return backend.cache.runs_of(query.get("namespace", ""), query.get("name", ""))


def results(backend: Backend, query: Query) -> object:
    """What the calendar depends on."""
    phases = {first_uid(run): run.get("status", {}).get("phase") for run in _live_runs(backend, query)}
    return backend.subject(WORKFLOW, query)["metadata"]["resourceVersion"], phases


async def year(backend: Backend, query: Query) -> Json:
    """Twelve months up to `until`. Without `stored` it does not ask the store, and so answers at once."""
    workflow, live, warnings = backend.subject(WORKFLOW, query), _live_runs(backend, query), list[str]()
    zone, now, last_run = zone_in(workflow), datetime.now(UTC), workflow.get("status", {}).get("lastRun")
    dates = [*map(date_of, live), *([parse_time(last_run["logicalDate"])] if last_run else [])]
    newest = min(max(dates, default=now), now).astimezone(zone)
    last = Month.read(query.get("until", "")) or Month(newest.year, newest.month)
    months, counts, ledger, by_date = year_until(last), None, {}, ResultsByDate()
    if plan := (await backend.graph(workflow)).plan:
        stored = Stored.of(WORKFLOW, workflow)
        by_date = History(stored, plan, [Stored.of(RUN, run) for run in live]).by_date()
        # A schedule with a very long period leaves the calendar.
        with suppress(ValueError):
            ledger = remembered(by_date, timetable(plan, stored.created), months, zone)
    if query.get("stored"):
        cluster = replace(backend.cluster_of(workflow), warn=warnings.append)
        versions = {Dates(*each): version_of(by_date, *each) for each in (month.bounds(zone) for month in months)}
        counts = await backend.past.days(cluster, workflow, live, versions)
    if counts is None:
        counts = DayCounter(zone, map(live_entry, live)).finish()
    return {
        "months": [draw_month(month, counts, ledger) for month in months],
        "earlier": str(last.plus(-12)),
        "later": str(last.plus(12)),
        "today": now.astimezone(zone).date().isoformat(),
        "hasIntervals": bool(plan and plan.has_intervals),
        "warning": next(iter(warnings), None),
    }
