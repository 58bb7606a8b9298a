"""The state of one task in a run."""

from typing import Annotated, Any, Literal

from typing_extensions import TypedDict

from tidemill.api.base import FREE_FORM, WaitingFor, documented

TaskPhase = Literal[
    "Queued",
    "Starting",
    "Running",
    "Waiting",
    "Retrying",
    "Succeeded",
    "Failed",
    "Skipped",
    "UpstreamFailed",
    "Cancelled",
]


@documented
class Resumption(TypedDict, total=False):
    startedAt: str
    """When the attempt's first pod started."""
    state: str
    """What the last pod left for the next, as JSON."""
    repeatable: bool
    """The next pod only checks, so another takes its place if it is evicted."""
    onKill: bool
    """The trigger has an `on_kill`, which a pod calls if the wait is given up."""


@documented
class TaskStatus(TypedDict, total=False):
    phase: TaskPhase
    """Where the task stands."""
    attempt: int
    """The number of the current or last attempt, from 1."""
    attemptPhase: TaskPhase
    """How that attempt ended, if a mark has since set the task's phase."""
    reason: str
    """Why it is held, or how it ended, in one word."""
    message: str
    """The same in full. After a failure it ends with the last lines of the log."""
    waitingFor: WaitingFor
    """What the reason is about, in fields that a program can follow."""
    exitCode: int
    """The exit code of the last attempt."""
    output: Any
    """What the task wrote to `$TIDEMILL_OUTPUT`, if that is small."""
    outputText: str
    """The output as the task wrote it, where `output` does not keep its spelling, its order or its Python types."""
    outputStored: bool
    """The output is in one of the objects that the run's `stored` names."""
    startedAt: str
    """When the attempt began to run."""
    finishedAt: str
    """When it ended."""
    retryAt: str
    """When the next attempt is due."""
    failures: int
    """How many attempts have failed and so count against `retries`."""
    disruptions: int
    """How many attempts were repeated after a disruption."""
    losses: int
    """How many pods were lost before their container started."""
    outOfMemory: int
    """How many attempts were killed for their memory."""
    startingSince: str
    """The moment from which `startTimeout` counts. Absent while the wait does not count."""
    jobUID: str
    """The attempt's Job, once it is known to exist."""
    worker: int
    """The number of the worker that has the attempt, until the attempt ends."""
    window: int
    """The number of the window in which that worker was given it."""
    waitingSince: str
    """When a sensor first checked."""
    check: int
    """The number of the attempt's current or last check in a pod."""
    checker: str
    """The label `tidemill.dev/checker` of the shared pod that checks the condition."""
    nextCheckAt: str
    """When the next check is due."""
    listing: str
    """For `quietFor`: a digest of what the last check saw, and since when it has been the same."""
    resume: Resumption
    """For an `airflow` task that was rescheduled or deferred: how its attempt goes on in the next pod."""
    childRun: str
    """The run that the task has started."""
    childUID: str
    """That run's UID, once it is known to exist."""
    stopping: str
    """Why the attempt is being stopped."""
    count: int
    """For a `forEach` task: how many items it has."""
    progress: str
    """Its finished instances, out of all."""
    items: list[Any]
    """Its items, if the list is small."""
    itemsText: str
    """The same as JSON, where `items` does not keep how they were written."""
    instances: Annotated[dict[str, "TaskStatus"], FREE_FORM]
    """Its instances, in these same fields, by index (`7`) or range of indexes (`0-6`)."""


@documented
class WorkerStatus(TypedDict, total=False):
    number: int
    """Counts the run's workers, from 1."""
    job: str
    """The name of its Job."""
    pod: str
    """A digest of its pod. Tasks whose pods have this digest may run on it."""
    state: TaskStatus
    """How its Job stands, in the fields of an attempt that has a Job of its own."""
    podUID: str
    """Its pod, once that has answered the operator. Only then is it sent any task, and no other pod ever is."""
    window: int
    """The number of the last window of tasks that it was given."""
    windowSize: int
    """How many tasks it may hold at once. That grows while its tasks are short."""
    idleSince: str
    """Since when it has had no task."""
    unreachableSince: str
    """Since when the operator has failed to attach to it."""
    stoppingSince: str
    """Since when it has been asked to stop a task."""
