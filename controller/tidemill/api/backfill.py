"""Backfill: runs for a range of a workflow's past intervals."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from tidemill.api.acts import Act
from tidemill.api.base import Condition, FreeForm, Identity, Model, ObjectName, Resource, WaitingFor, cel, documented
from tidemill.api.run import PendingRun, RunPhase, immutable
from tidemill.api.times import Time

Rerun = Literal["Missing", "Failed", "All"]


class BackfillSpec(Model):
    model_config = cel(*immutable("workflow", "from", "to", "rerun", "params", "emit"))

    workflow: ObjectName
    """The Workflow to run. It needs a `cron` or `every`."""
    from_: Annotated[Time, Field(alias="from")]
    """The first logical date, inclusive."""
    to: Time
    """The last logical date, inclusive. A bare date covers its whole day."""
    max_active_runs: Annotated[int, Field(ge=1, le=1000)] = 4
    """How many of its runs are unfinished at once. The workflow's own `maxActiveRuns` also holds."""
    rerun: Rerun = "Missing"
    """Which intervals get a run: those that never had one, those and the failed ones, or all."""
    params: FreeForm | None = None
    """Values for the workflow's `params`."""
    emit: bool = True
    """False keeps the outlets of its runs quiet."""


@documented
class BackfillStatus(TypedDict, total=False):
    phase: RunPhase
    """Where the backfill stands. It fails if any of its runs does."""
    reason: str
    """Why it is held, or how it ended, in one word."""
    message: str
    """The same in full."""
    waitingFor: WaitingFor
    """What the reason is about, in fields that a program can follow."""
    conditions: list[Condition]
    """`Succeeded` and `Finished`, for `kubectl wait`."""
    progress: str
    """Intervals dealt with, out of all."""
    intervals: int
    """How many intervals the range holds."""
    countedThrough: str
    """The logical date of the last of them."""
    cursor: str
    """The logical date of the last interval that was given a run or passed over."""
    succeeded: int
    """How many of its runs succeeded."""
    failed: int
    """How many failed, were cancelled or were deleted."""
    passedOver: int
    """How many intervals needed no run."""
    active: list[str]
    """Its unfinished runs."""
    outbox: list[PendingRun]
    """Runs that were decided on and are being created."""
    acts: list[Act]
    """Who asked for it, and who stopped it, oldest first."""
    actsDropped: int
    """How many older acts no longer fit."""
    identity: Identity
    """What it was before any restore from a backup."""


class Backfill(Resource):
    """Runs for a range of a workflow's past intervals, oldest first, created as room allows."""

    spec: BackfillSpec
    """What to run. Only `maxActiveRuns` can be changed."""
    status: BackfillStatus | None = None
    """How far it has come."""
