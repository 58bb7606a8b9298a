"""The lines in which the tasks of a large run wait for room. A pass looks only at the front of each."""

from collections import Counter
from collections.abc import Callable, Hashable

from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.workers.executor import pod_shape

Queued = list[tuple[TaskInstance, TaskStatus]]

_IN_LINE = (Reason.MAX_ACTIVE_TASKS, Reason.POOL_FULL, Reason.MAX_CHILD_RUNS, Reason.WORKERS_BUSY)


def is_in_line(status: TaskStatus) -> bool:
    """Whether a task lacks only room that others have taken. The instances of a `forEach` task have no line."""
    return status.get("reason") in _IN_LINE and status["phase"] == "Queued" and "count" not in status


def line_of(task: Task) -> Hashable:
    """Tasks of one line ask for the same room. If one is refused, so are all behind it."""
    return task.kind, task.pool, task.pool_slots, task.workers and (task.workers, pod_shape(task))


def at_the_front(queued: Queued, line: Callable[[Task], Hashable], length: Callable[[Task], int]) -> Queued:
    """Of tasks in the order in which they would start, those that might. The others keep the reason that they have."""
    seen, front = Counter[Hashable](), Queued()
    for instance, status in queued:
        if not (task := instance.task).is_mapped and is_in_line(status):
            seen[key := line(task)] += 1
            if seen[key] > length(task):
                continue
        front.append((instance, status))
    return front
