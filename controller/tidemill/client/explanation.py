"""One link in the answer to "why is this not running?", and the links that need no further look at the cluster."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.times import parse_time
from tidemill.engine.common.status import find_condition

# How long a working operator may take over something that is due.
_GRACE = timedelta(seconds=30)


@dataclass
class Explanation:
    kind: str
    """workflow, run, task, dataset, pool, quota or operator; or `…` for some that are left out."""
    name: str
    state: str = ""
    reason: str = ""
    message: str = ""
    cure: str = ""
    causes: list["Explanation"] = field(default_factory=list)
    """What the subject waits for, or what made it fail."""
    advice: str = ""
    """What the troubleshooting page says about the reason."""


def no_operator(evidence: str, state: str = "Silent") -> Explanation:
    cure = "check that it runs and watches this namespace: kubectl get pods -A -l app.kubernetes.io/name=tidemill"
    return Explanation("operator", "", state, "NoOperator", evidence, cure)


def refusal(status: Json) -> list[Explanation]:
    found, cure = find_condition(status, Reason.REFUSED), "change the role, quota or policy that the message names"
    return [Explanation("operator", "", "Held", Reason.REFUSED, found["message"], cure)] if found else []


def unstored(status: Json) -> list[Explanation]:
    held = find_condition(status, "Stored")
    return [Explanation("server", "", "Held", held["reason"], held["message"], "tidemill doctor")] if held else []


def overdue(due: str | None, what: str, now: datetime) -> list[Explanation]:
    """Blames the operator if `due` is past by more than the grace period."""
    return [no_operator(f"{what} at {due}, and nothing has happened")] if is_overdue(due, now) else []


def is_overdue(due: str | None, now: datetime) -> bool:
    return bool(due and parse_time(due) + _GRACE < now)
