"""A log for the page: its end and what follows, the lines that match a search, or all of it as a file."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime

from aiohttp import web

from tidemill.api.base import Json
from tidemill.api.names import slug
from tidemill.client.attempt_log import Gap
from tidemill.client.logs import Absent, Piece, Waiting, read_logs
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import KubeError
from tidemill.ui.backend import BACKEND, Backend, Query, number
from tidemill.ui.log_lines import Line, Sieve

TAIL_LINES = 2000
_BATCH_SECONDS = 0.1


class Batch:
    """What has come since the page was last sent anything. Of a flood, only the end is kept."""

    def __init__(self, sieve: Sieve | None = None) -> None:
        self._sieve = sieve or Sieve()
        self._lines: deque[Line] = deque(maxlen=TAIL_LINES)
        self.state: Json = {}
        self._warning: Json = {}

    def warn(self, message: str) -> None:
        self._warning = {"warning": message}

    def add(self, piece: Piece) -> None:
        if isinstance(piece, bytes):
            self._lines += self._sieve.sift(piece)
        elif isinstance(piece, Gap):
            self.warn(piece.why)
        elif isinstance(piece, Absent | Waiting):
            self.state = {"absent" if isinstance(piece, Absent) else "waiting": piece.why}
        else:
            self.state = {}

    def take(self) -> Json:
        lines = [line.shown() for line in self._lines]
        self._lines.clear()
        return {"lines": lines, "most": TAIL_LINES, "matches": self._sieve.matches, **self.state, **self._warning}


async def tail_log(backend: Backend, query: Query) -> AsyncGenerator[Json]:
    run, task, attempt = await backend.run(query), query.get("task", ""), number(query, "attempt", 1)
    sieve = Sieve(query.get("find", ""), errors="errors" in query, around=number(query, "line"))
    definition = (await backend.graph(run)).task(TaskRef.parse(task).task)
    # The tail of an `airflow` attempt would be only that of its last pod.
    batch, tail = Batch(sieve), None if sieve.is_search or (definition and definition.airflow) else TAIL_LINES

    async def read() -> None:
        cluster = replace(backend.cluster_of(run), warn=batch.warn)
        async for piece in read_logs(cluster, run, task, attempt=attempt, follow=True, tail=tail):
            batch.add(piece)

    reading, state = asyncio.create_task(read()), None
    try:
        while not (await asyncio.wait([reading], timeout=_BATCH_SECONDS))[0]:
            if (taken := batch.take())["lines"] or batch.state != state:
                state = batch.state
                yield taken
        reading.result()
    finally:
        reading.cancel()
    elsewhere = backend.log_link
    yield batch.take() | {
        "ended": True,
        "link": elsewhere and elsewhere.link(run, TaskRef.parse(task), attempt, datetime.now(UTC)),
    }


async def download(request: web.Request) -> web.StreamResponse:
    backend, task, attempt = request[BACKEND], request.query.get("task", ""), number(request.query, "attempt", 1)
    await backend.cache.until(backend.cache.loaded)
    name = slug(f"{request.query.get('name')}-{task}-{attempt}", 200)
    response = web.StreamResponse(
        headers={"Content-Type": "text/plain", "Content-Disposition": f'attachment; filename="{name}.log"'}
    )
    try:
        run = await backend.run(request.query)
        async with aclosing(read_logs(backend.cluster_of(run), run, task, attempt=attempt)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Absent):
                    raise KubeError(piece.why)
                if isinstance(piece, bytes | Gap):
                    await response.prepare(request)
                    await response.write(piece if isinstance(piece, bytes) else f"\n[{piece.why}]\n".encode())
    except KubeError as error:
        if not response.prepared:
            return web.Response(status=404, text=str(error))
        await response.write(f"\n[the log is cut short here: {error}]\n".encode())
    return response
