"""The sensors that need no pod, and the timeout that all sensors share."""

from datetime import datetime, time, timedelta

from tidemill.api.sensor import DatasetSensor, Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, is_bare_date, parse_time, stamp, unstamp
from tidemill.engine import template
from tidemill.engine.context import Unit, waiting_budget
from tidemill.engine.event_dates import date_text
from tidemill.engine.history import FORGOTTEN, INSTANT
from tidemill.engine.scene import Scene
from tidemill.engine.status import Hold
from tidemill.engine.verdict import Verdict, in_phase
from tidemill.engine.workflow_sensor import check_workflow

_DEFAULT_TIMEOUT = timedelta(days=7)
_MET = Verdict("Succeeded")


def _timeout(wait: Wait) -> timedelta | None:
    return wait.timeout or (None if wait.condition in ("delay", "until") else _DEFAULT_TIMEOUT)


def deadline_of(wait: Wait, state: TaskStatus) -> datetime | None:
    return unstamp(state["waitingSince"]) + timeout if (timeout := _timeout(wait)) else None


def timed_out(wait: Wait, last_word: str) -> Verdict:
    message = f"gave up after {format_duration(_timeout(wait) or timedelta())}: {last_word}"
    return Verdict("Skipped" if wait.soft_fail else "Failed", "SensorTimeout", message, final=True)


def advance_sensor(scene: Scene, unit: Unit, wait: Wait, state: TaskStatus) -> TaskStatus | Verdict:
    with waiting_budget():
        answer = _check(scene, unit, wait, state)
    if isinstance(answer, Verdict):
        return answer
    deadline = deadline_of(wait, state)
    if deadline and scene.effects.reached(deadline):
        return timed_out(wait, answer.message)
    return in_phase(state, "Waiting", answer.reason, answer.message)


def _check(scene: Scene, unit: Unit, wait: Wait, state: TaskStatus) -> Hold | Verdict:
    if wait.delay is not None:
        return _time_passed(scene, "Delay", unstamp(state["waitingSince"]) + wait.delay)
    names = scene.context.names(unit, state["attempt"])
    if wait.until is not None:
        return _time_passed(scene, "Until", _read_time(template.render_text(wait.until, names), "until", scene))
    if wait.workflow:
        return check_workflow(scene, wait.workflow, names)
    if wait.dataset:
        return _check_dataset(scene, wait.dataset, names)
    # A request gives the answer.
    assert wait.approval
    question = template.render_text(wait.approval.message or "waiting for approval", names)
    return Hold("Approval", f"{question} (tidemill approve {scene.run.name} {unit.task.name})")


def _time_passed(scene: Scene, reason: str, moment: datetime) -> Hold | Verdict:
    return _MET if scene.effects.reached(moment) else Hold(reason, f"waiting until {stamp(moment)}")


def _read_time(text: str, field: str, scene: Scene) -> datetime:
    try:
        return parse_time(text.strip(), scene.plan.zone)
    except ValueError as error:
        raise template.TemplateError(f"{field}: {error}") from None


def _check_dataset(scene: Scene, sensor: DatasetSensor, names: template.Context) -> Hold | Verdict:
    name, zone = template.render_text(sensor.name, names), scene.plan.zone
    dataset = scene.world.dataset(name)
    if dataset is None:
        return Hold("DatasetNotFound", f'waiting for a Dataset named "{name}" in this namespace')
    events, wanted = dataset.status.get("events", []), ""
    dates = dataset.status.get("earlierDates", [])
    if sensor.newer_than:
        oldest = scene.effects.now - sensor.newer_than
        events, dates = [event for event in events if unstamp(event["time"]) > oldest], []
        wanted = f" younger than {format_duration(sensor.newer_than)}"
        if not sensor.logical_date:
            return _MET if events else Hold("Dataset", f'waiting for an event of "{name}"{wanted}')
    text = (
        template.render_text(sensor.logical_date, names).strip() if sensor.logical_date else scene.status["logicalDate"]
    )
    start = _read_time(text, "dataset.logicalDate", scene)
    # `{{ ds }}` should find a producer whose tick is not at midnight.
    end = (
        datetime.combine(start.astimezone(zone).date() + timedelta(days=1), time(), zone)
        if is_bare_date(text)
        else start + INSTANT
    )
    # Reading a date costs far more than comparing its text, and no zone moves one by over a day.
    first, last = stamp(start - timedelta(days=1)), stamp(end + timedelta(days=1))
    near = [date for date in (*map(date_text, events), *dates) if first <= date <= last]
    if any(start <= parse_time(date, zone) < end for date in near):
        return _MET
    if (
        not sensor.newer_than
        and "datesForgottenBefore" in dataset.status
        and start < unstamp(dataset.status["datesForgottenBefore"])
    ):
        return Verdict("Failed", FORGOTTEN, f'"{name}" no longer knows of events as old as {text}', final=True)
    return Hold("Dataset", f'waiting for an event of "{name}" for {text}{wanted}')
