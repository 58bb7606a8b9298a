"""Waiting for another workflow's runs, or for one of their tasks."""

from datetime import datetime, timedelta, tzinfo

from tidemill.api.base import WaitingFor
from tidemill.api.reasons import Reason
from tidemill.api.sensor import WorkflowSensor
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import Days, format_time, instant_of, parse_time, parse_user_time
from tidemill.engine import template
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.workflow_lookup import valid_workflow
from tidemill.engine.common import metering
from tidemill.engine.common.status import Cause, time_in
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.history.by_date import MISSED
from tidemill.engine.history.results import ABSENT, DELETED, STILL_RUNNING, History, Part
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.schedule.timetable import Interval, Timetable
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.table import TaskInstance


def check_workflow(
    run_pass: RunPass, sensor: WorkflowSensor, instance: TaskInstance, status: TaskStatus
) -> Cause | Verdict:
    names = run_pass.context.names(instance, status["attempt"])
    name = template.render_text(sensor.name, names)
    subject = template.render_text(sensor.task, names) if sensor.task else None
    found = valid_workflow(name, run_pass.view, with_status=True)
    if isinstance(found, Cause):
        return found
    workflow, plan = found
    if subject and subject not in plan.upstream:
        message = f'"{name}" has no task or group "{subject}".{did_you_mean(subject, plan.upstream)}'
        return Verdict("Failed", Reason.UNKNOWN_TASK, message)
    if subject:
        for each in run_pass.view.runs_of(name):
            if not each.finished:
                run_pass.effects.wake_on(each)
    history = metering.meter().once((History, name), lambda: History(workflow, plan, run_pass.view.runs_of(name)))
    table = timetable(plan, workflow.created)
    zone = run_pass.plan.zone
    if sensor.logical_date:
        date = read_time(template.render_text(sensor.logical_date, names), "workflow.logicalDate", zone)
    else:
        date = awaited_date(parse_time(run_pass.status["logicalDate"]), sensor.offset, zone, table)
    parts = _awaited(run_pass, sensor, date, subject, history, table)
    what = f'{subject} in "{name}"' if subject else f'"{name}"'
    for period, result in parts:
        if result and result not in (*sensor.phases, STILL_RUNNING, DELETED):
            run = history.run_at(period)
            cure = f"tidemill rerun {run.name}" if run else _backfill(name, period, table)
            return _ended_otherwise(what, _when(period, table), result, cure, _waiting_for(name, period))
    for period, result in parts:
        if result in sensor.phases:
            continue
        hint = ""
        if result == DELETED:
            hint = f"; its run was deleted; repeat it: {_backfill(name, period, table)}"
        elif result is None and _passed_by(period, workflow, table):
            hint = f"; its schedule will not run that: {_backfill(name, period, table)}"
        return Cause(Reason.WORKFLOW, f"waiting for {what} {_when(period, table)}{hint}", _waiting_for(name, period))
    return Verdict("Succeeded")


def read_time(text: str, field: str, zone: tzinfo) -> datetime:
    """A time that a sensor's template gave."""
    try:
        return parse_user_time(text.strip(), zone)
    except ValueError as error:
        raise template.TemplateError(f"{field}: {error}") from None


def awaited_date(logical: datetime, offset: timedelta | None, zone: tzinfo, table: Timetable | None) -> datetime:
    """The logical date that lies `offset` before this one, for a workflow with that timetable."""
    if not isinstance(offset, Days):
        return logical - (offset or timedelta())
    # A tick that fell in the gap of a clock change was moved, and its neighbours were not.
    unmoved = logical + ((logical - timedelta(days=1)).astimezone(zone).utcoffset() or timedelta())
    walls = [logical.astimezone(zone), *([unmoved] if instant_of(unmoved, zone) == logical else ())]
    # The other workflow's ticks may follow another zone, or elapsed time.
    dates = [*(instant_of(wall - offset, zone) for wall in walls), logical - offset]
    return next((date for date in dates if table and table.as_of(date).is_tick(date)), dates[0])


def _awaited(
    run_pass: RunPass,
    sensor: WorkflowSensor,
    date: datetime,
    subject: str | None,
    history: History,
    table: Timetable | None,
) -> list[Part]:
    dated = list(history.results(Interval(date, date), subject))
    if table is None:
        return dated
    if sensor.offset is None and not sensor.logical_date:
        span = table.awaited_by(run_pass.interval)
    elif table.logical_date(span := table.as_of(date).manual(date)) != date:
        return dated
    parts = list(history.results(span, subject))
    if run_pass.status["trigger"] == "manual" and all(result in (None, MISSED) for _, result in parts):
        # Somebody who tries both workflows by hand expects the one run to find the other.
        period = history.manual_run_of(span)
        return list(history.results(period, subject)) if period else parts
    return parts


def _waiting_for(name: str, period: Interval) -> WaitingFor:
    awaited = WaitingFor(kind="Workflow", names=[name])
    return awaited | {"logicalDate": format_time(period.start)} if period.start == period.end else awaited


def _ended_otherwise(what: str, when: str, result: str, cure: str, awaited: WaitingFor) -> Verdict:
    if result == Reason.HISTORY_PRUNED:
        return Verdict("Failed", Reason.HISTORY_PRUNED, f"the result of {what} {when} is no longer known")
    happened = {MISSED: "was skipped by its schedule", ABSENT: "did not exist"}.get(result, f"ended as {result}")
    message = f"{what} {when} {happened}. Repeat it ({cure}), then rerun this task"
    return Verdict("Failed", Reason.AWAITED_RUN_FAILED, message, waiting_for=awaited)


def _when(period: Interval, table: Timetable | None) -> str:
    if period.start == period.end:
        off_tick = table and table.logical_date(table.manual(period.start)) != period.start
        return f"at {format_time(period.start)}" + (", which is not one of its ticks" if off_tick else "")
    return f"from {format_time(period.start)} to {format_time(period.end)}"


def _passed_by(period: Interval, workflow: StoredWorkflow, table: Timetable | None) -> bool:
    if table is None or period.start == period.end:
        return False
    return period.end <= (time_in(workflow.status, "cursor") or table.taken_over or table.first_start)


def _backfill(name: str, period: Interval, table: Timetable | None) -> str:
    if table is None or period.start == period.end:
        return f"tidemill run {name} --logical-date {format_time(period.start)}"
    last = table.last_complete(period.end)
    first = Interval(period.start, table.ticks.after(period.start)) if table.ticks else last
    dates = f"--from {format_time(table.logical_date(first))} --to {format_time(table.logical_date(last))}"
    return f"tidemill backfill {name} --rerun Failed {dates}"
