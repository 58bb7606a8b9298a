"""What the engine asks of a worker, and what the worker has said. `operator/workers/` carries both."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from tidemill.engine.cluster.observed import Pod, Refusal
from tidemill.runner.worker_protocol import Grant, GrantId, Result


class ObservedGrant(NamedTuple):
    state: Literal["sent", "running", "ended", "withdrawn"]
    """`sent` may have begun since. `withdrawn` never began, and never will."""
    started_at: datetime | None = None
    result: Result | None = None
    """Once it has ended."""
    asked: Literal["withdraw", "stop"] | None = None
    """What the operator has undertaken to tell the worker about it."""


class ObservedWorker(NamedTuple):
    answered: bool = False
    """The worker has told this leader all that it has. So a grant that `grants` lacks has never reached it."""
    grants: Mapping[GrantId, ObservedGrant] = {}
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
    secret: str


class ReadWorkerLog(NamedTuple):
    """Take what a worker that has ended did from its pod's log, into its observation."""

    job_name: str
    pod: Pod
    secret: str


class DirectWorker(NamedTuple):
    """What the stored status says to one worker. The operator repeats it after a break in the connection."""

    job_name: str
    pod: Pod
    start: Sequence[Grant] = ()
    """Those that the observation lacks, in the order in which they are to run."""
    withdraw: Sequence[GrantId] = ()
    """Not to begin. One that has begun goes on."""
    stop: Sequence[GrantId] = ()
    """Not to begin, and to be stopped like a pod if it has."""
    forget: Sequence[GrantId] = ()
    """Ended or withdrawn, and stored as such. They leave the observation at once."""
    dismiss: bool = False
