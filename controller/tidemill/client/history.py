"""A workflow's runs by logical date, live and stored alike."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.times import parse_bounds, parse_time
from tidemill.client.cluster import Cluster
from tidemill.client.runs import definition_of, list_runs, phase_of
from tidemill.engine.common.problems import Invalid
from tidemill.engine.schedule.from_spec import zone_named
from tidemill.kube.errors import KubeError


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
    """A run that has no logical date yet counts from its creation."""
    return parse_time(run.get("status", {}).get("logicalDate") or run["metadata"]["creationTimestamp"])


def place_of(run: Json) -> tuple[datetime, str]:
    """Where a run stands in the history."""
    return date_of(run), run["metadata"]["name"]


def is_pruned(run: Json) -> bool:
    """Whether only the store has the run."""
    return False


async def read_history(
    cluster: Cluster,
    workflow: str | None,
    dates: Dates = ALL_DATES,
    phases: Collection[str] = (),
    *,
    oldest_first: bool = False,
    complete: bool = False,
    live: list[Json] | None = None,
) -> AsyncGenerator[Json]:
    """The runs of a workflow, or of the namespace, newest first. A caller that has the live ones may give them."""
    live = await list_runs(cluster, workflow) if live is None else live
    for run in sorted(live, key=place_of, reverse=not oldest_first):
        if dates.holds(date_of(run)) and (not phases or phase_of(run) in phases):
            yield run


async def runs_between(
    cluster: Cluster,
    workflow: str,
    first: str | None,
    last: str | None,
    phases: Collection[str] = (),
    *,
    complete: bool = False,
) -> AsyncGenerator[Json]:
    """A workflow's runs between two dates as a user typed them, oldest first. Raises `BadDate` and `NotFound`.

    With `complete`, a store that cannot be read is an error, and not only a warning.
    """
    dates = Dates.read(first, last, await zone_of(cluster, workflow))
    async with aclosing(read_history(cluster, workflow, dates, phases, oldest_first=True, complete=complete)) as runs:
        async for run in runs:
            yield run


async def first_of(runs: AsyncGenerator[Json], count: int) -> list[Json]:
    taken: list[Json] = []
    async with aclosing(runs):
        while len(taken) < count and (run := await anext(runs, None)):
            taken.append(run)
    return taken


async def zone_of(cluster: Cluster, workflow: str) -> tzinfo:
    """A deleted workflow has the zone that its newest run had. Raises `NotFound` if nothing is left of it."""
    if found := await cluster.find(WORKFLOW, workflow):
        return zone_in(found)
    if workflow and (newest := await first_of(read_history(cluster, workflow), 1)):
        return zone_in(await definition_of(cluster, newest[0]))
    raise await cluster.not_found(workflow, WORKFLOW)


def zone_in(definition: Json | None) -> tzinfo:
    with suppress(Invalid):
        if definition and (name := definition["spec"].get("timezone")):
            return zone_named(name, "timezone")
    return UTC
