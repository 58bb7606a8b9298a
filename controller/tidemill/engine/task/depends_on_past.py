"""`dependsOnPast`: a task waits for itself in the previous run by logical date."""

from datetime import datetime

from tidemill.api.base import WaitingFor
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import Cause
from tidemill.engine.history.by_date import MISSED, ResultsByDate
from tidemill.engine.history.results import ABSENT, DELETED, INSTANT, STILL_RUNNING, History, period_of
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval, Timetable


class Past:
    def __init__(self, this: Pass[RunStatus], plan: Plan) -> None:
        run, status, view, self._effects = this
        self._previous: list[tuple[datetime, Interval]] = []
        self._forgotten = False
        if workflow := view.workflow(run.spec["workflow"], with_status=True):
            outbox = list(workflow.status.get("outbox", ()))
            outbox += (entry for each in view.backfills_of(workflow.name) for entry in each.status.get("outbox", ()))
            self._history = History(workflow, plan, view.runs_of(workflow.name), outbox)
            self._workflow, self._table = workflow.name, timetable(plan, workflow.created)
            own, runs = period_of(run, status, plan), self._history.by_date()
            self._previous = _previous(runs, own, parse_time(status["logicalDate"]), self._table)
            horizon = runs.dates_forgotten_before if own.start == own.end else runs.spans_forgotten_before
            self._forgotten = horizon is not None and not any(date >= horizon for date, _ in self._previous)

    def obstacle(self, task: str) -> Cause | None:
        """With the reason `HistoryPruned` the task can never know, and should fail."""
        if self._forgotten:
            return Cause(Reason.HISTORY_PRUNED, "the previous run is older than the workflow's ledger reaches")
        for date, period in self._previous:
            _, result = next(self._history.results(period, task))
            if result in ("Succeeded", "Skipped", ABSENT):
                continue
            run = self._history.run_at(period)
            name = f"the previous run, {run.name if run else format_time(date)}"
            if result == Reason.HISTORY_PRUNED:
                return Cause(Reason.HISTORY_PRUNED, f"{name}, was pruned before this task had dependsOnPast")
            if result == DELETED:
                cure = self._command_for(date, period)
                message = f"the previous run, {format_time(date)}, was deleted; repeat it: {cure}"
                return Cause(Reason.DEPENDS_ON_PAST, message)
            if run:
                self._effects.wake_on(run)
            awaited = WaitingFor(kind="WorkflowRun", names=[run.name]) if run else None
            if result == STILL_RUNNING:
                return Cause(Reason.DEPENDS_ON_PAST, f"waiting for this task in {name}", awaited)
            message = f"this task ended as {result} in {name}; rerun or backfill it"
            return Cause(Reason.DEPENDS_ON_PAST, message, awaited)
        return None

    def _command_for(self, date: datetime, period: Interval) -> str:
        if self._table is None or period.start == period.end:
            return f"tidemill run {self._workflow} --logical-date {format_time(date)}"
        return f"tidemill backfill {self._workflow} --from {format_time(date)} --to {format_time(date)}"


def _previous(
    runs: ResultsByDate, own: Interval, logical: datetime, table: Timetable | None
) -> list[tuple[datetime, Interval]]:
    """The logical dates and periods of the runs that must have gone well."""
    found = []
    of_schedule = own.start < own.end
    # An interval that is dated by its end comes after a manual run in its middle.
    before = table.last_complete(logical).end if table and table.date_at_end and not of_schedule else own.start
    span = next((each for each in reversed(runs.spans) if each.start < before and each.result != MISSED), None)
    if span:
        end = min(span.end, before)
        date = table.last_complete(end if table.date_at_end else end - INSTANT).end if table else span.start
        found.append((max(date, span.start), Interval(end - INSTANT, end)))
    dated = max((date for date, result in runs.dates.items() if date < logical and result != MISSED), default=None)
    if dated is None or (found and dated <= found[0][0]) or (of_schedule and table and table.catchup):
        return found
    # A manual run that went well never stands in for a scheduled one that failed.
    return [*(found if of_schedule else ()), (dated, Interval(dated, dated))]
