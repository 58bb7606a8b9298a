"""Timetables as schedules."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta

from tidemill.airflow_import.dump import Record, Sampled, kind_of
from tidemill.airflow_import.fitting import fitted
from tidemill.airflow_import.scope import DagScope, Unconvertible, elapsed, present
from tidemill.api.base import Json
from tidemill.api.times import format_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WHOLE_HOURS = re.compile(r"(?:UTC)?([-+])(\d\d):00")
_BY_ASSETS = ("DatasetTriggeredTimetable", "AssetTriggeredTimetable")
_BY_EITHER = ("DatasetOrTimeSchedule", "AssetOrTimeSchedule")


def schedule_fields(scope: DagScope) -> Json:
    """`schedule`, `timezone` and `templateTimezone`."""
    table = scope.dag.timetable or Record("NullTimetable", {})
    schedule: Json = {}
    scope.ignore("schedule_interval", "catchup", "start_date", "end_date")
    if isinstance(table, Record) and table.kind in (*_BY_ASSETS, *_BY_EITHER):
        scope.dates_are_new = True
        schedule = {"datasets": _datasets(scope, table.fields)}
        if table.kind in _BY_EITHER:
            schedule["combine"] = "Or"
        elif bounds(scope)[1]:
            scope.note("difference", "end_date does not stop runs that assets start")
        table = table.fields.get("timetable", Record("NullTimetable", {}))
    if isinstance(table, Sampled):
        times, zone = _fitted(scope, table)
    elif isinstance(table, Record):
        times, zone = _times(scope, table), _zone(table.fields.get("timezone") or scope.dag.timezone)
    else:
        raise _unknown(table)
    zones = {} if zone == "UTC" else {"timezone": zone, "templateTimezone": "UTC"}
    return zones | present({"schedule": times | schedule})


def bounds(scope: DagScope) -> tuple[datetime | None, datetime | None]:
    """Airflow schedules from the earliest start of the DAG and its tasks to their latest end."""
    starts, ends = ([each.values.get(name) for each in scope.dag.tasks] for name in ("start_date", "end_date"))
    start = min(filter(None, [scope["start_date"], *starts]), default=None)
    return start, scope["end_date"] or (max(filter(None, ends), default=None) if all(ends) else None)


def _unknown(table: object) -> Unconvertible:
    return Unconvertible(f"the timetable {kind_of(table)} has no counterpart; write a cron, every or datasets")


def _zone(name: str) -> str:
    if fixed := _WHOLE_HOURS.fullmatch(name):
        # These zones' signs are the other way round.
        return f"Etc/GMT{-int(fixed[1] + fixed[2]):+}" if int(fixed[2]) else "UTC"
    return name


def _fitted(scope: DagScope, table: Sampled) -> tuple[Json, str]:
    if not (found := fitted(table, _zone(scope.dag.timezone))):
        raise Unconvertible(f"no cron or period gives the runs of the timetable {table.kind}; write a schedule")
    schedule, zone = found
    if "logicalDate" in schedule:
        _rename_dates(scope, {})
    last = datetime.fromtimestamp(table.runs[-1][1], UTC).date()
    scope.note("difference", f"the schedule stands for the timetable {table.kind}, and was compared up to {last}")
    end = bounds(scope)[1]
    return schedule | present({"endDate": end and format_time(end)}) | {"catchup": bool(scope["catchup"])}, zone


def _times(scope: DagScope, table: Record) -> Json:
    (start, end), catchup, fields = bounds(scope), bool(scope["catchup"]), table.fields
    # `datetime.min` and `datetime.max` stand for no bound.
    start, end = (each if each and MINYEAR < each.year < MAXYEAR else None for each in (start, end))
    match table.kind:
        case "NullTimetable":
            return {}
        case "OnceTimetable":
            schedule = {"cron": "@once"}
        case "CronDataIntervalTimetable" | "CronTriggerTimetable":
            schedule = {"cron": fields["expression"]}
        case "DeltaDataIntervalTimetable" | "DeltaTriggerTimetable":
            schedule = {"every": elapsed(fields["delta"])}
            on_airflows_grid = "Trigger" not in table.kind and start and not (start - _EPOCH) % fields["delta"]
            if not catchup and not on_airflows_grid:
                scope.note("difference", "periods count from the start date; without catchup, Airflow's do not")
        case _:
            raise _unknown(table)
    if "Trigger" in table.kind:
        schedule["logicalDate"] = "End"
        _rename_dates(scope, fields)
    dates = {name: format_time(moment) for name, moment in (("startDate", start), ("endDate", end)) if moment}
    return {**schedule, **dates, "catchup": catchup}


def _rename_dates(scope: DagScope, fields: Json) -> None:
    """A trigger timetable's interval ends when it fires, and is empty unless it was given a length."""
    if not isinstance(length := fields.get("interval") or timedelta(), timedelta):
        raise Unconvertible("the timetable's interval is no fixed duration; compute its start in the templates")
    start = f"logical_date.subtract(seconds={length.total_seconds():.0f})" if length else "logical_date"
    scope.renamed_dates = {"data_interval_start": start, "data_interval_end": "logical_date"}
    if length:
        scope.logical_date_differs = True
        scope.note("difference", "a run is dated by its time of firing; only its tasks see the start of the interval")
    if fields.get("run_immediately"):
        scope.note("difference", "run_immediately is left out")


def _datasets(scope: DagScope, fields: Json) -> Json:
    condition = fields.get("asset_condition") or fields.get("dataset_condition")
    datasets: Json = {}
    for part in _operands(condition, "All"):
        choices = [scope.dataset(each) for each in _operands(part, "Any") if not isinstance(each, Record)]
        if len(choices) != len(_operands(part, "Any")) or (len(choices) > 1 and "any" in datasets):
            raise Unconvertible("the condition on assets nests too deep; it can be all of some, and any of others")
        datasets.setdefault("any" if len(choices) > 1 else "all", []).extend(choices)
    return datasets | {"mode": "Batch" if fields.get("batch_asset_events", True) else "Each"}


def _operands(condition: object, operator: str) -> list[object]:
    if isinstance(condition, Record) and "objects" in condition.fields:
        objects = condition.fields["objects"]
        if condition.kind.endswith(operator) or len(objects) == 1:
            return [each for member in objects for each in _operands(member, operator)]
    return [condition]
