"""What goes wrong between the operator and the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from tidemill.api.kinds import Kind
from tidemill.engine.cluster.task_pages import Paging
from tidemill.operator.cache.objects import WATCHED


class Crash(NamedTuple):
    """The operator dies at its n-th write, from 1. Events, which decide nothing, are not counted."""

    write: int
    takes_effect: bool


@dataclass(frozen=True)
class Faults:
    """The rates are chances for each call, unless they say otherwise. Times are the longest, in seconds."""

    crash: float = 0
    """The operator dies just before or just after the call takes effect."""
    crash_at: Crash | None = None
    downtime: float = 5
    lost_reply: float = 0
    """No answer comes. The call took effect, or never will, or does a few seconds later."""
    conflict: float = 0
    """A 409: somebody else has just changed the object, or for a create the namespace's quota."""
    throttle: float = 0
    """A 429."""
    server_error: float = 0
    """A 500, before or after the call takes effect."""
    latency: float = 0.004
    """Each way."""
    watch_lag: Mapping[Kind, float] = field(default_factory=dict)
    watch_batch: float = 0
    """Events arrive together at this interval, as they do for a busy process. Large simulations need it."""
    watch_gap: float = 0
    """For each watch event: it and those that follow are lost, until the kind is listed again."""
    gap_length: float = 20
    second_leader: float = 0
    """Another operator starts, and for a while both work."""
    overlap: float = 20
    slow_cpu: float = 0
    """The time from each place where the engine may pause to the next."""
    paging: Paging = field(default_factory=Paging)
    """With small numbers, small runs are treated as large ones."""

    @classmethod
    def drawn(cls, random: Random) -> "Faults":
        """Only some faults in each draw, since with all at once each would hide what the others cause."""

        def sometimes(most: float) -> float:
            return random.uniform(0, most) if random.random() < 0.5 else 0

        return cls(
            crash=sometimes(0.06),
            lost_reply=sometimes(0.15),
            conflict=sometimes(0.15),
            throttle=sometimes(0.1),
            server_error=sometimes(0.1),
            latency=random.choice((0.004, 0.05, 0.5)),
            watch_lag={kind: sometimes(8) for kind in WATCHED},
            watch_gap=sometimes(0.05),
            second_leader=sometimes(0.05),
            slow_cpu=sometimes(0.002),
            paging=random.choice((Paging(), Paging(), Paging(0, 1, 4), Paging(0, 3))),
        )
