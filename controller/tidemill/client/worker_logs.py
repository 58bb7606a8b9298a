"""The logs of attempts that ran on workers, from the workers' pods. Each pod's log is read once for all of them."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, field
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.client.cluster import Cluster
from tidemill.client.pod_log import read_pod_log
from tidemill.client.runs import worker_pods
from tidemill.client.stored import is_pruned
from tidemill.engine.jobs.worker_pod import secret_of
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError
from tidemill.kube.log_place import Place
from tidemill.runner.worker_log import Cutter, Section
from tidemill.store.records import AttemptRecord
from tidemill.store.worker_records import record_of

_BLOCK_BYTES, _READS_AT_ONCE = 1 << 20, 8


@dataclass
class KeptLog:
    """One attempt's log, as far as it has been read."""

    worker: "WorkerLog"
    record: AttemptRecord
    spans: list[range] = field(default_factory=list)
    """Its places in the temporary file."""


class WorkerLog:
    def __init__(self, cluster: Cluster, pod: Json, file: IO[bytes], position: str = "") -> None:
        place, _, cutter = position.partition("\n")
        self._cluster, self.pod, self._file = cluster, pod, file
        self._place, self._cutter = Place(place), Cutter(secret_of(pod["spec"]) or "", cutter)
        self.attempts: dict[tuple[TaskRef, int], KeptLog] = {}
        self.has_ended = False

    async def read(self, *, follow: bool) -> AsyncGenerator[None]:
        """Yields after each block."""
        states = (each["state"] for each in self.pod.get("status", {}).get("containerStatuses", ()))
        is_last = follow or any("terminated" in each for each in states)
        try:
            blocks = read_pod_log(self._cluster, self.pod["metadata"]["name"], follow=follow, place=self._place)
            async with aclosing(blocks):
                async for block in blocks:
                    self._keep(self._cutter.feed(block, promptly=follow))
                    yield
        except ApiError as error:
            if error.code in (401, 403):
                raise
            # 400 is also for a container that has yet to start.
            if is_last := is_last or error.code != 400:
                self._place.gap = "its pod is gone" if error.code == 404 else f"its pod's log broke off: {error}"
        self.has_ended = is_last
        self._keep(self._cutter.feed(b"", is_last=is_last, promptly=True))

    async def catch_up(self) -> None:
        async for _ in self.read(follow=False):
            pass

    def from_position(self, position: str) -> "WorkerLog":
        """The same pod's log, from where the server's copy of it ends."""
        return WorkerLog(self._cluster, self.pod, self._file, position)

    def blocks(self, spans: list[range]) -> Iterator[bytes]:
        for span in spans:
            for start in span[::_BLOCK_BYTES]:
                self._file.seek(start)
                yield self._file.read(min(_BLOCK_BYTES, span.stop - start))

    def _keep(self, sections: list[Section]) -> None:
        spec, gap, self._place.gap = self.pod["spec"], self._place.gap, ""
        own = AttemptRecord(pod=self.pod["metadata"]["name"], node=spec.get("nodeName"), complete=self.has_ended)
        own["image"] = spec["containers"][0]["image"]
        for section in sections:
            key = TaskRef(section.id.task, section.id.map_index), section.id.attempt
            kept, record = self.attempts.setdefault(key, KeptLog(self, {})), record_of(section, own)
            if why := kept.record.get("gap") or record.get("gap") or (gap if section is sections[0] else ""):
                record["gap"] = why
            kept.record, start = record, self._file.seek(0, os.SEEK_END)
            kept.spans += [range(start, start + self._file.write(section.text))] if section.text else []


class WorkerLogs:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._files = cluster, ExitStack()
        self._workers: dict[str, WorkerLog] = {}
        self._read_for: tuple[str, int | None] | None = None

    def close(self) -> None:
        self._files.close()

    @cached_property
    def _file(self) -> IO[bytes]:
        """Holds the logs, so that memory does not grow with them."""
        return self._files.enter_context(TemporaryFile())

    def record(self, ref: TaskRef, attempt: int) -> AttemptRecord | None:
        kept = self.kept(ref, attempt)
        return kept.record if kept else None

    async def look(self, run: Json, number: int | None = None) -> None:
        """Reads what the run's workers, or the one with that number, have added since the run last changed."""
        version = run["metadata"].get("resourceVersion", "")
        if is_pruned(run) or self._read_for in ((version, None), (version, number)):
            return
        self._read_for, reads = (version, number), asyncio.Semaphore(_READS_AT_ONCE)

        async def catch_up(pod: Json) -> None:
            name = pod["metadata"]["name"]
            worker = self._workers.setdefault(name, WorkerLog(self._cluster, pod, self._file))
            worker.pod = pod
            async with reads:
                if not worker.has_ended:
                    await worker.catch_up()

        await asyncio.gather(*map(catch_up, await worker_pods(self._cluster, run, number)))

    async def wait_for(self, ref: TaskRef, attempt: int, number: int) -> None:
        """Follows a worker until its log shows an attempt that the run's status says has begun."""
        for worker in self._workers.values():
            if worker.pod["metadata"]["labels"][names.WORKER_LABEL] == str(number) and not worker.has_ended:
                async with aclosing(worker.read(follow=True)) as changes:
                    while (ref, attempt) not in worker.attempts and not worker.has_ended:
                        await anext(changes, None)

    def kept(self, ref: TaskRef, attempt: int) -> KeptLog | None:
        return next(filter(None, (each.attempts.get((ref, attempt)) for each in self._workers.values())), None)
