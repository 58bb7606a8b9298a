"""WorkflowRun: one execution of a Workflow."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from tidemill.api.acts import Act
from tidemill.api.acts import RequestAction as RequestAction
from tidemill.api.base import (
    DROP_NULLS,
    Condition,
    Count,
    FreeForm,
    Identity,
    Model,
    ObjectName,
    Resource,
    Short,
    WaitingFor,
    cel,
    documented,
)
from tidemill.api.dataset import DatasetEvent
from tidemill.api.limits import MAX_REQUESTS, MAX_TASKS
from tidemill.api.notify import Notification
from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskStatus, WorkerStatus
from tidemill.api.times import Time

RunPhase = Literal["Queued", "Running", "Succeeded", "Failed", "Cancelled"]
Trigger = Literal["manual", "scheduled", "dataset_triggered", "backfill"]

FINISHED = frozenset({"Succeeded", "Failed", "Skipped", "UpstreamFailed", "Cancelled"})


def immutable(*fields: str) -> list[tuple[str, str]]:
    return [
        (
            f"has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})",
            f"{field} cannot be changed; create a new object",
        )
        for field in fields
    ]


class Request(Model):
    action: RequestAction
    """What to do."""
    tasks: Annotated[list[Short], Field(max_length=MAX_TASKS)] | None = None
    """Tasks, groups or instances (`load[3]`). None means the failed ones for `Rerun` and `MarkSucceeded`, the
    unfinished ones for `MarkFailed`, and all that wait for approval for `Approve` and `Reject`."""
    downstream: bool = True
    """`Rerun` also repeats the tasks that follow. A mark lets those that never ran be decided again."""
    failed: bool = False
    """`Rerun` takes only those of `tasks`, and of their instances, that failed, could not run or were cancelled."""
    latest: bool = False
    """`Rerun` moves the run to today's definition."""
    after: Annotated[list[str], Field(max_length=1000)] | None = None
    """The ids of all the requests that had no answer yet when this one was made. Tidemill's clients set it."""


class Origin(Model):
    trigger: Trigger
    """What started the run."""
    interval_start: Time
    """The start of the data interval."""
    interval_end: Time
    """The end of the data interval."""
    events: Annotated[list[DatasetEvent], Field(max_length=5000)] | None = None
    """The dataset events that the run consumed, oldest first."""
    parent: ObjectName | None = None
    """The run whose task started this one."""
    depth: Count = 0
    """How many such runs lie above this one."""
    params_text: Annotated[dict[str, str], Field(max_length=1000)] | None = None
    """The `params` that the parent took from outputs, each as the JSON that was written."""
    act: Act | None = None
    """Who asked for the backfill that this run is of."""


class RunSpec(Model):
    model_config = cel(*immutable("workflow", "params", "logicalDate", "emit", "origin"))

    workflow: ObjectName
    """The Workflow to run. The run waits for it to exist and be ready."""
    params: FreeForm | None = None
    """Values for the workflow's `params`."""
    logical_date: Time | None = None
    """The date that the run is about. Unset, it is the run's creation time."""
    emit: bool = True
    """If false, the run's tasks add no dataset events."""
    origin: Origin | None = None
    """Set by the operator on the runs that it creates."""
    requests: Annotated[dict[str, Request], Field(max_length=MAX_REQUESTS), DROP_NULLS] | None = None
    """Things to do to the run, each under an id of your choice and handled once."""


@documented
class PendingRun(TypedDict):
    name: str
    """The WorkflowRun's name."""
    spec: FreeForm
    """Its spec."""


@documented
class PoolUse(TypedDict):
    pool: str
    """The Pool's name."""
    slots: int
    """How many slots."""
    waiting: bool
    """False if the run's tasks hold them, true if they wait for them."""
    priority: int
    """The priority with which they wait."""


