"""The last run that succeeded before a logical date, which Airflow's `prev_*_success` names stand for."""

from datetime import datetime

from tidemill.api.run import RunStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import carried
from tidemill.engine.history.results import INSTANT, History
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval

_FACTS = ("logicalDate", "intervalStart", "intervalEnd", "startedAt", "finishedAt")


def previous_success(workflow_name: str, before: datetime, plan: Plan, view: ClusterView) -> RunStatus | None:
    """The run's dates. For a run that was pruned they come from the ledger, which lacks its start and its end."""
    if not (workflow := view.workflow(workflow_name, with_status=True)):
        return None
    runs, table = view.runs_of(workflow_name), timetable(plan, workflow.created)
    found = [carried(run.status, _FACTS) for run in runs if run.status.get("phase") == "Succeeded"]
    results = History(workflow, plan, runs).by_date()
    dates = [date for date, result in results.dates.items() if result == "Succeeded" and date < before]
    if date := max(dates, default=None):
        found.append(_dated(date, table.last_complete(date) if table else Interval(date, date)))
    if table and table.ticks:
        # An interval that is dated by its start may reach past the date.
        reach = before - INSTANT if table.date_at_end else table.ticks.after(before - INSTANT)
        spans = (each for each in reversed(results.spans) if each.result == "Succeeded")
        intervals = ((span, table.last_complete(min(span.end, reach))) for span in spans if span.start < reach)
        if interval := next((each for span, each in intervals if each.end > span.start), None):
            found.append(_dated(table.logical_date(interval), interval))
    earlier = (each for each in found if parse_time(each["logicalDate"]) < before)
    return max(earlier, key=lambda each: (parse_time(each["logicalDate"]), each.get("finishedAt", "")), default=None)


def _dated(logical: datetime, interval: Interval) -> RunStatus:
    start, end = map(format_time, interval)
    return {"logicalDate": format_time(logical), "intervalStart": start, "intervalEnd": end}
