"""The runs that `tidemill list runs` shows: the newest, of any number of workflows and namespaces."""

import asyncio
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

import orjson

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.limits import MAX_PAGE_RUNS
from tidemill.client.cluster import Cluster
from tidemill.client.history import ALL_DATES, Dates, created, date_of, read_history, zone_in
from tidemill.client.runs import definition_of, list_runs, phase_of
from tidemill.client.stored import is_pruned
from tidemill.kube.errors import ApiError
from tidemill.store.index import cursor_of

_EARLIEST_ZONE, _LATEST_ZONE = timezone(timedelta(hours=14)), timezone(timedelta(hours=-12))


class Listing(NamedTuple):
    runs: Iterator[Json]
    """Oldest first."""
    following: datetime | None
    """The date of the newest run that the limit left out."""


class _Kept(NamedTuple):
    """A listing may have a whole history, so its runs are held compressed."""

    cursor: str
    date: datetime
    created: tuple[str, str]
    is_pruned: bool
    text: bytes

    @classmethod
    def of(cls, run: Json) -> "_Kept":
        return cls(cursor_of(run), date_of(run), created(run), is_pruned(run), zlib.compress(orjson.dumps(run), 1))


@dataclass(frozen=True)
class Search:
    workflow: str | None = None
    first: str | None = None
    last: str | None = None
    phases: Collection[str] = ()
    among: Collection[tuple[str, str]] | None = None
    """The only workflows that count, by namespace and name."""

    async def newest(self, cluster: Cluster, limit: int | None, *, everywhere: bool, all_live: bool) -> Listing:
        """With `all_live`, the limit leaves out no live run."""
        live: dict[str, list[Json]] = {}
        if everywhere:
            # The right to list runs is enough to list the live ones.
            with suppress(ApiError):
                live = {each["metadata"]["namespace"]: [] for each in await cluster.all(WORKFLOW, everywhere=True)}
            for run in await list_runs(cluster, self.workflow, everywhere=True):
                live.setdefault(run["metadata"]["namespace"], []).append(run)
        else:
            live[cluster.namespace] = await list_runs(cluster, self.workflow)

        async def of_namespace(part: Cluster) -> list[_Kept]:
            workflows, runs = self._workflows_in(part.namespace), live[part.namespace]
            return [each for workflow in workflows for each in await self._newest_of(part, workflow, runs, limit)]

        parts = await asyncio.gather(*(of_namespace(replace(cluster, namespace=name)) for name in live))
        found = sorted(each for part in parts for each in part)
        shown, older = found[:limit], found[limit:] if limit else []
        if all_live:
            shown += (each for each in older if not each.is_pruned)
        shown.sort(key=lambda each: (each.date, each.created))
        following = next((each.date for each in older if each.is_pruned or not all_live), None)
        return Listing((orjson.loads(zlib.decompress(each.text)) for each in shown), following)

    def _workflows_in(self, namespace: str) -> Sequence[str | None]:
        if self.among is None:
            return [self.workflow]
        return [name for home, name in self.among if home == namespace and self.workflow in (None, name)]

    async def _newest_of(
        self, cluster: Cluster, workflow: str | None, live: list[Json], limit: int | None
    ) -> list[_Kept]:
        """Every live run that is wanted, and one more stored run than the limit."""
        ranges: dict[str, Dates] = {}

        async def is_wanted(run: Json) -> bool:
            name = run["spec"]["workflow"]
            if (self.first or self.last) and name not in ranges:
                ranges[name] = Dates.read(self.first, self.last, await _zone(cluster, run))
            return ranges.get(name, ALL_DATES).holds(date_of(run)) and (not self.phases or phase_of(run) in self.phases)

        live = [run for run in live if workflow in (None, run["spec"]["workflow"])]
        found, stored = [_Kept.of(run) for run in live if await is_wanted(run)], 0
        dates, expected = await self._dates(cluster, workflow), limit + 1 if limit else MAX_PAGE_RUNS
        runs = read_history(cluster, workflow, dates, self.phases, expected=expected, live=live, with_replaced=True)
        async with aclosing(runs):
            async for run in runs:
                if is_pruned(run) and await is_wanted(run):
                    found.append(_Kept.of(run))
                    if limit and (stored := stored + 1) > limit:
                        break
        return found

    async def _dates(self, cluster: Cluster, workflow: str | None) -> Dates:
        """Each workflow reads the bounds in its own zone, so for several the store is asked for more than is kept."""
        if workflow and (self.first or self.last) and (found := await cluster.find(WORKFLOW, workflow)):
            return Dates.read(self.first, self.last, zone_in(found))
        first = Dates.read(self.first, None, _EARLIEST_ZONE).first
        return Dates(first, Dates.read(None, self.last, _LATEST_ZONE).last)


async def _zone(cluster: Cluster, run: Json) -> tzinfo:
    return zone_in(await cluster.find(WORKFLOW, run["spec"]["workflow"]) or await definition_of(cluster, run))
