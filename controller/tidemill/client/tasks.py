"""Reading what a TASK argument names in a run: a task, a group, or a task instance such as `load[3]`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.client.graph import Graph
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.written import NO_OUTPUT
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskRef
from tidemill.engine.task.values import Values, stored_values
from tidemill.engine.template import TemplateError
from tidemill.kube.errors import NotFound

if TYPE_CHECKING:
    # `tidemill test` uses this module, and should not wait for the HTTP libraries to load.
    from tidemill.client.cluster import Cluster

_OBSTACLES = frozenset(
    {
        *("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"),
        *("CreateContainerConfigError", "CreateContainerError", "FailedMount", "Unschedulable"),
        *(Reason.FAILED_CREATE, Reason.WORKER_UNREACHABLE),
    }
)


def status_of(ref: TaskRef, run_status: RunStatus) -> TaskStatus:
    """The status of a task or a task instance, which is empty until the run has reached it."""
    status = run_status.get("tasks", {}).get(ref.task, {})
    if ref.map_index is None:
        return status
    if exact := status.get("instances", {}).get(str(ref.map_index)):
        return exact
    return next((each for span, each in for_each.ranges(status) if ref.map_index in span), TaskStatus())


def refs_where(test: Callable[[TaskStatus], bool], task: str, status: TaskStatus) -> Iterator[TaskRef]:
    """The instances of a task that pass the test, by map index. A task that has none stands for itself."""
    spans = (span for span, each in for_each.task_instances(status) if test(each))
    return (TaskRef(task, index) for span in sorted(spans, key=lambda span: span[0] or 0) for index in span)


def resolve(text: str, graph: Graph, status: RunStatus) -> list[TaskRef]:
    """The tasks, or the one task instance, that a TASK argument names. Raises `NotFound`."""
    ref, statuses = TaskRef.parse(text), status.get("tasks", {})
    if ref.task not in graph.upstream and ref.task not in statuses:
        raise NotFound(f'there is no task or group "{ref.task}".{did_you_mean(ref.task, graph.upstream)}')
    if ref.map_index is None:
        return [TaskRef(name) for name in graph.members(ref.task) or (ref.task,)]
    task, count = graph.task(ref.task), statuses.get(ref.task, {}).get("count")
    if graph.plan and not (task and task.is_mapped):
        raise NotFound(f"{ref.task} has no forEach, so it has no item {ref.map_index}")
    if count is not None and ref.map_index >= count:
        raise NotFound(f"{ref.task} has no item {ref.map_index}: it has {count:,}, counted from 0")
    return [ref]


def describe_status(status: TaskStatus) -> str:
    """A task's phase, with the first line of its message."""
    cause = status.get("message", "").partition("\n")[0]
    return status.get("phase", "not reached") + (f" ({cause})" if cause else "")


def is_stuck(status: TaskStatus) -> bool:
    """Whether a fault or a lack of room keeps the task's pod from starting."""
    return status.get("phase") == "Starting" and status.get("reason") in _OBSTACLES


def start_deadline(task: Task | None, status: TaskStatus) -> str | None:
    """When an attempt whose pod has not started fails, while its `startTimeout` counts."""
    since = status.get("startingSince")
    return format_time(parse_time(since) + task.start_timeout) if task and since else None


def child_run(task: Task | None, status: TaskStatus) -> str | None:
    """The run that a `run` task has started. Once the task has ended, only its result names it."""
    if "childRun" in status or not (task and task.run):
        return status.get("childRun")
    return status.get("output") or next(iter(status.get("waitingFor", {}).get("names", ())), None)


async def read_values(cluster: "Cluster", run: Json) -> Values:
    from tidemill.client.stored import revision_data

    status: RunStatus = run.get("status", {})
    stored: Json = {}
    for entry in status.get("stored", ()):
        stored |= stored_values(await revision_data(cluster, run, entry["name"]) or {})
    return Values(status, stored)


async def read_outputs(cluster: "Cluster", run: Json, refs: list[TaskRef]) -> dict[str, Any]:
    """The output of each task, from the status or a revision. Raises `NotFound` if a task has not ended well."""
    status, values, outputs = run.get("status", {}), await read_values(cluster, run), {}
    for ref in refs:
        if (task_status := status_of(ref, status)).get("phase") not in ("Succeeded", "Skipped"):
            raise NotFound(f"{ref} has no output: it is {describe_status(task_status)}")
        try:
            output = values.output(ref.task)
        except TemplateError as error:
            raise NotFound(str(error)) from None
        if output and ref.map_index is not None:
            output = output[ref.map_index]
        outputs[str(ref)] = None if output is NO_OUTPUT else output
    return outputs
