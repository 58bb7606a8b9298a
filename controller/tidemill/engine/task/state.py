"""The task state machine. docs/architecture.md draws it, and `advance_one.py` makes the transitions."""

from enum import Enum, auto

from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.task_status import TaskStatus
from tidemill.engine.common.status import Cause, carried
from tidemill.engine.jobs.verdict import in_phase


class TaskState(Enum):
    PENDING = auto()
    """Its trigger rule has not let it run yet."""
    WAITING_FOR_PAST = auto()
    """Under `dependsOnPast`, it waits until the previous run has done this task."""
    WAITING_FOR_POD = auto()
    """The pod of its previous attempt has yet to end."""
    QUEUED = auto()
    """It lacks only room: in its pool, or within the run's limits."""
    EXECUTING = auto()
    """Its attempt has a Job, which is being created, starting or running."""
    WAITING = auto()
    """Its attempt has begun and runs nothing: a sensor between checks, or a `run` task that has no child yet."""
    WAITING_FOR_APPROVAL = auto()
    """Only a request can end it, or its timeout."""
    CHECK_QUEUED = auto()
    """Its sensor's next check is due, and waits for the rate limit."""
    CHECKING = auto()
    """Its sensor has a check Job."""
    DEFERRED = auto()
    """Its `airflow` attempt holds nothing, and queues for another pod at `nextCheckAt`."""
    RUNNING_CHILD = auto()
    """It has asked for its child run, and follows that."""
    RETRYING = auto()
    """Its attempt has ended, and the next begins at `retryAt`."""
    FINISHED = auto()
    """It has its result. Only a rerun or a mark changes that."""


UNDER_WAY = (TaskState.EXECUTING, TaskState.CHECKING, TaskState.RUNNING_CHILD)
"""The states in which a Job or a run was started for the task, and must end before the task does."""
_WAITS: dict[str | None, TaskState] = {
    Reason.DEPENDS_ON_PAST: TaskState.WAITING_FOR_PAST,
    Reason.APPROVAL: TaskState.WAITING_FOR_APPROVAL,
    Reason.CHECK_QUEUED: TaskState.CHECK_QUEUED,
}


def classify(status: TaskStatus) -> TaskState:
    """The state that a stored status stands for. A `forEach` task's own status mirrors one of its instances."""
    phase, reason = status.get("phase"), status.get("reason")
    if phase is None or reason == Reason.RERUN:
        return TaskState.PENDING
    if phase in FINISHED:
        return TaskState.FINISHED
    if phase == "Queued":
        return TaskState.WAITING_FOR_POD if reason == Reason.PREVIOUS_ATTEMPT else TaskState.QUEUED
    if phase != "Waiting":
        return TaskState.RETRYING if phase == "Retrying" else TaskState.EXECUTING
    if "resume" in status:
        return TaskState.DEFERRED
    if "childRun" in status:
        return TaskState.RUNNING_CHILD
    if (
        "check" in status
        and "nextCheckAt" not in status
        and "checker" not in status
        and reason != Reason.DEPENDS_ON_PAST
    ):
        return TaskState.CHECKING
    return _WAITS.get(reason, TaskState.WAITING)


def is_pending(status: TaskStatus) -> bool:
    return classify(status) is TaskState.PENDING


def is_under_way(status: TaskStatus) -> bool:
    return classify(status) in UNDER_WAY


def reset(status: TaskStatus) -> TaskStatus:
    """Back to `PENDING` with all its retries. Attempts go on counting, so that no Job's name is used twice."""
    counters = carried(status, ("attempt", "check", "outOfMemory"))
    return in_phase(counters, "Queued", Cause(Reason.RERUN, "waiting for the tasks before it"))
