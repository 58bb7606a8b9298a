"""What the pod of an `airflow` task may ask about its run. The server and `tidemill test` both answer from here."""

from collections.abc import Iterator
from typing import NamedTuple

from tidemill.api.airflow import AirflowDag
from tidemill.api.base import Json
from tidemill.api.limits import MAX_COMPILE_STEPS
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering, written
from tidemill.engine.common.problems import parse
from tidemill.engine.common.status import carried, without
from tidemill.engine.common.value_fields import OUTPUT_FIELDS, has_output, output_in
from tidemill.engine.plan.inherit import inherit
from tidemill.engine.task import for_each
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.values import Values, output_key


class DagTask(NamedTuple):
    name: str
    is_airflow: bool
    is_mapped: bool


def no_such_task(task_id: str) -> str:
    return f'the workflow has no task with the id "{task_id}"'


def tasks_by_id(definition: Json) -> dict[str, DagTask]:
    """A spec's tasks by their `task_id`. An id that is given outright wins over another task's name."""
    with metering.metering() as meter, meter.limited(MAX_COMPILE_STEPS):
        spec = parse(WorkflowSpec, definition, ("spec",))
        inherited = [each.task for each in inherit(spec)]
    dag = spec.airflow or AirflowDag()
    tasks = [task for task in inherited if not (task.airflow and task.airflow.external_dates)]
    return {
        dag.id_of(task.name, task.airflow): DagTask(task.name, bool(task.airflow), task.is_mapped)
        for task in sorted(tasks, key=lambda task: bool(task.airflow) or task.name in (dag.task_ids or ()))
    }


def instances_of(task: DagTask, status: RunStatus, index: int | None = None) -> list[tuple[int | None, TaskStatus]]:
    """Each with its map index. A task that is not mapped is its own instance, whatever index is asked for."""
    own = status.get("tasks", {}).get(task.name, {})
    if not task.is_mapped:
        return [(None, own)]
    if index is None:
        return list(enumerate(for_each.unpack(own)))
    found = next((each for span, each in for_each.ranges(own) if index in span), TaskStatus())
    return [(index, found)] if index < own.get("count", 0) else []


def stored_keys(task: DagTask, index: int | None, status: RunStatus) -> set[str]:
    """Those of the run's stored values that `outputs_answer` reads."""
    instances = instances_of(task, status, index)
    return {output_key(task.name, at, each) for at, each in instances if each.get("outputStored")}


def outputs_answer(task: DagTask, index: int | None, status: RunStatus, values: Values) -> Json:
    """Airflow keeps the XComs of a task that failed or was skipped, too. Raises `TemplateError`."""

    def text(map_index: int | None, instance: TaskStatus) -> str | None:
        output = values.written_by(task.name, map_index, instance)
        return None if output is written.NO_OUTPUT else written.dumps(output)

    instances = [
        {"index": at, "phase": _phase(each), "text": text(at, each)} for at, each in instances_of(task, status, index)
    ]
    count = carried(status.get("tasks", {}).get(task.name, {}), ("count",))
    return {"name": task.name, "airflow": task.is_airflow, "mapped": task.is_mapped, **count, "instances": instances}


def run_answer(tasks: dict[str, DagTask], run_spec: Json, status: RunStatus) -> Json:
    events = [
        without(event, OUTPUT_FIELDS) | ({"output": written.plain(output_in(event))} if has_output(event) else {})
        for event in run_spec.get("origin", {}).get("events", ())
    ]
    return {"tasks": list(_states(tasks, status)), "events": events}


def _states(tasks: dict[str, DagTask], status: RunStatus) -> Iterator[Json]:
    for task_id, task in tasks.items():
        # As in Airflow, a mapped task that has no instances stands for itself.
        for index, each in instances_of(task, status) or [(None, status.get("tasks", {}).get(task.name, {}))]:
            facts = {"task": task_id, "index": index, "phase": _phase(each), "attempt": each.get("attempt", 0)}
            yield facts | carried(each, ("startedAt", "finishedAt"))


def _phase(status: TaskStatus) -> str | None:
    return None if is_pending(status) else status["phase"]
