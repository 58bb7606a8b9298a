"""`alertAfter`, which reports once that a run is late, whether or not it exists, and `maxLateness` for queued runs."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.decision import Effects, MetricSample
from tidemill.engine.cluster.deletion import is_in_backfill
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import Cause, time_in
from tidemill.engine.history.results import interval_in
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.timetable import Interval, Timetable

_TASKS_NAMED = 5


def too_late(this: Pass[RunStatus], plan: Plan) -> Cause | None:
    """Why a scheduled run that has yet to start is skipped."""
    run, status, view, effects = this
    limit = plan.spec.schedule.max_lateness if plan.spec.schedule else None
    if limit is None or status["trigger"] != "scheduled" or "startedAt" in status:
        return None
    if not effects.reached(parse_time(status["intervalEnd"]) + limit):
        return None
    rerun = any(request.get("action") == "Rerun" for request in (run.spec.get("requests") or {}).values())
    if rerun or is_in_backfill(run, view):
        return None
    return Cause(Reason.MAX_LATENESS, f"skipped: it could not start within its maxLateness of {format_duration(limit)}")


def report_skipped(runs: Sequence[StoredRun], effects: Effects) -> Iterator[Interval]:
    """Count these skipped runs as their workflow's skipped intervals. Yields those not yet reported late."""
    for run in runs:
        start, end = run.status["intervalStart"], run.status["intervalEnd"]
        message = f"skipped 1 interval(s) from {start} to {end}: the run {run.name} was queued past maxLateness"
        effects.warn("IntervalsSkipped", message)
        effects.samples.append(MetricSample("intervals_skipped"))
        if "lateSince" not in run.status:
            yield interval_in(run.status)


def late_run(this: Pass[RunStatus], after: timedelta) -> Iterator[NotificationEvent]:
    run, status, view, effects = this
    if "lateSince" in status or status.get("reason") in (Reason.FUTURE_DATE, Reason.RESTORED):
        return
    workflow, origin = view.workflow(run.spec["workflow"]), run.spec.get("origin", {})
    due, known = run.created, False
    if origin.get("trigger") == "scheduled" and workflow:
        end = parse_time(origin["intervalEnd"])
        due, known = _due(workflow.status, end), _covered(workflow.status, end)
    elif not origin and "logicalDate" in status:
        due = max(due, parse_time(status["logicalDate"]))
    if effects.reached(due + after):
        status["lateSince"] = format_time(due + after)
        # Whoever reruns an old run knows that it is past its time.
        if not known and not run.finished:
            fact = f"the run is unfinished {format_duration(after)} after it was due"
            yield _report(fact, status.get("message") or _unfinished_tasks(status), "", effects)


def late_workflow(status: WorkflowStatus, after: timedelta, effects: Effects) -> Iterator[NotificationEvent]:
    """One report covers every interval that is late by then, so that a backlog sends no flood."""
    refused = status.get("outbox", []) if status.get("reason") == Reason.RUN_REFUSED else []
    origins = [entry["spec"]["origin"] for entry in refused]
    ends = [origin["intervalEnd"] for origin in origins if origin["trigger"] == "scheduled"]
    if not (first := ends[0] if ends else status.get("nextRunAt")):
        return
    end = parse_time(first)
    if not _covered(status, end) and effects.reached(_due(status, end) + after):
        status["lateThrough"] = format_time(effects.now - after)
        yield _report(f"the run due at {format_time(end)} has not been created", status.get("message"), end, effects)


def late_skips(
    status: WorkflowStatus, skipped: Sequence[Interval], table: Timetable, after: timedelta, effects: Effects
) -> Iterator[NotificationEvent]:
    """One report covers the skipped intervals, whose runs will never come."""
    known = max(parse_time(status[key]) for key in ("scheduledSince", "lateThrough") if key in status)
    spans = [span for span in skipped if span.end == _due(status, span.end) and not _covered(status, span.end)]
    if not spans:
        return
    start, last, now = min(span.start for span in spans), max(span.end for span in spans), effects.now
    first = min(last, table.ticks.after(max(start, known))) if table.ticks else last
    # No newer run stands in for one past maxLateness. Such skips may be routine, so they get a report per alertAfter.
    lost = table.max_lateness is not None and now >= last + table.max_lateness
    if now >= first + after or (lost and ("lateThrough" not in status or now >= known + 2 * after)):
        status["lateThrough"] = format_time(now - after)
        since, until = format_time(first), format_time(last)
        fact = f"the run due at {until} was" if first == last else f"the runs due from {since} to {until} were"
        cause = "later than maxLateness" if lost else "catchup is off, and a newer one was due"
        yield _report(f"{fact} skipped", cause, ("skipped", last), effects)


def _due(status: WorkflowStatus, end: datetime) -> datetime:
    """A catch-up cannot have been due before its schedule existed."""
    return max(end, time_in(status, "scheduledSince") or end)


def _covered(status: WorkflowStatus, end: datetime) -> bool:
    return "lateThrough" in status and end <= parse_time(status["lateThrough"])


def _unfinished_tasks(status: RunStatus) -> str:
    statuses = status.get("tasks", {}).items()
    busy = [
        f"{name} is {task_status['phase']}" for name, task_status in statuses if task_status["phase"] not in FINISHED
    ]
    return ", ".join(busy[:_TASKS_NAMED]) + (", …" if busy[_TASKS_NAMED:] else "")


def _report(fact: str, obstacle: str | None, identity: object, effects: Effects) -> NotificationEvent:
    cause = f"{fact}: {obstacle}" if obstacle else fact
    effects.warn("RunLate", cause)
    return NotificationEvent("RunLate", identity, cause)
