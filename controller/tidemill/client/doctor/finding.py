"""What a check is given, and what it finds."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from tidemill.api.base import Json
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation


class Result(StrEnum):
    PASSED = "Passed"
    WARNING = "Warning"
    FAILED = "Failed"
    NOT_CHECKED = "NotChecked"
    SKIPPED = "Skipped"


@dataclass(frozen=True)
class Finding:
    result: Result
    message: str
    cure: str = ""
    facts: Json = field(default_factory=dict)
    """What the message says, in fields that a program or a later check can read."""
    causes: list[Explanation] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    context: str | None = None
    namespace: str | None = None
    skip_task: bool = False
    image: str | None = None
    timeout: timedelta = timedelta(minutes=1)


@dataclass
class Examination:
    options: Options
    resources: AsyncExitStack
    """Closed after the last check."""
    findings: dict[str, Finding] = field(default_factory=dict)
    """Those so far, by the check's name."""
    cluster: Cluster = field(init=False)
    """Set by the check `context`."""
