"""Stored runs for the pages. A view is made again at every change in the cluster, so answers are kept for a while."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from tidemill.api.base import Json
from tidemill.client.cluster import Cluster
from tidemill.client.history import ALL_DATES, Dates, first_runs
from tidemill.client.stored import first_uid, is_pruned, stored_run
from tidemill.store.index import cursor_of

T = TypeVar("T")

_KEPT, _KEPT_SECONDS = 16, 15


class Page(NamedTuple):
    runs: list[Json]
    """Oldest first."""
    older: str | None
    newer: str | None
    """The cursors that lead on, if there are runs on that side."""


class Past:
    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, asyncio.Task[Any], list[str]]] = {}

    async def run(self, cluster: Cluster, name: str, uid: str | None) -> Json | None:
        return await self._kept(cluster, (name, uid), lambda quiet: stored_run(quiet, name, uid))

    def forget(self, namespace: str, name: str, uid: str | None) -> None:
        """A run that is live again will be stored anew."""
        self._answers.pop((namespace, (name, uid)), None)

    async def page(
        self, cluster: Cluster, workflow: Json, live: list[Json], size: int, older: str, newer: str, dates: Dates
    ) -> Page:
        """The runs just past the cursor `older` or `newer`, or else the newest in `dates`."""
        name, version = workflow["metadata"]["name"], workflow["metadata"]["resourceVersion"]

        async def runs(count: int, dates: Dates = ALL_DATES, **how: Any) -> list[Json]:
            # An answer holds only while the same runs are live. The Workflow's version tells of one that came and went.
            key = name, version, count, dates, *how.items(), *map(cursor_of, live)
            return await self._kept(cluster, key, lambda quiet: first_runs(quiet, name, count, dates, live=live, **how))

        found = await runs(size + 1, after=newer, oldest_first=True) if newer else []
        if len(found) > size:
            shown, has_older, has_newer = found[:size], True, True
        else:
            found = await runs(size + 1, dates, after=older)
            shown, has_older = found[:size][::-1], len(found) > size
            is_newest = not (shown and (older or dates.last))
            has_newer = not is_newest and bool(await runs(1, after=cursor_of(shown[-1]), oldest_first=True))
        current = {first_uid(run): run for run in live}
        return Page(
            [run if is_pruned(run) else current[first_uid(run)] for run in shown],
            cursor_of(shown[0]) if has_older else None,
            cursor_of(shown[-1]) if has_newer else None,
        )

    async def _kept(self, cluster: Cluster, key: Hashable, ask: Callable[[Cluster], Awaitable[T]]) -> T:
        key, now = (cluster.namespace, key), time.monotonic()
        self._answers = {key: entry for key, entry in list(self._answers.items())[-_KEPT:] if entry[0] > now}
        if key not in self._answers:
            warnings: list[str] = []
            asking = asyncio.ensure_future(ask(replace(cluster, warn=warnings.append)))
            self._answers[key] = now + _KEPT_SECONDS, asking, warnings
        _, asking, warnings = self._answers[key]
        answer: T = await asyncio.shield(asking)
        for warning in warnings:
            cluster.warn(warning)
        return answer
