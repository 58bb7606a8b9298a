"""The one allocator. It admits runs and grants pool slots, which no single conditional write could guard."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import parse_user_time
from tidemill.engine.cluster.observed import Job, Pod
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.common.status import time_in

Rank = tuple[int, datetime, datetime, str]
"""The order in which runs get slots, lowest first."""


class Semaphore(NamedTuple):
    """Something of limited size: a pool's slots, or a workflow's maxActiveRuns."""

    kind: Literal["pool", "runs"]
    namespace: str
    name: str


RoomRequest = tuple[Semaphore, int, str, Rank]
"""The arguments of `Allocator.room`."""


class SlotRequest(NamedTuple):
    rank: Rank
    holder: str
    amount: int
    refused: bool = True
    """False for a run that has had no pass yet, and so needs no waking."""


@dataclass(slots=True)
class Claims:
    held: Counter[Semaphore] = field(default_factory=Counter)
    wanted: list[tuple[Semaphore, SlotRequest]] = field(default_factory=list)


def runs_semaphore(run: StoredRun) -> Semaphore:
    return Semaphore("runs", run.namespace, run.spec["workflow"])


def rank_of(run: StoredRun, status: RunStatus, priority: int = 0) -> Rank:
    try:
        logical = time_in(status, "logicalDate") or parse_user_time(run.spec["logicalDate"])
    except (KeyError, ValueError):
        logical = run.created
    return -priority, logical, run.created, run.name


def claims_of(run: StoredRun, status: RunStatus) -> Claims:
    """What a run with this status holds and waits for."""
    claims = Claims()
    phase, reason = status.get("phase", "Queued"), status.get("reason")
    # A run that waits only for an earlier one keeps later runs out, but lets the earlier one be run again.
    if (phase, reason) in (("Queued", None), ("Queued", Reason.MAX_ACTIVE_RUNS), ("Running", Reason.DEPENDS_ON_PAST)):
        request = SlotRequest(rank_of(run, status), run.uid, 1, refused=reason is not None)
        claims.wanted.append((runs_semaphore(run), request))
    elif phase == "Running":
        claims.held[runs_semaphore(run)] = 1
    for use in status.get("pools", ()) if phase not in FINISHED else ():
        semaphore = Semaphore("pool", run.namespace, use["pool"])
        if use["waiting"]:
            claims.wanted.append((semaphore, SlotRequest(rank_of(run, status, use["priority"]), run.uid, use["slots"])))
        else:
            claims.held[semaphore] += use["slots"]
    return claims


def claims_of_orphans(orphans: Iterable[Job | Pod]) -> Claims:
    """The Jobs and pods of a deleted run keep their slots for as long as they run."""
    claims = Claims()
    for namespace, pool, slots in filter(None, (each.claim for each in orphans)):
        claims.held[Semaphore("pool", namespace, pool)] += slots
    return claims


@dataclass(slots=True)
class _Holder:
    resource_version: int
    claims: Claims
    counted: Counter[Semaphore]
    """What the run holds by its stored status, or would by any write that may yet land."""


class Allocator:
    """Counts only what stored statuses say, plus writes of unknown outcome, so a new leader rebuilds it."""

    def __init__(self) -> None:
        self._holders: dict[str, _Holder] = {}
        self._used: Counter[Semaphore] = Counter()
        self._lines: dict[Semaphore, list[SlotRequest]] = {}
        self._sizes: dict[Semaphore, int] = {}

    def used(self, semaphore: Semaphore) -> int:
        return self._used[semaphore]

    def waiting(self, semaphore: Semaphore) -> int:
        return sum(request.amount for request in self._lines.get(semaphore, ()))

    def room(self, semaphore: Semaphore, size: int, holder: str, rank: Rank) -> int:
        """How much `holder` may have in all. Nobody overtakes, so a large task is never starved by small ones."""
        entry = self._holders.get(holder)
        own = entry.counted[semaphore] if entry else 0
        free = room = size - self._used[semaphore] + own
        for request in self._lines.get(semaphore, ()):
            if room <= 0 or request.rank >= rank:
                break
            room -= request.amount if request.holder != holder else 0
        # Only another write ends a reservation. If it had to yield to those ahead, they would wait for each other.
        reserved = entry is not None and own > entry.claims.held[semaphore]
        return max(room, min(own, free)) if reserved else room

    def set_size(self, semaphore: Semaphore, size: int) -> None:
        self._sizes[semaphore] = size

    def next_in_line(self, semaphore: Semaphore) -> Iterator[str]:
        """The waiting holders who may now have room."""
        # A size that is not known yet is learnt from the first in line.
        room = self._sizes[semaphore] - self._used[semaphore] if semaphore in self._sizes else 1
        for request in self._lines.get(semaphore, ()):
            if room <= 0:
                return
            room -= request.amount
            if request.refused:
                yield request.holder

    def reserve(self, holder: str, resource_version: int, claims: Claims) -> None:
        """Count a write before it is sent. It can land only while the object is still at `resource_version`."""
        entry = self._holders.get(holder)
        if entry and entry.resource_version == resource_version:
            self._used.update(claims.held - entry.counted)
            entry.counted |= claims.held

    def store(self, holder: str, resource_version: int, claims: Claims) -> set[Semaphore]:
        """Take in a stored status, and return the semaphores that it changed."""
        old = self._holders.pop(holder, None) or _Holder(0, Claims(), Counter())
        if claims.held or claims.wanted or resource_version:
            self._holders[holder] = _Holder(resource_version, claims, claims.held.copy())
        if old.counted == claims.held and old.claims.wanted == claims.wanted:
            return set()
        self._used.subtract(old.counted)
        self._used.update(claims.held)
        for semaphore, request in old.claims.wanted:
            del self._lines[semaphore][bisect_left(self._lines[semaphore], request)]
        for semaphore, request in claims.wanted:
            insort(self._lines.setdefault(semaphore, []), request)
        changed = {*old.counted, *claims.held, *(semaphore for semaphore, _ in (*old.claims.wanted, *claims.wanted))}
        for semaphore in changed:
            if not self._used[semaphore] and not self._lines.get(semaphore):
                for table in (self._used, self._lines, self._sizes):
                    table.pop(semaphore, None)
        return changed
