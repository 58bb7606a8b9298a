"""The workers of all runs. Only the leader has any, and a new leader asks each worker afresh."""

import asyncio
import logging
from collections.abc import Collection, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tidemill.engine.cluster.observed import Pod
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.cluster.workers import AttachWorker, DirectWorker, ObservedWorker, ReadWorkerLog
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.operator.cache.jobs import JobIndex
from tidemill.operator.cache.objects import key_of
from tidemill.operator.queue import Clock, Key, WorkQueue
from tidemill.operator.workers.link import Link, in_background
from tidemill.operator.workers.worker import Worker
from tidemill.runner.worker_protocol import Parser, Report

log = logging.getLogger(__name__)

# The kubelet's limit cuts off a log's end, which is what counts. So a log that reaches it is read with fewer lines.
_MOST_LOG_BYTES, _LOG_LINES = 8 * 2**20, (50_000, 2000, 100)
_CONFIRMING_LINES = 5
_LOG_PAUSES = (0, 1, 2, 4, 8, 15, 30)


@dataclass
class _Held:
    pod: Pod
    worker: Worker
    link: Link | None = None
    is_reading_log: bool = False
    tasks: list[asyncio.Task[None]] = field(default_factory=list)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.append(in_background(work))

    def end(self) -> None:
        while self.tasks:
            self.tasks.pop().cancel()


class Workers:
    def __init__(self, client: Client, jobs: JobIndex, queue: WorkQueue, clock: Clock) -> None:
        self._client, self._jobs, self._queue, self._clock = client, jobs, queue, clock
        self._by_run: dict[str, dict[str, _Held]] = {}
        self._log_turns = asyncio.Semaphore(2)

    def observed(self, run_uid: str, job_name: str) -> ObservedWorker | None:
        held = self._by_run.get(run_uid, {}).get(job_name)
        return held.worker.observed if held else None

    def patience(self, run_uid: str) -> float:
        """How many seconds the run's next pass can wait without leaving a worker idle. 0 if it has none."""
        return min((held.worker.patience for held in self._by_run.get(run_uid, {}).values()), default=0)

    def carry_out(self, run: StoredObject, action: AttachWorker | DirectWorker | ReadWorkerLog) -> None:
        held = self._by_run.get(run.uid, {}).get(action.job_name)
        if isinstance(action, DirectWorker):
            if held:
                held.worker.direct(action, self._clock())
            if held and held.link:
                held.link.flush()
            return
        if held is None:
            worker = Worker(action.secret, self._clock, partial(self._wake, key_of(run)))
            held = self._by_run.setdefault(run.uid, {})[action.job_name] = _Held(action.pod, worker)
        if isinstance(action, AttachWorker) and not held.link:
            held.link = Link(self._client, self._clock, run.namespace, action.pod.name, held.worker)
            held.start(held.link.hold(partial(self._is_running, action.pod)))
        elif isinstance(action, ReadWorkerLog) and not held.is_reading_log:
            held.is_reading_log = True
            held.start(self._read_log(held.worker, run.namespace, action))

    def release(self, run_uid: str, followed: Collection[str] | None = None) -> None:
        """Forget the workers that have ended, unless the run still follows them. Without `followed`, forget all."""
        workers = self._by_run.get(run_uid, {})
        for name, held in list(workers.items()):
            if followed is None or not (name in followed or self._is_running(held.pod)):
                workers.pop(name).end()
        if not workers:
            self._by_run.pop(run_uid, None)

    def release_all(self) -> None:
        for run_uid in list(self._by_run):
            self.release(run_uid)

    def _wake(self, run: Key, patience: float) -> None:
        if patience:
            self._queue.add_within(run, patience)
        else:
            self._queue.add(run, urgent=True)

    def _is_running(self, pod: Pod) -> bool:
        return any(each.uid == pod.uid and not (each.ended or each.exit) for each in self._jobs.pods_of(pod.job_uid))

    async def _read_log(self, worker: Worker, namespace: str, asked: ReadWorkerLog) -> None:
        reports: list[Report] = []
        for pause in _LOG_PAUSES:
            await asyncio.sleep(pause)
            try:
                async with self._log_turns:
                    reports = await self._last_reports(namespace, asked)
                break
            except KubeError as error:
                log.info("cannot read the log of the worker %s/%s: %s", namespace, asked.pod.name, error)
                if isinstance(error, ApiError) and error.code in (400, 403, 404):
                    break
        # A node that goes down loses what it had not written to its disk.
        worker.read_log(reports, has_end=bool(asked.pod.exit) and not asked.pod.runtime_fault)

    async def _last_reports(self, namespace: str, asked: ReadWorkerLog) -> list[Report]:
        tail = partial(self._client.log_tail, namespace, asked.pod.name, limit=_MOST_LOG_BYTES)
        for lines in _LOG_LINES:
            if len(text := await tail(lines)) < _MOST_LOG_BYTES:
                # The API server ends an answer as usual when the kubelet's breaks off.
                end = await tail(_CONFIRMING_LINES)
                if not text.endswith(end) or (text and not end):
                    raise Unreachable("the log was cut short, or is still growing")
                return Parser(asked.secret).feed(text)
        return []
