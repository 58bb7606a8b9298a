"""What a pass decides: a status, and the actions that are carried out only once that status is stored."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Generic, NamedTuple, TypeAlias

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.run import RunStatus
from tidemill.api.times import format_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.allocator import RoomRequest
from tidemill.engine.cluster.checks import StartCheck
from tidemill.engine.cluster.observed import Job, Pod
from tidemill.engine.cluster.stored import S, Stored, StoredObject, StoredRun
from tidemill.engine.cluster.workers import AttachWorker, DirectWorker, ReadWorkerLog
from tidemill.engine.common import metering
from tidemill.engine.common.status import time_in, without

# The API server gives up on a request after this long.
REQUEST_TIMEOUT = timedelta(seconds=60)
# A status that changed at every repeat would bring the next pass at once, and so defeat the back-off.
_LATE_CREATE_MARGIN = timedelta(seconds=10)
_EXPLANATION = ("message", "waitingFor")
_UNDER_WAY = ("tasks", "workers")
_TOTALS = ("totals", "counted", "countedThrough", "lastFailures")
# The status fields whose changes no action waits for, since a later pass would work them out again.
_DISPLAY_FIELDS = {
    kinds.RUN: {"conditions", "progress", *_UNDER_WAY, "outbox", "notifications", "lateCreateUntil", *_EXPLANATION},
    kinds.WORKFLOW: {"activeRuns", "lastRun", "lastResult", "lastSuccessAt", "ledger", *_TOTALS, *_EXPLANATION},
    kinds.POOL: {"used", "waiting"},
}


class CreateJob(NamedTuple):
    manifest: Json


class DeleteJob(NamedTuple):
    job: Job
    unstored: bool = False
    """Its run has ended and is not in the store, and pruning can wait no longer."""


class StopPod(NamedTuple):
    pod: Pod


class TellExit(NamedTuple):
    """Annotate a pod with its task's exit code, which the container that uploads its files waits for."""

    pod: Pod


class Verify(NamedTuple):
    """Read a Job and its pods live, since a cache that lacks something may only be behind."""

    job_name: str
    job_uid: str | None
    had_pod: bool
    """If it had none, a Job that is found unfinished proves nothing: its pod may be yet to come."""


class CheckEviction(NamedTuple):
    """Read a pod's Events live, since the one that tells of its eviction may not have reached the cache."""

    job_name: str
    pod: Pod


class ReadLog(NamedTuple):
    job_name: str
    pod: Pod
    lines: int


class CreateRun(NamedTuple):
    manifest: Json


class DeleteRun(NamedTuple):
    """The run is deleted only if it still has the resourceVersion that the pass saw."""

    run: StoredRun
    unstored: bool = False


class CancelRun(NamedTuple):
    run: StoredRun
    request: str


class AdoptPage(NamedTuple):
    """Make the Dataset the owner of a page that comes from a restore."""

    name: str


class DeletePage(NamedTuple):
    name: str
    uid: str


class RemoveAnnotations(NamedTuple):
    names: list[str]


Read = Verify | CheckEviction | ReadLog | AttachWorker | ReadWorkerLog | StartCheck
Write = (
    CreateJob
    | DeleteJob
    | StopPod
    | TellExit
    | DirectWorker
    | CreateRun
    | DeleteRun
    | CancelRun
    | AdoptPage
    | DeletePage
    | RemoveAnnotations
)
Action: TypeAlias = Read | Write


class KubernetesEvent(NamedTuple):
    reason: str
    message: str
    warning: bool = False


class MetricSample(NamedTuple):
    """Something that happened once, for the metrics."""

    name: str
    value: float = 1
    label: str | None = None


@dataclass
class Effects:
    """All that a pass returns besides the status: what to do, what it read, and what it took of shared limits."""

    now: datetime
    actions: list[Action] = field(default_factory=list)
    kubernetes_events: list[KubernetesEvent] = field(default_factory=list)
    samples: list[MetricSample] = field(default_factory=list)
    followed: set[str] = field(default_factory=set)
    """The names of the Jobs and runs that the new status is still waiting on."""
    values: dict[str, Json] = field(default_factory=dict)
    """Objects that the new status names, and so must be stored before it."""
    pages: dict[str, Json] = field(default_factory=dict)
    """The same for a large run's new pages."""
    late_create_until: datetime | None = None
    """Until when a request to create one of the owner's Jobs or runs, which got no reply, may still arrive."""
    wake_at: datetime | None = None
    topics: set[Hashable] = field(default_factory=set)
    """What the pass read. The operator repeats the pass when any of it changes."""
    room_given: dict[RoomRequest, int] = field(default_factory=dict)
    checks_started: int = 0
    checks_waiting: int = 0
    """Sensors whose check is due, and beyond what the rate limit allows the run."""
    unstored: tuple[int, int] = (0, 0)
    """How many runs a Workflow keeps past its history for the store, and their bytes."""
    steps: int = 0
    """The work that the pass took."""

    @classmethod
    def of(cls, owner: StoredObject, now: datetime) -> "Effects":
        return cls(now, late_create_until=time_in(owner.status, "lateCreateUntil"))

    @cached_property
    def timestamp(self) -> str:
        return format_time(self.now)

    def must_pause(self) -> bool:
        """Whether the pass has had its share of the operator. If so, another is asked for to do what is left."""
        if spent := metering.meter().spent:
            self.wake(self.now)
        return spent

    def repeat_create(self) -> None:
        """Note that an earlier request for the same object may still be on its way."""
        if self.late_create_until is None or self.late_create_until < self.now + REQUEST_TIMEOUT:
            self.late_create_until = self.now + REQUEST_TIMEOUT + _LATE_CREATE_MARGIN

    def create_may_arrive(self) -> bool:
        return self.late_create_until is not None and not self.reached(self.late_create_until)

    def record_late_create(self, status: RunStatus | WorkflowStatus) -> None:
        status.pop("lateCreateUntil", None)
        if self.late_create_until and self.create_may_arrive():
            status["lateCreateUntil"] = format_time(self.late_create_until)

    def warn(self, reason: str, message: str) -> None:
        self.kubernetes_events.append(KubernetesEvent(reason, message, warning=True))

    def wake_on(self, stored: StoredObject) -> None:
        """Ask for another pass at any change to the object, which a read of its spec or of a list does not do."""
        self.topics.add((stored.kind, stored.namespace, stored.name))

    def reached(self, moment: datetime) -> bool:
        """Whether the moment has come. If not, another pass is asked for then."""
        if moment > self.now:
            self.wake(moment)
        return moment <= self.now

    def wake(self, moment: datetime) -> None:
        self.wake_at = min(self.wake_at or moment, moment)


class Decision(NamedTuple, Generic[S]):
    status: S
    effects: Effects
    display_only: bool = False
    """Nothing depends on the change of status, so it may wait to share a write with the next."""


def decision_for(stored: Stored[S], status: S, effects: Effects, *, decisive: bool = False) -> Decision[S]:
    """`decisive` says that something depends on a change within a display field, such as a task's new phase."""
    shown = _DISPLAY_FIELDS.get(stored.kind, ())
    decisive = decisive or bool(effects.samples or effects.values)
    return Decision(status, effects, not decisive and without(status, shown) == without(stored.status, shown))
