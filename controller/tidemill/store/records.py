"""What is put into the store and asked of it. The server and its client share these."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from tidemill.api.base import Json

Pinned = Literal["code", "environments"]
"""The archives that a definition names by a hash."""
DayCounts = dict[str, dict[str, int]]
"""For each day that has runs, as in `2024-03-05`, how many are in each phase."""
# In the place of a task's name, for how far a worker's log has been copied. No task has a dot in its name.
WORKER = "tidemill.worker"


class Attempt(NamedTuple):
    run_uid: str
    """The run's first UID, which a restore does not change."""
    task: str
    map_index: int | None
    number: int


class AttemptRecord(TypedDict, total=False):
    pod: str
    podUID: str
    jobUID: str
    earlierPods: list[str]
    """The UIDs of the same Job's other pods, whose logs come before this one's."""
    node: str
    container: str
    """`main`, or an init container that failed. Absent if there is no log."""
    phase: str
    image: str
    command: list[str]
    args: list[str]
    env: list[Json]
    check: int
    """Which check the log ends with. A sensor keeps only its latest, and an `airflow` attempt all."""
    startedAt: str
    finishedAt: str
    exitCode: int
    reason: str
    complete: bool
    """Nothing more will be added to the log."""
    gap: str
    """Why some of the log could not be copied."""


class StoredAttempt(NamedTuple):
    attempt: Attempt
    record: AttemptRecord
    size: int
    """The bytes of its log."""
    position: str
    """Where in the pod's log those bytes end, as the writer gave it."""


@dataclass(frozen=True)
class RunFilter:
    workflow: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    """The first and the last logical date, both included."""
    phases: tuple[str, ...] = ()
    oldest_first: bool = False


class RunPage(NamedTuple):
    runs: list[Json]
    cursor: str | None
    """The `before` of the next page, unless this is the last."""


class Match(NamedTuple):
    attempt: Attempt
    line: int
    """From 1."""
    text: str
    """The line, or of a long one the part around its first match."""


class Unsearched(NamedTuple):
    """A search could not see all of an attempt's log."""

    attempt: Attempt
    why: str


class StoredFile(NamedTuple):
    name: str
    size: int
    offset: int
    """Where its content begins in its archive."""
    is_executable: bool


def gaps_in(record: AttemptRecord, *, has_pod: bool = False) -> list[str]:
    """Why a part of a stored log may be missing, for a reader who has the attempt's pod or only the store."""
    gaps = [record["gap"]] if "gap" in record else []
    if not (has_pod or record.get("complete")):
        gaps.append("its pod is gone or out of reach, and the server has not stored its end")
    return gaps


def identity_of(run: Json) -> Json:
    """A run's `uid` and `creationTimestamp` from before any restore."""
    identity: Json = run.get("status", {}).get("identity", run["metadata"])
    return identity


def logical_date_of(run: Json) -> str:
    """A run that never started has no logical date, and is filed under its creation."""
    return str(run.get("status", {}).get("logicalDate") or identity_of(run)["creationTimestamp"])
