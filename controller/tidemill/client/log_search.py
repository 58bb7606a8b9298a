"""`logs --grep`: the lines that hold a text, in every attempt of many runs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.limits import MAX_SEARCH_RUNS
from tidemill.client.attempt_log import Gap, gap_in
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.logs import Absent, Heading, read_logs
from tidemill.client.runs import run_graph
from tidemill.client.stored import ask_store, first_uid, is_pruned, server_of
from tidemill.client.tasks import resolve
from tidemill.engine.cluster.deletion import is_stored
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import NotFound
from tidemill.store.records import Attempt, Match
from tidemill.store.search import Scanner


class Found(NamedTuple):
    run: Json
    task: TaskRef
    attempt: int
    line: int
    text: str


class LogSearch:
    """The server searches the runs that it has whole. The logs of the others are read, and searched here."""

    def __init__(
        self, cluster: Cluster, text: str, task: str | None, attempt: int | None, *, ignore_case: bool
    ) -> None:
        self._cluster, self._text, self._ignore_case = cluster, text, ignore_case
        self._task, self._attempt = task, attempt
        self._graphs: dict[str, Graph] = {}
        self._unknown_task: NotFound | None = None
        self.searched = 0
        """How many runs have been searched."""

    async def through(self, runs: AsyncGenerator[Json]) -> AsyncGenerator[Found | Gap]:
        """In the order of the runs. Raises `NotFound` if none of them has the task."""
        is_up = await ask_store(self._cluster, lambda server: server.health(), patient=True) is not None
        batch: dict[str, tuple[Json, list[TaskRef]]] = {}
        async with aclosing(runs):
            async for run in runs:
                if (refs := await self._refs(run)) is None:
                    continue
                self.searched += 1
                on_server = is_pruned(run) or (is_up and is_stored(Stored.of(RUN, run)))
                if on_server:
                    batch[first_uid(run)] = run, refs
                if len(batch) == MAX_SEARCH_RUNS or not on_server:
                    async for found in self._on_server(batch):
                        yield found
                    batch = {}
                if not on_server:
                    async for piece in self._here(run):
                        yield piece
        async for found in self._on_server(batch):
            yield found
        if self._unknown_task and not self.searched:
            raise self._unknown_task

    async def _refs(self, run: Json) -> list[TaskRef] | None:
        """What TASK names in this run's definition: nothing for every task, and None if it has no such task."""
        if self._task is None:
            return []
        status = run.get("status", {})
        graph = self._graphs.get(revision := status.get("revision", "")) or await run_graph(self._cluster, run)
        if graph.plan:
            self._graphs[revision] = graph
        try:
            return resolve(self._task, graph, status)
        except NotFound as error:
            self._unknown_task = error
            return None

    async def _on_server(self, batch: dict[str, tuple[Json, list[TaskRef]]]) -> AsyncGenerator[Found | Gap]:
        if not batch or not (server := await server_of(self._cluster)):
            return
        tasks = {ref.task for _, refs in batch.values() for ref in refs}
        matches = server.search(self._text, list(batch), tasks.pop() if len(tasks) == 1 else None, self._ignore_case)
        async with aclosing(matches):
            async for match in matches:
                run, refs = batch[match.attempt.run_uid]
                _, task, map_index, attempt = match.attempt
                ref = TaskRef(task, map_index)
                if (not refs or ref in refs or TaskRef(task) in refs) and self._attempt in (None, attempt):
                    yield _found(run, match) if isinstance(match, Match) else _gap(run, gap_in(ref, attempt, match.why))

    async def _here(self, run: Json) -> AsyncGenerator[Found | Gap]:
        scanner: Scanner | None = None
        pieces = read_logs(self._cluster, run, self._task, attempt=self._attempt, every_attempt=True)
        async with aclosing(pieces):
            while True:
                piece = await anext(pieces, None)
                if scanner and isinstance(piece, bytes):
                    scanner.add(piece)
                while scanner and (matches := scanner.matches(ended=not isinstance(piece, bytes))):
                    for match in matches:
                        yield _found(run, match)
                if piece is None:
                    return
                if isinstance(piece, Heading):
                    attempt = Attempt(first_uid(run), *TaskRef.parse(piece.task), piece.attempt)
                    scanner = Scanner(self._text, self._ignore_case, attempt)
                elif isinstance(piece, Gap) or (isinstance(piece, Absent) and piece.lost):
                    yield _gap(run, piece)


def _gap(run: Json, missing: Gap | Absent) -> Gap:
    return Gap(f"{run['metadata']['name']}: {missing.why}")


def _found(run: Json, match: Match) -> Found:
    _, task, map_index, attempt = match.attempt
    return Found(run, TaskRef(task, map_index), attempt, match.line, match.text)
