"""The logs of one run's attempts: which are being copied, and which were missed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial

from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.engine.task import for_each
from tidemill.server.copying.context import Context
from tidemill.server.copying.pod_copy import POD_GONE, PodCopy
from tidemill.server.copying.task_pod import TaskPod
from tidemill.server.copying.worker_copy import WorkerCopy, WorkerLogWriter
from tidemill.store.errors import StoreError
from tidemill.store.records import Attempt
from tidemill.store.store import NamespaceStore

log = logging.getLogger(__name__)

Abandon = Callable[[], None]


class RunLogs:
    def __init__(
        self,
        context: Context,
        namespace: str,
        name: str,
        find_store: Callable[[], Awaitable[NamespaceStore | None]],
        is_over: Callable[[], bool],
    ) -> None:
        self._context, self._namespace, self._name = context, namespace, name
        self._find_store, self._is_over = find_store, is_over
        self._waiting: dict[Attempt, list[PodCopy]] = {}
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}
        self._complete: set[Attempt] = set()
        self.idle = asyncio.Event()
        self.idle.set()

    def add(self, attempt: Attempt, pod: TaskPod, check: int, done: Callable[[str], None]) -> tuple[PodCopy, Abandon]:
        """`done` is given the pod's UID once no more of it will be stored."""
        copy = (WorkerCopy if pod.worker_secret else PodCopy)(self._context, pod, check, self._is_over)
        if attempt not in self._waiting:
            self._waiting[attempt] = []
            self._tasks[attempt] = self._context.start(self._copy_all(attempt, done), self._describe(attempt))
            self._context.metrics.logs_pending.inc()
            self.idle.clear()
        self._waiting[attempt].append(copy)
        for earlier in sorted(self._waiting[attempt], key=_order)[:-1]:
            earlier.is_replaced = True
        return copy, partial(self._abandon, attempt, done)

    async def record_missed(self, store: NamespaceStore, first_uid: str, status: RunStatus) -> None:
        """Record a gap for each attempt whose pod went while no server was watching."""
        for attempt in _attempts_with_pods(first_uid, status):
            if attempt in self._complete or attempt in self._waiting:
                continue
            with suppress(StoreError):  # a damaged log says so to its reader
                writer = await self._context.health.with_store(partial(store.open_log, attempt))
                if not (writer.record.get("complete") or attempt in self._waiting or attempt in self._complete):
                    record = writer.record.copy()
                    record.pop("phase", None)
                    record.update({"complete": True, "gap": POD_GONE})
                    await self._context.health.with_store(partial(writer.append, b"", record, writer.position))
                    self._count_loss(attempt, POD_GONE)
            self._complete.add(attempt)

    async def _copy_all(self, attempt: Attempt, done: Callable[[str], None]) -> None:
        """An attempt's log has one writer, so its pods take turns."""
        waiting = self._waiting[attempt]
        while waiting:
            copy = min(waiting, key=_order)
            if copy.pod.is_airflow or all(each.check == copy.check for each in waiting):
                await self._copy(attempt, copy)
            waiting.remove(copy)
            done(copy.pod.uid)
        self._complete.add(attempt)
        self._end(attempt)

    def _abandon(self, attempt: Attempt, done: Callable[[str], None]) -> None:
        """The attempt then counts among those that were missed."""
        self._tasks[attempt].cancel()
        for copy in self._waiting[attempt]:
            done(copy.pod.uid)
        self._end(attempt)

    def _end(self, attempt: Attempt) -> None:
        self._context.metrics.logs_pending.dec()
        del self._waiting[attempt], self._tasks[attempt]
        if not self._waiting:
            self.idle.set()

    async def _copy(self, attempt: Attempt, copy: PodCopy) -> None:
        try:
            if store := await self._find_store():
                writer = await self._context.health.with_store(partial(store.open_log, attempt))
                if secret := copy.pod.worker_secret:
                    await copy.copy(WorkerLogWriter(store, writer, attempt.run_uid, secret, self._stored_from_worker))
                # A sensor's next check takes the place of this one.
                elif await copy.copy(writer) and (not copy.check or self._is_over()):
                    self._count_loss(attempt, writer.record["gap"])
        except Exception as error:
            log.exception("could not store %s", self._describe(attempt))
            self._count_loss(attempt, str(error))

    def _stored_from_worker(self, attempt: Attempt, gap: str) -> None:
        self._complete.add(attempt)
        if gap:
            self._count_loss(attempt, gap)

    def _count_loss(self, attempt: Attempt, why: str) -> None:
        log.warning("%s may be incomplete: %s", self._describe(attempt), why)
        self._context.metrics.logs_lost.labels(self._namespace).inc()

    def _describe(self, attempt: Attempt) -> str:
        index = "" if attempt.map_index is None else f"[{attempt.map_index}]"
        return f"the log of {attempt.task}{index}, attempt {attempt.number}, in {self._namespace}/{self._name}"


def _order(copy: PodCopy) -> tuple[int, str]:
    return copy.check, copy.pod.observed.created


def _attempts_with_pods(first_uid: str, status: RunStatus) -> Iterator[Attempt]:
    """A task that has no pods, such as an approval, counts attempts too."""
    for name, task in status.get("tasks", {}).items():
        for index, each in enumerate(for_each.unpack(task)) if "count" in task else [(None, task)]:
            was_disrupted = each.get("reason") == Reason.DISRUPTED
            if was_disrupted or any(field in each for field in ("exitCode", "jobUID", "check", "disruptions")):
                has_started = was_disrupted or any(field in each for field in ("exitCode", "startedAt", "check"))
                # After a rerun the numbers go on, and those of a new instance do not begin at 1.
                repeats = each.get("failures", 0) + each.get("disruptions", 0) + each.get("losses", 0)
                first, last = max(each.get("attempt", 0) - repeats, 1), each.get("attempt", 0) - (not has_started)
                yield from (Attempt(first_uid, name, index, number) for number in range(first, last + 1))
