"""The sensors that need no pod, and the timeout that all sensors share. `_CONDITIONS`, at the end, lists them."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Any

from tidemill.api.base import WaitingFor
from tidemill.api.reasons import Reason
from tidemill.api.sensor import ApprovalSensor, DatasetSensor, Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, format_time, is_bare_date, parse_time, parse_user_time
from tidemill.engine import template
from tidemill.engine.common.status import Cause, clip, time_in
from tidemill.engine.dataset.event_dates import date_text
from tidemill.engine.history.results import INSTANT
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.task.approvers import NAMES_UNCHECKED, approvers_in_words
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import waiting_budget
from tidemill.engine.task.workflow_sensor import check_workflow, read_time

_DEFAULT_TIMEOUT = timedelta(days=7)
_MET = Verdict("Succeeded")


def _timeout(wait: Wait) -> timedelta | None:
    return wait.timeout or (None if wait.condition in ("delay", "until") else _DEFAULT_TIMEOUT)


def deadline_of(wait: Wait, status: TaskStatus) -> datetime | None:
    return parse_time(status["waitingSince"]) + timeout if (timeout := _timeout(wait)) else None


def timed_out(wait: Wait, last_word: str) -> Verdict:
    message = f"gave up after {format_duration(_timeout(wait) or timedelta())}: {last_word}"
    return Verdict("Skipped" if wait.soft_fail else "Failed", Reason.SENSOR_TIMEOUT, message, final=True)


def advance_sensor(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
    """Check the sensor's condition in the operator. The pass is repeated whenever something that it read changes."""
    wait = instance.task.wait
    assert wait
    with waiting_budget():
        answer = _CONDITIONS[wait.condition](run_pass, getattr(wait, wait.condition), instance, status)
    if isinstance(answer, Verdict):
        return answer
    deadline = deadline_of(wait, status)
    if deadline and run_pass.effects.reached(deadline):
        return timed_out(wait, answer.message)
    return in_phase(status, "Waiting", answer)


def _check_delay(run_pass: RunPass, delay: timedelta, _: TaskInstance, status: TaskStatus) -> Cause | Verdict:
    return _time_passed(run_pass, Reason.DELAY, parse_time(status["waitingSince"]) + delay)


def _check_until(run_pass: RunPass, until: str, instance: TaskInstance, status: TaskStatus) -> Cause | Verdict:
    text = template.render_text(until, run_pass.context.names(instance, status["attempt"]))
    return _time_passed(run_pass, Reason.UNTIL, read_time(text, "until", run_pass.plan.zone))


def _ask_approval(run_pass: RunPass, sensor: ApprovalSensor, instance: TaskInstance, status: TaskStatus) -> Cause:
    """The answer comes as a request, in `run/requests.py`."""
    names = run_pass.context.names(instance, status["attempt"])
    question = template.render_text(sensor.message or "waiting for approval", names)
    how, awaited = f"tidemill approve {run_pass.run.name} {instance.task.name}", WaitingFor(question=clip(question))
    if sensor.names_approvers:
        is_possible = run_pass.view.installation.names_checked
        how = f"{approvers_in_words(sensor)} may: {how}" if is_possible else f"nobody can answer: {NAMES_UNCHECKED}"
        awaited |= WaitingFor(users=sensor.users or [], groups=sensor.groups or [])
    return Cause(Reason.APPROVAL, f"{question} ({how})", awaited)


def _time_passed(run_pass: RunPass, reason: Reason, moment: datetime) -> Cause | Verdict:
    until = format_time(moment)
    return _MET if run_pass.effects.reached(moment) else Cause(reason, f"waiting until {until}", {"until": until})


def _check_dataset(
    run_pass: RunPass, sensor: DatasetSensor, instance: TaskInstance, status: TaskStatus
) -> Cause | Verdict:
    names = run_pass.context.names(instance, status["attempt"])
    name, zone = template.render_text(sensor.name, names), run_pass.plan.zone
    dataset = run_pass.view.dataset(name)
    if dataset is None:
        return Cause(Reason.DATASET_NOT_FOUND, f'waiting for a Dataset named "{name}" in this namespace')
    events, wanted = dataset.status.get("events", []), ""
    dates, awaited = dataset.status.get("earlierDates", []), WaitingFor(kind="Dataset", names=[name])
    if sensor.newer_than:
        oldest = run_pass.effects.now - sensor.newer_than
        events, dates = [event for event in events if parse_time(event["time"]) > oldest], []
        wanted = f" younger than {format_duration(sensor.newer_than)}"
        if not sensor.logical_date:
            return _MET if events else Cause(Reason.DATASET, f'waiting for an event of "{name}"{wanted}', awaited)
    text = run_pass.status["logicalDate"]
    if sensor.logical_date:
        text = template.render_text(sensor.logical_date, names).strip()
    start = read_time(text, "dataset.logicalDate", zone)
    # `{{ ds }}` should find a producer whose tick is not at midnight.
    if is_bare_date(text):
        end = datetime.combine(start.astimezone(zone).date() + timedelta(days=1), time(), zone)
    else:
        end = start + INSTANT
    # Reading a date costs far more than comparing its text, and no zone moves one by over a day.
    first, last = format_time(start - timedelta(days=1)), format_time(end + timedelta(days=1))
    near = [date for date in (*map(date_text, events), *dates) if first <= date <= last]
    if any(start <= parse_user_time(date, zone) < end for date in near):
        return _MET
    horizon = time_in(dataset.status, "datesForgottenBefore")
    if not sensor.newer_than and horizon and start < horizon:
        message = f'"{name}" no longer knows of events as old as {text}'
        return Verdict("Failed", Reason.HISTORY_PRUNED, message, final=True)
    message = f'waiting for an event of "{name}" for {text}{wanted}'
    return Cause(Reason.DATASET, message, awaited | {"logicalDate": text})


# One for each field of `Wait` that `IN_OPERATOR` names. Each gives a verdict, or says what it still waits for.
_CONDITIONS: dict[str, Callable[[RunPass, Any, TaskInstance, TaskStatus], Cause | Verdict]] = {
    "delay": _check_delay,
    "until": _check_until,
    "workflow": check_workflow,
    "dataset": _check_dataset,
    "approval": _ask_approval,
}
