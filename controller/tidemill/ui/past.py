"""Stored runs for the pages. A view is made again at every change in the cluster, so answers are kept for a while."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tidemill.api.base import Json
from tidemill.client.cluster import Cluster
from tidemill.client.history import ALL_DATES, Dates, first_runs, zone_in
from tidemill.client.runs import phase_of
from tidemill.client.server import Server
from tidemill.client.stored import ask_store, first_uid, is_pruned, stored_run
from tidemill.store.days import live_entry
from tidemill.store.index import PHASES, cursor_of, date_in
from tidemill.store.records import DayCounts, RunFilter

T = TypeVar("T")

_MONTHS_AT_ONCE = 3


class Page(NamedTuple):
    runs: list[Json]
    """Oldest first."""
    older: str | None
    newer: str | None
    """The cursors that lead on, if there are runs on that side."""


class Answers:
    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._answers: dict[Hashable, tuple[float, asyncio.Task[Any], list[str]]] = {}

    async def get(self, cluster: Cluster, key: Hashable, ask: Callable[[Cluster], Awaitable[T]]) -> T:
        key, now = (cluster.namespace, key), time.monotonic()
        self._answers = {key: entry for key, entry in list(self._answers.items())[-self._most :] if entry[0] > now}
        if key not in self._answers:
            warnings: list[str] = []
            asking = asyncio.ensure_future(ask(replace(cluster, warn=warnings.append)))
            self._answers[key] = now + self._seconds, asking, warnings
        _, asking, warnings = self._answers[key]
        answer: T = await asyncio.shield(asking)
        for warning in warnings:
            cluster.warn(warning)
        return answer

    def forget(self, namespace: str, key: Hashable) -> None:
        self._answers.pop((namespace, key), None)


class Past:
    def __init__(self) -> None:
        self._runs, self._days = Answers(16, 15), Answers(100, 15)
        self.comparisons = Answers(4, 45)
        """Of two archives of code, which do not change. The right to read them may."""

    async def run(self, cluster: Cluster, name: str, uid: str | None) -> Json | None:
        return await self._runs.get(cluster, (name, uid), lambda quiet: stored_run(quiet, name, uid))

    def forget(self, namespace: str, name: str, uid: str | None) -> None:
        """A run that is live again will be stored anew."""
        self._runs.forget(namespace, (name, uid))

    async def page(
        self,
        cluster: Cluster,
        workflow: Json,
        live: list[Json],
        size: int,
        older: str,
        newer: str,
        dates: Dates,
        phase: str = "",
    ) -> Page:
        """The runs just past the cursor `older` or `newer`, or else the newest in `dates`."""
        name, version = workflow["metadata"]["name"], workflow["metadata"]["resourceVersion"]

        phases = (phase,) if phase in PHASES else ()
        # With a phase asked for, a live run may leave the page or come into it.
        seen = [(cursor_of(run), phases and phase_of(run)) for run in live]

        async def runs(count: int, dates: Dates = ALL_DATES, **how: Any) -> list[Json]:
            # An answer holds only while the same runs are live. The Workflow's version tells of one that came and went.
            key = name, version, count, dates, phases, *how.items(), *seen
            ask = partial(first_runs, workflow=name, count=count, dates=dates, phases=phases, live=live, **how)
            return await self._runs.get(cluster, key, ask)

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

    async def days(
        self, cluster: Cluster, workflow: Json, live: list[Json], months: dict[Dates, str]
    ) -> DayCounts | None:
        """None without a store. Each month has its version, and is counted again when that or its live runs change."""
        name, zone, turns = workflow["metadata"]["name"], str(zone_in(workflow)), asyncio.Semaphore(_MONTHS_AT_ONCE)
        dated = [(date_in(entry), entry) for entry in map(live_entry, live)]

        async def count(month: Dates, version: str) -> DayCounts | None:
            own = tuple(entry for date, entry in dated if month.holds(date))
            question = partial(Server.count_days, wanted=RunFilter(name, *month), zone=zone, live=own, version=version)
            async with turns:
                return await self._days.get(
                    cluster, (name, month, zone, own, version), lambda quiet: ask_store(quiet, question, patient=True)
                )

        counted = await asyncio.gather(*map(count, months, months.values()))
        return None if None in counted else {day: counts for each in counted for day, counts in (each or {}).items()}
