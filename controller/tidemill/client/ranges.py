"""Which runs a rerun over a range of dates repeats, and which tasks of each."""

from collections import Counter
from collections.abc import AsyncIterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson

from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.history import created, date_of
from tidemill.client.requests import requests_done
from tidemill.client.runs import finished, phase_of, run_graph
from tidemill.client.stored import first_uid, is_pruned
from tidemill.client.tasks import resolve, status_of
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.task.for_each import with_instances
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import NotFound
from tidemill.text import counted

_NEVER_DUE: dict[str | None, str] = {
    Reason.DUPLICATE: "never run, as a duplicate",
    # Its dataset events have gone to a later run.
    Reason.MAX_LATENESS: "skipped for maxLateness",
}


@dataclass(slots=True)
class Repeat:
    """One run of the range."""

    run: Json
    """Only what tells it from other runs and from its later states, since a range may have very many."""
    date: datetime
    phase_before: str
    was_pruned: bool
    tasks: Sequence[str]
    """If it is empty, the operator takes those that failed."""
    passed_over: str = ""
    """Why it is not repeated, in words that follow a number of runs."""
    state: str = "Pending"
    """Then the run's phase, or `Refused`."""
    reason: str = ""
    message: str = ""

    @property
    def name(self) -> str:
        return str(self.run["metadata"]["name"])


def known_by(name: str, uid: str, requests: Json) -> Json:
    """A `Repeat.run`, from a run's first UID and the requests that it has carried out."""
    return {"metadata": {"name": name}, "status": {"identity": {"uid": uid}, "requests": requests}}


def describe(repeats: Sequence[Repeat], tasks: Sequence[str], *, failed: bool) -> str:
    """Words that follow "repeat"."""
    what = f"{'what failed of ' * failed}{', '.join(tasks)}" if tasks else "what failed" if failed else "every task"
    reasons = Counter(each.passed_over for each in repeats if each.passed_over)
    others = f" (passed over: {', '.join(f'{count:,} {why}' for why, count in reasons.items())})" if reasons else ""
    return f"{what} in {len(repeats) - reasons.total():,} of {counted(len(repeats), 'run')}{others}."


class Chooser:
    def __init__(self, cluster: Cluster, tasks: Sequence[str], *, failed: bool, latest: Graph | None) -> None:
        """With `latest`, the runs will follow that graph and not their own."""
        self._cluster, self._tasks, self._failed, self._latest = cluster, tasks, failed, latest
        self._graphs: dict[str, tuple[Graph, Sequence[str]]] = {}
        self._known: set[str] = set()

    async def choose(self, runs: AsyncIterable[Json]) -> list[Repeat]:
        """`runs` come by date. Raises `NotFound` for a task that none of them has."""
        repeats: list[Repeat] = []
        standing: dict[bytes, tuple[Any, Repeat]] = {}
        async for run in runs:
            if repeats and repeats[-1].date != date_of(run):
                standing.clear()
            repeats.append(repeat := await self._repeat_of(run))
            if run.get("status", {}).get("reason") not in _NEVER_DUE:
                _keep_one(standing, run, repeat)
        for task in (TaskRef.parse(each).task for each in self._tasks) if self._known else ():
            if task not in self._known:
                raise NotFound(f'no run of these dates has a task or group "{task}".{did_you_mean(task, self._known)}')
        return repeats

    async def _repeat_of(self, run: Json) -> Repeat:
        status: RunStatus = run.get("status", {})
        small = known_by(run["metadata"]["name"], first_uid(run), requests_done(run))
        repeat = Repeat(small, date_of(run), phase_of(run), is_pruned(run), ())
        if self._tasks or not self._failed:
            graph, everything = await self._graph(run)
            repeat.tasks = [each for each in self._tasks if _named(each, graph, status)] if self._tasks else everything
        if not finished(run):
            repeat.passed_over = "still running"
        elif why := _NEVER_DUE.get(status.get("reason")):
            repeat.passed_over = why
        elif self._tasks and "startedAt" not in status:
            repeat.passed_over = "never started"
        elif self._tasks and not repeat.tasks:
            repeat.passed_over = "without the task"
        elif self._failed and self._tasks:
            refs = (ref for each in repeat.tasks for ref in _named(each, graph, status))
            repeat.passed_over = (
                "" if any(_went_wrong(status_of(ref, status)) for ref in refs) else "where the task did not fail"
            )
        elif self._failed and repeat.phase_before == "Succeeded":
            repeat.passed_over = "succeeded"
        return repeat

    async def _graph(self, run: Json) -> tuple[Graph, Sequence[str]]:
        """The graph and the names of its tasks. Each definition is compiled once."""
        revision = "" if self._latest else run.get("status", {}).get("revision", "")
        if not (found := self._graphs.get(revision)):
            graph = self._latest or await run_graph(self._cluster, run)
            found = graph, tuple(graph.tasks)
            self._known.update(graph.upstream)
            # A graph with no plan has only the tasks that this very run reached.
            if graph.plan:
                self._graphs[revision] = found
        return found


def _keep_one(standing: dict[bytes, tuple[Any, Repeat]], run: Json, repeat: Repeat) -> None:
    """Runs of one date that were given the same do the same work, so one stands for all: the last to run."""
    status, spec = run.get("status", {}), run["spec"]
    events = [event.get("key") for event in spec.get("origin", {}).get("events") or ()]
    given = status.get("intervalStart"), status.get("intervalEnd"), spec.get("params") or {}, events
    key = orjson.dumps(given, option=orjson.OPT_SORT_KEYS)
    ranked = (not finished(run), status.get("finishedAt", ""), created(run)), repeat
    if key in standing:
        (_, earlier), ranked = sorted((standing[key], ranked), key=lambda each: each[0])
        earlier.passed_over = earlier.passed_over or "superseded by a later run"
    standing[key] = ranked


def _named(text: str, graph: Graph, status: RunStatus) -> list[TaskRef]:
    """What the run has of a TASK argument."""
    with suppress(NotFound):
        if TaskRef.parse(text).task in graph.upstream:
            return [ref for ref in resolve(text, graph, status) if ref.map_index is None or status_of(ref, status)]
    return []


def _went_wrong(status: TaskStatus) -> bool:
    return any(each.get("phase") not in (None, "Succeeded", "Skipped") for each in with_instances(status))
