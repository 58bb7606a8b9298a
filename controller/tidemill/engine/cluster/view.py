"""What a pass may ask about its namespace. The operator answers from its cache."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, Self

from tidemill.api.backfill import BackfillStatus
from tidemill.api.base import Json
from tidemill.api.pool import PoolStatus
from tidemill.engine.cluster.allocator import Rank, Semaphore
from tidemill.engine.cluster.checks import ObservedCheck
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.event_pages import Page
from tidemill.engine.cluster.links import Relation
from tidemill.engine.cluster.observed import Job, ObservedAttempt, Refusal
from tidemill.engine.cluster.stored import S, Stored, StoredDataset, StoredRun, StoredWorkflow
from tidemill.engine.cluster.task_pages import Paging
from tidemill.engine.cluster.workers import ObservedWorker
from tidemill.engine.common.problems import Invalid
from tidemill.engine.plan.plan import Plan


@dataclass(frozen=True)
class Installation:
    """What the operator adds to every Job, and what it runs beside."""

    helper_image: str = ""
    helper_pod: Json = field(default_factory=dict)
    """A pod template that lies under that of each built-in sensor's check and notification."""
    task_pod: Json = field(default_factory=dict)
    """A pod template that lies under every pod's."""
    wait_for_store: bool = False
    """Whether a server copies runs and logs, so that pruning waits for it."""
    server_url: str = ""
    """Where task pods reach the server, for their code, environments and files."""
    ui_url: str = ""
    """Where people open the shared UI."""
    has_workers: bool = True
    """False under `tidemill test`. A worker kills what tasks leave running, so it needs a container of its own."""
    has_checkers: bool = False
    """Whether built-in sensors may share checkers."""
    names_checked: bool = False
    """Whether an admission policy refuses a signature with a false name."""
    anybody_approves: bool = False
    """True under `tidemill test`, where whoever rehearses stands in for the approvers."""
    paging: Paging = field(default_factory=Paging)


NO_INSTALLATION = Installation()


class CompiledRevision(NamedTuple):
    """A Workflow's present spec: the name of its ControllerRevision, and its plan."""

    revision: str
    plan: Plan | Invalid


class ClusterView(Protocol):
    """Reading it changes nothing that another pass can see."""

    def noting(self, effects: Effects) -> Self:
        """A copy that notes each read in `effects`, so that the pass is repeated when the answer changes."""

    @property
    def installation(self) -> Installation: ...

    def room(self, semaphore: Semaphore, size: int, holder: str, rank: Rank) -> int:
        """How many of a Pool's slots, or of a Workflow's maxActiveRuns, `holder` may have in all."""

    def room_for_unstored(self, workflow: StoredWorkflow) -> int:
        """How many bytes of runs the Workflow may keep past its history, while they wait for the store."""

    def checks_allowed(self, run: StoredRun) -> int:
        """How many sensor checks the run may start now."""

    def dataset(self, name: str, *, with_status: bool = True) -> StoredDataset | None: ...

    def linked(self, relation: Relation, target: str) -> Sequence[tuple[Stored[Any], str]]:
        """The objects that link to `target`, each with its link's detail."""

    def consumer_since(self, dataset: StoredDataset, consumer: StoredWorkflow) -> int:
        """The consumer's resourceVersion when it was first seen to name the Dataset."""

    def pages_of(self, dataset: StoredDataset) -> Mapping[str, Page]:
        """The pages that bear the Dataset's label, by name."""

    def workflow(self, name: str, *, with_status: bool = False) -> StoredWorkflow | None:
        """A change to the Workflow's status alone repeats the pass only `with_status`."""

    def pool(self, name: str) -> Stored[PoolStatus] | None: ...

    def backfills_of(self, workflow: str) -> Sequence[Stored[BackfillStatus]]: ...

    def definition(self, workflow: StoredWorkflow) -> CompiledRevision: ...

    def run(self, name: str, *, with_status: bool = True) -> StoredRun | None: ...

    def runs_of(self, workflow: str) -> Sequence[StoredRun]:
        """Like `backfills_of`, this leaves out what belongs to an earlier Workflow of this name.

        It also leaves out a run that was brought back from the store and is as it was, since that has had its effects.
        """

    def runs_left_behind(self, workflow: StoredWorkflow) -> Sequence[StoredRun]:
        """The runs of an earlier Workflow of this name, which have yet to be deleted or orphaned."""

    def observed_attempt(self, owner: Stored[Any], job_name: str, job_uid: str | None = None) -> ObservedAttempt: ...

    def observed_worker(self, owner: Stored[Any], job_name: str) -> ObservedWorker | None:
        """None until this leader has been asked to attach to the worker, or to read its log."""

    def observed_check(self, run: StoredRun, id: str) -> ObservedCheck | None:
        """None until this leader has been asked to start the check."""

    def refusal(self, owner: Stored[Any], name: str) -> Refusal | None:
        """Why the API server last refused to create this object for its owner."""

    def jobs_of(self, owner: Stored[Any]) -> Iterable[Job]: ...

    def unfinished_jobs(self, owner: Stored[Any]) -> Iterable[str]:
        """The names of the owner's Jobs that run something, or still may."""


class Pass(NamedTuple, Generic[S]):
    """What the parts of a reconciler share during one pass over one object."""

    stored: Stored[S]
    status: S
    """The new status, as far as the pass has come."""
    view: ClusterView
    effects: Effects
