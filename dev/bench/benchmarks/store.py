"""Pages of history and a log's tail, over the server's HTTP API, from a store of 100,000 runs. It needs no cluster."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import Mock, patch

from aiohttp.test_utils import TestClient, TestServer

from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.s3 import seaweedfs
from dev.shell import DevError, say
from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.server.api import application
from tidemill.store.index import cursor_of
from tidemill.store.logs import CHUNK_BYTES
from tidemill.store.objects import Backend
from tidemill.store.records import Attempt
from tidemill.store.store import Store

RUNS, PAGE, LOG_CHUNKS = 100_000, 50, 64
_FIRST_DATE = datetime(2024, 1, 1, tzinfo=UTC)
_WRITERS = 16


class Counted:
    """Counts the calls of a backend, and the keys that its listings give."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.calls = backend, Counter[str]()

    async def get(self, key: str) -> bytes | None:
        self.calls["get"] += 1
        return await self._backend.get(key)

    async def exists(self, key: str) -> bool:
        self.calls["exists"] += 1
        return await self._backend.exists(key)

    async def put(self, key: str, data: bytes) -> None:
        self.calls["put"] += 1
        await self._backend.put(key, data)

    async def delete(self, keys: Sequence[str]) -> None:
        self.calls["delete"] += len(keys)
        await self._backend.delete(keys)

    async def keys(self, folder: str, after: str) -> AsyncGenerator[str]:
        self.calls["list"] += 1
        async with aclosing(self._backend.keys(folder, after)) as keys:
            async for key in keys:
                self.calls["keys listed"] += 1
                yield key

    async def folders(self, folder: str) -> list[str]:
        self.calls["list"] += 1
        return await self._backend.folders(folder)


class Prepared(Counted):
    """Keeps what is written in memory, so that it can be written to a real store in bulk."""

    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}

    async def get(self, key: str) -> bytes | None:
        return self.objects.get(key)

    async def exists(self, key: str) -> bool:
        return key in self.objects

    async def put(self, key: str, data: bytes) -> None:
        self.objects[key] = data


async def on_a_volume(session: Session) -> AsyncIterator[Row]:
    runs = session.scaled(RUNS, least=1000)
    with TemporaryDirectory() as folder:
        for key, data in (await _history(runs)).items():
            (path := Path(folder, key)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        async for row in _measure(Store.open(folder).backend, runs, session.repeat, "a volume"):
            yield row


async def in_a_bucket(session: Session) -> AsyncIterator[Row]:
    runs = session.scaled(RUNS, least=1000)
    with seaweedfs() as s3, patch.dict(os.environ, s3.environment):
        backend, objects = Store.open(s3.url).backend, await _history(runs)
        say(f"Writing {len(objects):,} objects to S3")

        async def write() -> None:
            while objects:
                await backend.put(*objects.popitem())

        await asyncio.gather(*(write() for _ in range(_WRITERS)))
        async for row in _measure(backend, runs, session.repeat, "SeaweedFS"):
            yield row


def _run(number: int, runs: int) -> Json:
    """One a minute, of ten tasks. Nine in ten are of one workflow, and only a page of them have failed."""
    date = format_time(_FIRST_DATE + timedelta(minutes=number))
    phase = "Failed" if number % (runs // PAGE // 10 * 10) == 1 else "Succeeded"
    times = {"phase": phase, "startedAt": date, "finishedAt": date}
    tasks = {f"task-{each}": times | {"attempt": 1, "exitCode": 0} for each in range(10)}
    return {
        "metadata": {"name": f"run-{number}", "uid": f"uid-{number}", "creationTimestamp": date},
        "spec": {"workflow": "orders" if number % 10 else f"other-{number % 1000}"},
        "status": times | {"logicalDate": date, "revision": "definition", "tasks": tasks},
    }


async def _history(runs: int) -> dict[str, bytes]:
    prepared = Prepared()
    stored = Store(prepared).namespace("bench", "uid")
    for number in range(runs):
        await stored.put_run(_run(number, runs))
    log = await stored.open_log(Attempt("uid-1", "task-0", None, 1))
    lines = b"".join(b"loaded the row %016d\n" % number for number in range(CHUNK_BYTES // 32))
    for _ in range(LOG_CHUNKS):
        await log.append(lines, {})
    return prepared.objects


async def _measure(backend: Backend, runs: int, repeat: int, where: str) -> AsyncIterator[Row]:
    page, counted = f"runs?limit={PAGE}", Counted(backend)
    # Each answer has this many lines.
    reads = {
        "the newest page": (f"{page}&workflow=orders", PAGE + 1),
        "the oldest page": (f"{page}&workflow=orders&before={cursor_of(_run(60, runs))}", PAGE + 1),
        "the first page from the oldest": (f"{page}&workflow=orders&oldest_first=true", PAGE + 1),
        "a page of the few that failed": (f"{page}&workflow=orders&phases=Failed", PAGE + 1),
        "a page of the whole namespace": (page, PAGE + 1),
        "one run by name": ("runs/run-1", 1),
        f"the last 100 lines of {LOG_CHUNKS} MiB": ("log?run=uid-1&task=task-0&attempt=1&tail=100", 100),
    }
    app = application(Store(counted), Mock(admit=lambda *_: "uid"), dict, Mock(), Mock())
    async with TestClient(TestServer(app)) as client:
        for what, (path, lines) in reads.items():
            seconds, cpu = [], []
            for _ in range(5 * repeat):
                counted.calls.clear()
                began, used = time.monotonic(), time.process_time()
                body = await (await client.get(f"/v1/namespaces/bench/{path}")).read()
                seconds.append(time.monotonic() - began)
                cpu.append(time.process_time() - used)
                if len(body.splitlines()) != lines or len(body) < 1000:
                    raise DevError(f"{what} was answered with {body[:200]!r}")
            details = {"seconds": seconds, "cpu": cpu, "calls": dict(counted.calls)}
            title = f"{runs:,} stored runs: {what}"
            yield Row(title, "ms", median(seconds) * 1000, None, Target(plus=1000), details, where)
            say(f"  {median(cpu) * 1000:.0f} ms of CPU; {details['calls']}")
