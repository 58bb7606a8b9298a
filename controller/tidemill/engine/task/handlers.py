"""One handler for each kind of task. Retries, stopping and marks are the same for all, and are in `advance_one.py`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from tidemill.api.task import TaskKind
from tidemill.api.task_status import TaskStatus
from tidemill.engine.jobs.verdict import Verdict, next_attempt
from tidemill.engine.task.airflow_attempt import advance_airflow, resume_attempt
from tidemill.engine.task.child_run import advance_child_run
from tidemill.engine.task.pod_sensor import advance_pod_sensor
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.sensors import advance_sensor
from tidemill.engine.task.table import TaskInstance


class Handler(NamedTuple):
    begin: Callable[[RunPass, TaskInstance, TaskStatus], TaskStatus]
    """The status with which the next attempt begins."""
    advance: Callable[[RunPass, TaskInstance, TaskStatus], TaskStatus | Verdict]
    """The attempt's next status, or its verdict once it has ended. It may raise `TemplateError`."""
    limited_by: Literal["jobs", "child runs"] | None = None
    """Which of the run's limits an attempt counts against."""


def _begin_sensor(run_pass: RunPass, _: TaskInstance, status: TaskStatus) -> TaskStatus:
    # A sensor's timeout counts from its first attempt.
    return {"waitingSince": run_pass.effects.timestamp, **next_attempt(status, "Waiting")}


def _begin_container(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    if "resume" in status:
        return resume_attempt(run_pass, instance, status)
    return run_pass.executor.begin_attempt(instance, status)


def _advance_container(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
    if instance.task.airflow or "resume" in status:
        return advance_airflow(run_pass, instance, status)
    return run_pass.executor.follow(instance, status)


HANDLERS: dict[TaskKind, Handler] = {
    "container": Handler(_begin_container, _advance_container, limited_by="jobs"),
    "sensor": Handler(_begin_sensor, advance_sensor),
    "pod sensor": Handler(_begin_sensor, advance_pod_sensor),
    "child run": Handler(lambda _, __, status: next_attempt(status, "Waiting"), advance_child_run, "child runs"),
    "join": Handler(
        lambda run_pass, _, __: {"phase": "Succeeded", "finishedAt": run_pass.effects.timestamp},
        lambda _, __, status: status,
    ),
}
