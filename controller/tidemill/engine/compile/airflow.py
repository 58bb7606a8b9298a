"""What `airflow` tasks take from `spec.airflow`, and what can be wrong with either."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from tidemill.api.airflow import AirflowDag
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common.problems import Problem
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.inherit import Declared

_NO_POD = "callbacks run in the pod of the workflow's first airflow task, and it has none"
_OUTSIDE = "this path leaves the project's code; give one inside it, or an absolute one in the image"


def with_dag(task: Task, spec: WorkflowSpec) -> Task:
    """The task with the file, the DAG and the task id in its `airflow` action, if it has that."""
    if task.airflow is None:
        return task
    shared, own = spec.airflow or AirflowDag(), task.airflow
    whole = {"file": own.file or shared.file, "dag": own.dag or shared.dag, "task": shared.id_of(task.name, own)}
    return task.model_copy(update={"airflow": own.model_copy(update=whole)})


def airflow_problems(spec: WorkflowSpec, declared: Sequence[Declared]) -> Iterator[Problem]:
    shared, tasks = spec.airflow or AirflowDag(), {each.task.name: each.task for each in declared}
    has_pod = any(task.airflow for task in tasks.values())
    for field, path in shared.manifest().items():
        if field in ("file", "dagsFolder", "pluginsFolder") and _leaves_code(path):
            yield Problem(("spec", "airflow", field), _OUTSIDE)
    for name in (shared.task_ids or {}).keys() - tasks.keys():
        yield Problem(("spec", "airflow", "taskIds", name), f"there is no such task.{did_you_mean(name, tasks)}")
    if (shared.callbacks or any(each.airflow_callbacks for each in tasks.values())) and not (
        shared.file and shared.dag
    ):
        yield Problem(("spec", "airflow"), "callbacks need the file and the dag here")
    if shared.callbacks and not has_pod:
        yield Problem(("spec", "airflow", "callbacks"), _NO_POD)
    for each in declared:
        if each.task.airflow_callbacks and not has_pod:
            yield each.problem(("airflowCallbacks",), _NO_POD)
        if own := each.task.airflow:
            for field in ("file", "dag"):
                if not (getattr(own, field) or getattr(shared, field)):
                    yield each.problem(("airflow",), f"there is no {field}; set one here or in spec.airflow")
            if own.file and _leaves_code(own.file):
                yield each.problem(("airflow", "file"), _OUTSIDE)


def _leaves_code(path: str) -> bool:
    return not path.startswith("/") and ".." in PurePosixPath(path).parts
