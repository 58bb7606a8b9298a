"""The runs that `tidemill list runs` shows: the newest, of any number of workflows and namespaces."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import UTC, timedelta, tzinfo
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.client.cluster import Cluster
from tidemill.client.history import Dates, date_of, is_pruned, place_of, read_history, zone_in
from tidemill.client.runs import definition_of, list_runs, phase_of

# No zone is this far from UTC.
_ANY_ZONE = timedelta(hours=15)


class Listing(NamedTuple):
    runs: list[Json]
    """Oldest first."""
    following: Json | None
    """The newest of the runs that the limit left out."""


@dataclass(frozen=True)
class Search:
    workflow: str | None = None
    first: str | None = None
    last: str | None = None
    phases: Collection[str] = ()
    chosen: Callable[[Json], bool] = bool

    async def newest(self, cluster: Cluster, limit: int | None, *, everywhere: bool, all_live: bool) -> Listing:
        """With `all_live`, the limit leaves out no live run."""
        live: dict[str, list[Json]] = {}
        if everywhere:
            live = {each["metadata"]["namespace"]: [] for each in await cluster.all(WORKFLOW, everywhere=True)}
            for run in await list_runs(cluster, self.workflow, everywhere=True):
                live.setdefault(run["metadata"]["namespace"], []).append(run)
        else:
            live[cluster.namespace] = await list_runs(cluster, self.workflow)
        parts = await asyncio.gather(
            *(self._newest_in(replace(cluster, namespace=name), runs, limit) for name, runs in live.items())
        )
        found = sorted((run for part in parts for run in part), key=place_of, reverse=True)
        shown, older = found[:limit], found[limit:] if limit else []
        if all_live:
            shown += (run for run in older if not is_pruned(run))
        following = next((run for run in older if is_pruned(run) or not all_live), None)
        return Listing(sorted(shown, key=lambda run: (date_of(run), run["metadata"]["creationTimestamp"])), following)

    async def _newest_in(self, cluster: Cluster, live: list[Json], limit: int | None) -> list[Json]:
        """Every live run that is wanted, and one more stored run than the limit."""
        ranges: dict[str, Dates] = {}

        async def is_wanted(run: Json) -> bool:
            if not self.chosen(run) or (self.phases and phase_of(run) not in self.phases):
                return False
            if (self.first or self.last) and (name := run["spec"]["workflow"]) not in ranges:
                ranges[name] = Dates.read(self.first, self.last, await _zone(cluster, run))
            return ranges.get(run["spec"]["workflow"], Dates()).holds(date_of(run))

        found, stored = [run for run in live if await is_wanted(run)], 0
        async with aclosing(read_history(cluster, self.workflow, self._widest(), self.phases, live=live)) as runs:
            async for run in runs:
                if is_pruned(run) and await is_wanted(run):
                    found.append(run)
                    if limit and (stored := stored + 1) > limit:
                        break
        return found

    def _widest(self) -> Dates:
        """Each workflow reads the bounds in its own zone."""
        first, last = Dates.read(self.first, None, UTC).first, Dates.read(None, self.last, UTC).last
        return Dates(first and first - _ANY_ZONE, last and last + _ANY_ZONE)


async def _zone(cluster: Cluster, run: Json) -> tzinfo:
    return zone_in(await cluster.find(WORKFLOW, run["spec"]["workflow"]) or await definition_of(cluster, run))
