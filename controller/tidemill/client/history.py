"""A workflow's runs by logical date, live and stored alike."""

import operator
from collections import deque
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Any, NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.limits import MAX_PAGE_RUNS
from tidemill.api.times import parse_bounds, parse_time
from tidemill.client.cluster import Cluster
from tidemill.client.runs import definition_of, list_runs, phase_of
from tidemill.client.server import Server
from tidemill.client.stored import as_pruned, ask_store, first_uid
from tidemill.engine.common.problems import Invalid
from tidemill.engine.schedule.from_spec import zone_named
from tidemill.kube.errors import KubeError
from tidemill.store.index import cursor_of
from tidemill.store.records import RunFilter, identity_of, logical_date_of


class BadDate(KubeError):
    """What was typed is no date, or no range of dates."""


class Dates(NamedTuple):
    """A range of logical dates, with both ends in it. None leaves an end open."""

    first: datetime | None = None
    last: datetime | None = None

    @classmethod
    def read(cls, first: str | None, last: str | None, zone: tzinfo) -> "Dates":
        """As a Backfill reads its bounds. Raises `BadDate`."""
        try:
            dates = cls(parse_bounds(first, zone)[0] if first else None, parse_bounds(last, zone)[1] if last else None)
        except ValueError as error:
            raise BadDate(str(error)) from None
        if dates.first and dates.last and dates.first > dates.last:
            raise BadDate(f"--to {last} is before --from {first}")
        return dates

    def holds(self, date: datetime) -> bool:
        return (self.first or date) <= date <= (self.last or date)


ALL_DATES = Dates()


def date_of(run: Json) -> datetime:
    return parse_time(logical_date_of(run))


async def read_history(
    cluster: Cluster,
    workflow: str | None,
    dates: Dates = ALL_DATES,
    phases: Collection[str] = (),
    *,
    oldest_first: bool = False,
    after: str | None = None,
    expected: int = MAX_PAGE_RUNS,
    complete: bool = False,
    live: list[Json] | None = None,
    with_replaced: bool = False,
) -> AsyncGenerator[Json]:
    """The runs of a workflow, or of the namespace, newest first, read from the store no further than they are taken.

    `after` is the cursor of a run, and `expected` how many will be taken. A caller that has the live runs gives them.
    A run is replaced once a later one has its name and its date, as when a manifest is deleted and applied again.
    """
    comes_first = operator.gt if oldest_first else operator.lt
    live = await list_runs(cluster, workflow) if live is None else live
    # The store's copy of a live run may be from before a rerun, and so in another phase.
    uids, places = set(map(first_uid, live)), set(() if with_replaced else map(_place, live))
    ahead = deque(
        (cursor, run)
        for cursor, run in sorted(((cursor_of(run), run) for run in live), key=_order, reverse=oldest_first)
        if dates.holds(date_of(run))
        and (not phases or phase_of(run) in phases)
        and (not after or comes_first(f"{after}=", f"{cursor}="))
    )
    wanted = RunFilter(workflow, dates.first, dates.last, tuple(phases), oldest_first)
    every = _stored_runs(cluster, wanted, after or None, expected, complete, patient=not ahead)
    async with aclosing(every), aclosing(every if with_replaced else _without_replaced(every)) as stored:
        async for run in stored:
            while ahead and not comes_first(f"{cursor_of(run)}=", f"{ahead[0][0]}="):
                yield ahead.popleft()[1]
            if first_uid(run) not in uids and _place(run) not in places:
                yield as_pruned(run)
    for _, run in ahead:
        yield run


def _order(entry: tuple[str, Json]) -> str:
    """The store's order, in which `=` ends each part of a key."""
    return f"{entry[0]}="


def _place(run: Json) -> tuple[datetime, str]:
    return date_of(run), run["metadata"]["name"]


async def _stored_runs(
    cluster: Cluster, wanted: RunFilter, cursor: str | None, expected: int, complete: bool, *, patient: bool
) -> AsyncGenerator[Json]:
    size = min(expected + 1, MAX_PAGE_RUNS)
    while page := await ask_store(
        cluster, partial(Server.list_runs, wanted=wanted, before=cursor, limit=size), needed=complete, patient=patient
    ):
        for run in page.runs:
            yield run
        if not (cursor := page.cursor):
            break
        size, patient = min(4 * size, MAX_PAGE_RUNS), True


async def _without_replaced(runs: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    held: Json | None = None
    async for run in runs:
        if held and _place(held) != _place(run):
            yield held
            held = None
        held = max(held or run, run, key=created)
    if held:
        yield held


def created(run: Json) -> tuple[str, str]:
    """Orders runs by age. Creation times are whole seconds, and a run that was brought back keeps its first one."""
    return identity_of(run)["creationTimestamp"], run.get("status", {}).get("startedAt", "~")


async def runs_between(
    cluster: Cluster,
    workflow: str,
    first: str | None,
    last: str | None,
    phases: Collection[str] = (),
    *,
    complete: bool = False,
    with_replaced: bool = False,
) -> AsyncGenerator[Json]:
    """A workflow's runs between two dates as a user typed them, oldest first. Raises `BadDate` and `NotFound`.

    With `complete`, a store that cannot be read is an error, and not only a warning.
    """
    dates = Dates.read(first, last, await zone_of(cluster, workflow))
    runs = read_history(
        cluster, workflow, dates, phases, oldest_first=True, complete=complete, with_replaced=with_replaced
    )
    async with aclosing(runs):
        async for run in runs:
            yield run


async def first_runs(cluster: Cluster, workflow: str, count: int, dates: Dates = ALL_DATES, **how: Any) -> list[Json]:
    """The first few that `read_history` gives."""
    taken: list[Json] = []
    async with aclosing(read_history(cluster, workflow, dates, expected=count, **how)) as runs:
        while len(taken) < count and (run := await anext(runs, None)):
            taken.append(run)
    return taken


async def zone_of(cluster: Cluster, workflow: str) -> tzinfo:
    """A deleted workflow has the zone that its newest run had. Raises `NotFound` if nothing is left of it."""
    if found := await cluster.find(WORKFLOW, workflow):
        return zone_in(found)
    if workflow and (newest := await first_runs(cluster, workflow, 1)):
        return zone_in(await definition_of(cluster, newest[0]))
    raise await cluster.not_found(workflow, WORKFLOW)


def zone_in(definition: Json | None) -> tzinfo:
    with suppress(Invalid):
        if definition and (name := definition["spec"].get("timezone")):
            return zone_named(name, "timezone")
    return UTC
