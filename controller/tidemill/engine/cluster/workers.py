"""What the engine asks of a worker, and what the worker has said. `operator/workers/` carries both."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from tidemill.engine.cluster.observed import Exit, Pod, Refusal
from tidemill.runner.worker_protocol import Grant


class GrantId(NamedTuple):
    """One attempt in one window. An attempt that is withdrawn and granted again is in a later window."""

    window: int
    task: str
    map_index: int | None
    attempt: int

    def __str__(self) -> str:
        return f"{self.window}.{self.task}.{'' if self.map_index is None else self.map_index}.{self.attempt}"

    @classmethod
    def parse(cls, text: str) -> "GrantId":
        window, task, index, attempt = text.split(".")
        return cls(int(window), task, int(index) if index else None, int(attempt))


class ObservedGrant(NamedTuple):
    state: Literal["sent", "running", "ended", "withdrawn"]
    """`sent` may have begun since. `withdrawn` never began, and never will."""
    started_at: datetime | None = None
    """When the operator learnt that it had begun."""
    exit: Exit | None = None
    """Once it has ended. The message is the whole output after exit 0, and the last lines of the log after another."""
    stopped: bool = False
    """A signal from the worker ended it: the engine asked for that, or the worker's pod was taken down."""
    asked: Literal["withdraw", "stop"] | None = None
    """What the operator has undertaken to tell the worker about it."""


class ObservedWorker(NamedTuple):
    answered: bool = False
    """The worker has told this leader all that it has. So a grant that `grants` lacks has never reached it."""
    grants: Mapping[str, ObservedGrant] = {}
    """By id, until the engine has said that it no longer wants them and they have ended."""
    refusal: Refusal | None = None
    """Why the last try to attach failed, while there is no connection."""
    complete: bool = False
    """The worker has ended, and its last words or its log show that no grant began but those that `grants` says did."""
    log_read: bool = False
    """`ReadWorkerLog` is done, or is known to be impossible."""
    dismissed_at: datetime | None = None


class AttachWorker(NamedTuple):
    """Hold a connection to a running worker from now on, until its pod ends. Asked while there is no observation."""

    job_name: str
    pod: Pod


class ReadWorkerLog(NamedTuple):
    """Take what a worker that has ended did from its pod's log, into its observation."""

    job_name: str
    pod: Pod


class DirectWorker(NamedTuple):
    """What the stored status says to one worker. The operator repeats it after a break in the connection."""

    job_name: str
    pod: Pod
    start: Sequence[Grant] = ()
    """Those that the observation lacks, in the order in which they are to run."""
    withdraw: Sequence[str] = ()
    """Not to begin. One that has begun goes on."""
    stop: Sequence[str] = ()
    """Not to begin, and to be stopped like a pod if it has."""
    forget: Sequence[str] = ()
    """Ended or withdrawn, and stored as such. They leave the observation at once."""
    dismiss: bool = False
