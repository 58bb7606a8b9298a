"""From a Workflow's spec to its timetable, and from a run's spec to its dates."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from tidemill.api.run import RunSpec, RunStatus
from tidemill.api.times import Days, format_period, format_time, parse_bounds, parse_user_time
from tidemill.api.workflow import CATCHUP_REQUIRED, COMBINE_REQUIRED, CRON_OR_EVERY, Schedule, WorkflowSpec
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.cron import Cron, CronError
from tidemill.engine.schedule.timetable import Every, EveryDays, Interval, Ticks, Timetable

_SHORTEST_PERIOD = timedelta(seconds=1)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in files("tzdata").joinpath("zones").read_text().split()}


def zone_named(name: str, field: str) -> ZoneInfo:
    if known := _zone_names().get(name.lower().strip().replace(" ", "_")):
        return ZoneInfo(known)
    hint = did_you_mean(name, _zone_names().values()) or " Use an IANA name, such as Europe/Berlin."
    raise Invalid.at(("spec", field), f'there is no time zone "{name}".{hint}')


def _is_once(schedule: Schedule) -> bool:
    return (schedule.cron or "").strip().lower() == "@once"


def schedule_problems(spec: WorkflowSpec, zone: ZoneInfo) -> Iterator[Problem]:
    schedule, at = spec.schedule, ("spec", "schedule")
    if schedule is None:
        return
    if schedule.cron and schedule.every is not None:
        yield Problem(at, CRON_OR_EVERY)
    elif schedule.cron and not _is_once(schedule):
        try:
            Cron(schedule.cron, zone)
        except CronError as error:
            yield Problem((*at, "cron"), str(error))
    elif schedule.every is not None and schedule.every < _SHORTEST_PERIOD:
        yield Problem((*at, "every"), "should be at least 1s")
    yield from _trigger_problems(schedule)
    if schedule.start_date and schedule.catchup is None and not _is_once(schedule):
        yield Problem(at, CATCHUP_REQUIRED)
    start, end = schedule.start_date, schedule.end_date
    if start and end and parse_bounds(end, zone)[1] < parse_user_time(start, zone):
        yield Problem((*at, "endDate"), "is before startDate")
    for position, runs in enumerate((schedule.take_over and schedule.take_over.runs) or ()):
        if parse_user_time(runs.end, zone) < parse_user_time(runs.start, zone):
            yield Problem((*at, "takeOver", "runs", position, "end"), "is before start")
    if schedule.max_lateness is not None and schedule.max_lateness < _SHORTEST_PERIOD:
        yield Problem((*at, "maxLateness"), "should be at least 1s, or every interval is skipped")
    for name, param in (spec.params or {}).items():
        if param.required:
            yield Problem(("spec", "params", name), "needs a default, because scheduled runs set no parameters")


def _trigger_problems(schedule: Schedule) -> Iterator[Problem]:
    at, timed = ("spec", "schedule"), bool(schedule.cron) or schedule.every is not None
    if not schedule.datasets:
        if not timed:
            yield Problem(at, "needs cron, every or datasets; leave schedule out to run only on request")
    elif not schedule.datasets.names:
        yield Problem((*at, "datasets"), "needs a Dataset's name in all or any")
    elif timed and not schedule.combine:
        yield Problem(at, COMBINE_REQUIRED)
    if schedule.combine and not (timed and schedule.datasets):
        yield Problem((*at, "combine"), "needs both datasets and a cron or every")
    for field in () if timed else ("startDate", "endDate", "maxLateness", "takeOver"):
        if field in schedule.manifest():
            yield Problem((*at, field), "concerns intervals, so it needs a cron or every")


def timetable(plan: Plan, created: datetime, scheduled_since: datetime | None = None) -> Timetable | None:
    """The timetable of a Workflow that was created at that moment, if its schedule has a time."""
    schedule = plan.spec.schedule
    if not schedule or not (schedule.cron or schedule.every):
        return None
    start = parse_user_time(schedule.start_date, plan.zone) if schedule.start_date else None
    end = parse_bounds(schedule.end_date, plan.zone)[1] if schedule.end_date else None
    after = schedule.take_over and schedule.take_over.after
    taken_over = parse_user_time(after, plan.zone) if after else None
    anchor = taken_over or start or created
    ticks: Ticks | None = None
    if isinstance(schedule.every, Days) and not schedule.every % timedelta(days=1):
        ticks = EveryDays(schedule.every, anchor, plan.zone)
    elif schedule.every:
        ticks = Every(schedule.every, anchor)
    elif schedule.cron and not _is_once(schedule):
        ticks = Cron(schedule.cron, plan.zone)
    return Timetable(
        ticks,
        created=scheduled_since or created,
        start=start,
        end=end,
        catchup=bool(schedule.catchup),
        max_lateness=schedule.max_lateness,
        date_at_end=schedule.logical_date == "End",
        taken_over=taken_over,
    )


def describe(schedule: Schedule) -> str:
    time = f"every {format_period(schedule.every)}" if schedule.every else schedule.cron
    trigger = schedule.datasets
    needed = (*(trigger.all or ()), " | ".join(trigger.any or ())) if trigger else ()
    datasets = "on " + " & ".join(filter(None, needed)) if trigger else ""
    return f" {(schedule.combine or '').lower()} ".join(filter(None, (time, datasets)))


def dates(spec: RunSpec, created: datetime, plan: Plan, workflow_created: datetime) -> RunStatus:
    """The fields of a new run's status that give its ID, trigger and dates."""
    logical = parse_user_time(spec.logical_date, plan.zone) if spec.logical_date else created
    if spec.origin:
        interval = Interval(parse_user_time(spec.origin.interval_start), parse_user_time(spec.origin.interval_end))
    elif table := timetable(plan, workflow_created):
        # A creation time that happens to be on a tick does not ask for the interval that has just begun.
        interval = table.manual(logical) if spec.logical_date else table.last_complete(logical)
    else:
        interval = Interval(logical, logical)
    trigger = spec.origin.trigger if spec.origin else "manual"
    return {
        "runId": f"{trigger}__{logical.isoformat()}",
        "trigger": trigger,
        "logicalDate": format_time(logical),
        "intervalStart": format_time(interval.start),
        "intervalEnd": format_time(interval.end),
    }
