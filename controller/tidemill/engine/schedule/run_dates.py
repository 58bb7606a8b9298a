"""A run's logical date and data interval, from its spec and its Workflow's timetable."""

from datetime import datetime

from tidemill.api.run import RunSpec, RunStatus
from tidemill.api.times import format_time, parse_user_time
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval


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
