"""What a run asks of a shared checker, and what it learns. `operator/workers/checkers.py` carries both."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.names import WORKER_PREFIX
from tidemill.api.times import parse_time
from tidemill.runner.checker_protocol import Answer

_JOB_NAME = re.compile(rf"{WORKER_PREFIX}checker-([0-9]{{1,13}})-([0-9a-f]{{10}})")
# How the attach controller and the scheduler say that another pod has the claim.
_VOLUME_IN_USE = re.compile("Multi-Attach error|ReadWriteOncePod")


class StartCheck(NamedTuple):
    """Have a condition checked again and again, for as long as the run's passes follow the id."""

    id: str
    identity: str
    """A digest of `pod`. Checks that have the same share a checker."""
    pod: Json
    """The checker's pod template."""
    condition: str
    settings: Json
    pauses: Sequence[float]
    deadline: datetime
    timeout: float | None
    """The task's own limit for one check, in seconds."""


class ObservedCheck(NamedTuple):
    identity: str
    answer: Answer | None = None
    given_at: datetime | None = None
    """Since when a checker that answers has had it."""
    obstacle: str = ""
    """Why no checker can have it for now."""


class CheckerName(NamedTuple):
    """A checker's Job has no owner and no status of ours, so its name says all."""

    created: datetime
    identity: str

    def __str__(self) -> str:
        return f"{WORKER_PREFIX}checker-{round(self.created.timestamp() * 1000)}-{self.identity}"

    @classmethod
    def parse(cls, job_name: str) -> "CheckerName | None":
        match = _JOB_NAME.fullmatch(job_name)
        return cls(datetime.fromtimestamp(int(match[1]) / 1000, UTC), match[2]) if match else None


def checkers_owner(namespace: str, identity: str) -> str:
    """Stands for an owner's UID, under which the cache files the Jobs of one identity."""
    return f"{namespace}/{identity}"


class Contention(NamedTuple):
    """Some pod could not start for want of a thing that a checker may be holding."""

    at: datetime
    is_for_claim: bool
    """Else it is for the namespace's quota."""

    @classmethod
    def of(cls, event: Json) -> "Contention | None":
        message = event.get("message") or ""
        is_for_claim = bool(_VOLUME_IN_USE.search(message))
        if not is_for_claim and not (event.get("reason") == "FailedCreate" and "exceeded quota" in message):
            return None
        repeated = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp")
        return cls(parse_time(repeated or event["metadata"]["creationTimestamp"]), is_for_claim)
