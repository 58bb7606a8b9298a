"""Copying one pod's log, from wherever the stored part ends until the container has ended."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from tidemill.api import limits
from tidemill.engine.common.status import carried
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.log_place import Place
from tidemill.kube.pod_log import PodLog
from tidemill.server.copying.context import Context
from tidemill.server.copying.log_buffer import LogBuffer, Writer
from tidemill.server.copying.task_pod import TaskPod
from tidemill.server.health import pauses, wait_at_most
from tidemill.store.records import AttemptRecord

POD_GONE = "the pod was deleted before all of its log had been read"
BEGAN_LATE = "the server began to read the log late, and the kubelet may have rotated it before then"
# How long a pod's status may take to show that its container has ended, and how often a log is read if not followed.
STATUS_LAG = 5.0
# How long a kubelet may say that it has no such log, as it does for a moment after it starts.
MISSING_FOR = 15.0
_SHORT_ATTEMPT = timedelta(seconds=10)
_LARGE_LOG = 1 << 20
# The kubelet keeps a file for at least 10 s. One that is held open keeps its room on the node's disk.
HOLD_EVERY, _FAST_LOG, _FAST_FOR = 2.0, 256 << 10, 10.0
_HELD_FOR_ONE, _HELD_FOR_ALL = 16, 48


class PodCopy:
    def __init__(self, context: Context, pod: TaskPod, check: int, is_over: Callable[[], bool]) -> None:
        """`is_over` tells whether the run has gone on without this pod, whatever its status says."""
        self._context, self.pod, self.check, self._is_over = context, pod, check, is_over
        self._changed, self._began_at = asyncio.Event(), 0.0
        self._place, self._earlier = Place(), AttemptRecord()
        self.is_replaced = False
        """A later pod of the same attempt waits for this one."""

    def update(self, pod: TaskPod) -> None:
        self.pod = pod
        self._changed.set()

    async def copy(self, writer: Writer) -> bool:
        """Returns whether it found that some of the log is lost."""
        stored, pod = writer.record, self.pod
        is_resumed = stored.get("podUID") == pod.uid
        is_next_check = not pod.is_airflow and self.check > stored.get("check", self.check)
        if is_resumed:
            if stored.get("complete"):
                return False
            self._place, self._earlier = Place(writer.position), stored
        elif pod.is_airflow and self.check > stored.get("check", 0):
            self._earlier = carried(stored, ("gap",))
            if not stored.get("complete") or self.check > stored.get("check", 0) + 1:
                self._earlier.setdefault("gap", POD_GONE)
        elif "podUID" in stored and not is_next_check:
            # A Job's second pod goes on in the same log. One that only claims the Job's name does not.
            is_foreign = "container" in stored and stored.get("jobUID") != pod.observed.job_uid
            if is_foreign or self.check < stored.get("check", 0) or pod.uid in stored.get("earlierPods", ()):
                return False
            self._earlier = {"earlierPods": [*stored.get("earlierPods", ()), stored["podUID"]]}
            if "gap" in stored or not stored.get("complete"):
                self._earlier["gap"] = stored.get("gap", POD_GONE)
        was_counted = bool(stored.get("complete") and "gap" in self._earlier)
        self._buffer = LogBuffer(self._context, writer, self._place, self._record, replaces=is_next_check)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._buffer.flush_until_closed(lambda: not self.pod.has_ended))
                if container := pod.container or self._earlier.get("container"):
                    name = pod.observed.name
                    pod_log = PodLog(self._context.transport, pod.namespace, name, self._place, container)
                    holding = tasks.create_task(self._hold_files(pod_log))
                    async with aclosing(pod_log.held_files):
                        try:
                            await self._read_all(pod_log)
                        finally:
                            holding.cancel()
                self._buffer.close()
        finally:
            self._buffer.discard()
            self._context.held_files.pop(self, None)
            self._context.health.note(self, None)
        gap = writer.record.get("gap")
        # A small log whose first line came late is nearly always that of a task which was quiet at first.
        return bool(gap) and not was_counted and (gap != BEGAN_LATE or writer.size >= _LARGE_LOG)

    def _record(self) -> AttemptRecord:
        record: AttemptRecord = self._earlier | self.pod.record()
        if self.check:
            record["check"] = self.check
        if gap := self._earlier.get("gap") or self._place.gap or (BEGAN_LATE if self._may_lack_start() else ""):
            record["gap"] = gap
        return record

    def _may_lack_start(self) -> bool:
        """Nothing tells of a rotation before the first request, except that the log begins long after its container."""
        started, exit = self.pod.observed.started_at, self.pod.observed.exit
        first = self._place.first / 1e9 or (exit.at.timestamp() if exit else 0)
        if not (started and 0 < first < self._began_at):
            return False
        return first - started.timestamp() >= (2 if self._buffer.size >= _LARGE_LOG else 10)

    async def _read_all(self, pod_log: PodLog) -> None:
        waits, failing_since, can_follow, has_it_all = pauses(), None, True, False
        while not self.pod.is_gone or pod_log.held_files:
            has_ended = self.pod.has_ended
            follow = not has_ended and can_follow and self._context.followed_logs < limits.MAX_FOLLOWED_LOGS
            try:
                await (self._follow(pod_log) if follow else self._read_in_turn(pod_log))
            except KubeError as error:
                # A node has only so many inotify instances, and each follower takes one.
                can_follow = can_follow and "fsnotify" not in str(error)
                is_nodes_fault = isinstance(error, ApiError) and error.code not in (401, 403, 429)
                self._context.health.note(self, None if is_nodes_fault else error)
                has_it_all = has_it_all and has_ended
                is_needed = not (
                    self.pod.has_ended or self.pod.observed.stopping or self.is_replaced or self._is_over()
                )
                failing_since = (failing_since or time.monotonic()) if is_nodes_fault and not is_needed else None
                is_missing = isinstance(error, ApiError) and (error.code < 500 or bool(self._place.complaint))
                if has_it_all and is_nodes_fault:
                    return
                patience = MISSING_FOR if is_missing or self.is_replaced else limits.MAX_UNREADABLE_LOG_SECONDS
                if failing_since and time.monotonic() - failing_since >= patience:
                    self._place.gap = f"the log could not be read: {error}"
                    return
                self._changed.clear()
                await wait_at_most(self._changed, next(waits))
                continue
            self._context.health.note(self, None)
            if has_ended:
                # An API server ends its answer as usual when the kubelet's breaks off, so a large one is confirmed.
                if pod_log.reached_end:
                    return
                has_it_all = True
                continue
            waits, failing_since, has_it_all = pauses(), None, follow and pod_log.reached_end
            if not pod_log.was_given_up:
                read_until = datetime.now(UTC)
                await self._wait_for_end()
                if has_it_all and self._was_short(read_until):
                    return
        if not has_it_all:
            self._place.gap = POD_GONE

    async def _hold_files(self, pod_log: PodLog) -> None:
        """The kubelet or the store may fall behind a fast log, and its files are then rotated before they are read."""
        held = self._context.held_files
        fast_until = 0.0
        while not self.pod.has_ended:
            size = self._buffer.size
            await asyncio.sleep(HOLD_EVERY)
            if self._buffer.is_full or self._buffer.size - size > _FAST_LOG:
                fast_until = time.monotonic() + _FAST_FOR
            has_room = len(pod_log.held_files) < _HELD_FOR_ONE and sum(held.values()) < _HELD_FOR_ALL
            if has_room and time.monotonic() < fast_until:
                self._context.metrics.log_requests.inc()
                await pod_log.held_files.hold_newest()
            if pod_log.held_files or self in held:
                held[self] = len(pod_log.held_files)

    def _was_short(self, read_until: datetime) -> bool:
        """Any other log that was followed is asked for once more, in case a proxy ended the request."""
        started, exit = self.pod.observed.started_at, self.pod.observed.exit
        return bool(started and exit and exit.at <= read_until and exit.at - started < _SHORT_ATTEMPT)

    async def _wait_for_end(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(STATUS_LAG):
                while not self.pod.has_ended:
                    self._changed.clear()
                    await self._changed.wait()

    async def _follow(self, pod_log: PodLog) -> None:
        self._context.followed_logs += 1
        try:
            await self._read(pod_log, follow=True)
        finally:
            self._context.followed_logs -= 1

    async def _read_in_turn(self, pod_log: PodLog) -> None:
        async with self._context.node_reads[self.pod.observed.node], self._context.reads:
            await self._read(pod_log, follow=False)

    async def _read(self, pod_log: PodLog, *, follow: bool) -> None:
        await self._buffer.wait_for_room()
        self._began_at = self._began_at or (0 if self._place.newest else time.time())
        self._context.metrics.log_requests.inc()
        self._context.open_logs += 1
        try:
            async with aclosing(pod_log.read(follow=follow)) as blocks:
                async for block in blocks:
                    await self._buffer.add(block)
        finally:
            self._context.open_logs -= 1
