"""Moving a Workflow's cursor along its timetable."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from tidemill.api.run import PendingRun
from tidemill.api.times import format_time, is_bare_date, parse_time, parse_user_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.decision import MetricSample
from tidemill.engine.cluster.run_outbox import pending_run
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import find_condition, time_in
from tidemill.engine.history.results import NO_RUN, History
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import EXACT_COUNT, Due, Interval, Timetable

_MOST_LOOKED_AT = 500


class ScheduleTrigger:
    def __init__(self, this: Pass[WorkflowStatus], plan: Plan, table: Timetable) -> None:
        self.workflow, self.status, self.view, self.effects = this
        self.plan, self.table = plan, table
        self.missed: list[Interval] = []
        self.overdue = False
        """An interval is due and has no run yet."""

    @cached_property
    def _history(self) -> History:
        return History(self.workflow, self.plan, self.view.runs_of(self.workflow.name))

    def take(self, room: int, has_events: Callable[[PendingRun], bool]) -> list[PendingRun]:
        """Move the cursor past what is skipped, and past the due intervals that have room and their dataset events."""
        now, runs = self.effects.now, list[PendingRun]()
        self._take_over()
        for _ in range(_MOST_LOOKED_AT):
            due = self.table.due(time_in(self.status, "cursor"), now, min(room - len(runs), 1))
            if due.runs and not self._has_run(due.runs[0]):
                run = pending_run(self.workflow, "scheduled", self.table.logical_date(due.runs[0]), due.runs[0])
                if has_events(run):
                    runs.append(run)
                else:
                    due = self.table.due(time_in(self.status, "cursor"), now, 0)
            self._record(due)
            if not due.runs:
                break
        else:
            self.effects.wake(now)
        if due.next:
            self.status["nextRunAt"] = format_time(due.next.end)
            self.overdue = self.effects.reached(due.next.end)
            if self.overdue and self.table.ticks and not self.table.catchup:
                self.effects.wake(self.table.ticks.after(now))
        return runs

    def _take_over(self) -> None:
        """No interval is skipped between another scheduler's last and the first pass that is not suspended."""
        cursor, last_end = time_in(self.status, "cursor"), self.table.taken_over
        if last_end and (cursor is None or cursor < last_end):
            self.status["cursor"], self.status["catchupUntil"] = format_time(last_end), self.effects.timestamp
        if until := time_in(self.status, "catchupUntil"):
            self.table = replace(self.table, catchup_until=until)

    def _has_run(self, interval: Interval) -> bool:
        """A backfill or a user may have been there first."""
        return all(result not in NO_RUN for _, result in self._history.by_date().over(interval))

    def _record(self, due: Due) -> None:
        if due.cursor:
            self.status["cursor"] = format_time(due.cursor)
        if due.skipped:
            self.missed.append(due.skipped)
            count = f"about {due.skipped_count:,}" if due.skipped_count > EXACT_COUNT else str(due.skipped_count)
            cause = "they were later than maxLateness" if self.table.catchup else "catchup is off"
            start, end = map(format_time, due.skipped)
            if self.table.max_lateness and not self.table.catchup:
                cause += ", or they were later than maxLateness"
            self.effects.warn("IntervalsSkipped", f"skipped {count} interval(s) from {start} to {end}: {cause}")
            self.effects.samples.append(MetricSample("intervals_skipped", due.skipped_count))


def anchor_timetable(workflow: StoredWorkflow, status: WorkflowStatus, plan: Plan, now: datetime) -> Timetable | None:
    """The Workflow's timetable, if it has one. Notes in the new status when the schedule began and whether it ended."""
    # A schedule that is added later begins with its next tick, as it does in a new Workflow.
    was_ready = (find_condition(workflow.status, "Ready") or {}).get("status") == "True"
    since = status.pop("scheduledSince", format_time(now if was_ready else workflow.created))
    released = status.pop("releasedAt", None)
    status.pop("scheduleEnd", None)
    if table := timetable(plan, workflow.created, parse_time(since)):
        status["scheduledSince"] = since
        table = _with_stored_end(table, workflow.status, status, plan)
        if released:
            status["cursor"] = format_time(table.last_complete(parse_time(released)).end)
    return table


def _with_stored_end(table: Timetable, stored: WorkflowStatus, status: WorkflowStatus, plan: Plan) -> Timetable:
    """A schedule that ended while a bare `endDate` meant midnight stays ended until that date is edited."""
    status["scheduleEnd"] = {}
    date = plan.spec.schedule and plan.spec.schedule.end_date
    if not date or not is_bare_date(date):
        return table
    early = replace(table, end=parse_user_time(date, plan.zone))
    if "scheduleEnd" in stored or "scheduledSince" not in stored:
        ended = stored.get("scheduleEnd", {}).get("atMidnightOf") == date
    else:
        # Until then, `endDate` also bounded the start of an interval, whichever end dated it.
        ended = replace(early, date_at_end=False).has_ended(time_in(stored, "cursor"))
    if ended:
        status["scheduleEnd"] = {"atMidnightOf": date}
    return early if ended else table