@documented
class StoredValues(TypedDict):
    name: str
    """The object's name."""
    bytes: int
    """Its size."""
    tasks: NotRequired[int]
    """For a page: how many tasks' statuses it holds."""


@documented
class PodTimes(TypedDict):
    pods: int
    """How many attempts have ended in a Job of their own, of tasks that do not ask for `workers`."""
    running: int
    """The seconds that their containers ran, in all."""
    overhead: float
    """The seconds that it took to start them and to see them end, in all."""


@documented
class RunStatus(TypedDict, total=False):
    phase: RunPhase
    """Where the run stands."""
    reason: str
    """Why it is held, or how it ended, in one word."""
    message: str
    """The same in full."""
    waitingFor: WaitingFor
    """What the reason is about, in fields that a program can follow."""
    conditions: list[Condition]
    """`Succeeded` and `Finished`, for `kubectl wait`."""
    runId: str
    """The trigger and the logical date, as in `scheduled__2024-03-05T20:29:00+00:00`."""
    url: str
    """Its page in the shared UI, if the chart has a `server.url`."""
    trigger: Trigger
    """What started the run."""
    logicalDate: str
    """The date that the run is about."""
    intervalStart: str
    """The start of the data interval."""
    intervalEnd: str
    """The end of the data interval."""
    startedAt: str
    """When the run first started."""
    restartedAt: str
    """When a rerun or a mark last started it again. The workflow's `timeout` then counts from here."""
    previouslyFinishedAt: str
    """When it had ended, while a rerun or a mark has it open again."""
    finishedAt: str
    """When it ended."""
    broughtBackAt: str
    """When the server brought it back from the store. It counts for nothing until a rerun or a mark opens it."""
    progress: str
    """Finished tasks, out of all."""
    revision: str
    """The ControllerRevision that holds the definition which the run follows."""
    stopping: Literal[Reason.CANCELLED, Reason.RUN_TIMEOUT]
    """Why the run's tasks are being stopped."""
    requests: dict[str, str]
    """What came of each request, by id."""
    lateCreateUntil: str
    """Until when a request to create a Job, which got no reply, may still arrive. No Job is deleted before then."""
    lateSince: str
    """When the run passed the workflow's `alertAfter`."""
    vars: FreeForm
    """What `varsFrom` gave at the run's start, if that is small."""
    stored: list[StoredValues]
    """The ControllerRevisions that hold its large outputs and lists, and the pages of a large run that is going on."""
    notifications: list[Notification]
    """Its notifications, sent or not."""
    outbox: list[DatasetEvent]
    """Events that their Datasets have yet to store."""
    pools: list[PoolUse]
    """The pool slots that the run holds and waits for."""
    tasks: dict[str, TaskStatus]
    """The tasks that have been reached, by name. While a run of over 300 tasks goes on, most are in its pages."""
    workers: list[WorkerStatus]
    """The workers that it has now."""
    workersStarted: int
    """How many workers it has had in all."""
    withoutWorkers: dict[str, str]
    """Why tasks that ask for `workers` get a Job each, by a digest of their pod or cause. `*` is for all."""
    podTimes: PodTimes
    """Where the time of its Jobs went."""
    withoutChecker: str
    """Why built-in sensors last got a Job for each check, and no shared checker."""
    removedTasks: dict[str, int]
    """The last attempt of each task that a rerun with `latest` has removed. It counts on if the task comes back."""
    lastFailures: dict[str, str]
    """When it last had `RunFailed`, `EventsDropped` or `NotificationFailed`, for the alerts."""
    acts: list[Act]
    """Who started it, and who made each request that was done, oldest first."""
    actsDropped: int
    """How many older acts no longer fit."""
    identity: Identity
    """What it was before any restore from a backup."""


class WorkflowRun(Resource):
    """One execution of a Workflow."""

    spec: RunSpec
    """What to run. Only `requests` can be changed."""
    status: RunStatus | None = None
    """How far the run has come."""
