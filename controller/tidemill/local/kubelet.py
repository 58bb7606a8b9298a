"""A kubelet for this machine: it runs each pod's main container as a process, and reports on it."""

import asyncio
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.limits import MAX_TERMINATION_MESSAGE_BYTES
from tidemill.engine.cluster.observed import STOP_DEADLINE, controller_uid
from tidemill.kube.errors import ApiError
from tidemill.local.loop import SkippingLoop
from tidemill.local.machine import HELPER_IMAGE, Machine, expand, main_container
from tidemill.local.process import Process
from tidemill.local.sources import CannotRun
from tidemill.local.store import Store, uid_of
from tidemill.protocol import AIRFLOW_VARIABLE, CLOCK_LEAD_VARIABLE, NOTIFICATION_VARIABLE, OUTPUT_LINE

MOST_PROCESSES = 32
_LOG_TAIL_BYTES = 2048
_LAST_GRACE = 2
# A task that ends sooner spares the controller a pass.
_REPORT_DELAY = 0.05


class Audience(Protocol):
    def log(self, labels: Json, lines: bytes) -> None:
        """Whole lines from the pod with these labels, less the last newline."""

    def notification(self, content: Json) -> None: ...


class Kubelet:
    def __init__(
        self, loop: SkippingLoop, store: Store, machine: Machine, audience: Audience, spawn: Callable[..., object]
    ) -> None:
        self._loop, self._store, self._machine, self._audience, self._spawn = loop, store, machine, audience, spawn
        self._room = asyncio.Semaphore(MOST_PROCESSES)
        self._processes: dict[str, Process] = {}
        self._logs: dict[str, bytes] = {}
        self._closing = False
        self.pods: set[str] = set()
        """The UIDs of those that have yet to end."""
        store.subscribe(kinds.POD, self._pod_changed)

    def log_of(self, pod_uid: str) -> bytes:
        return self._logs.get(pod_uid, b"")

    async def close(self) -> None:
        """Stop every process, and start no more."""
        self._closing = True
        with self._loop.real_time():
            for process in self._processes.values():
                process.stop(_LAST_GRACE)
            while self.pods:
                await asyncio.sleep(0.01)
        self._machine.close()

    def _pod_changed(self, old: Json | None, pod: Json, deleted: bool) -> None:
        uid = uid_of(pod)
        if old and "nodeName" in pod["spec"] and "nodeName" not in old["spec"]:
            self.pods.add(uid)
            self._spawn(self._look_after(pod))
        elif old and uid in self._processes and _is_stopping(pod) and not _is_stopping(old):
            self._processes[uid].stop(pod["spec"].get("terminationGracePeriodSeconds", 30))

    async def _look_after(self, pod: Json) -> None:
        uid = uid_of(pod)
        try:
            if self._room.locked():
                message = f"this machine runs {MOST_PROCESSES} tasks at once"
                full = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
                self._write(uid, {"phase": "Pending", "conditions": [full]})
            async with self._room:
                if not self._must_stop(uid):
                    with self._loop.real_time():
                        self._report(uid, await self._run(pod))
            if (current := self._store.find(uid)) and "deletionTimestamp" in current["metadata"]:
                self._store.remove(uid)
        finally:
            self.pods.remove(uid)

    async def _run(self, pod: Json) -> Json:
        """The container's last state."""
        uid, container, started = uid_of(pod), main_container(pod), self._loop.timestamp()

        def ended(code: int, reason: str, message: bytes) -> Json:
            times = {"startedAt": started, "finishedAt": self._loop.timestamp()}
            return {
                "terminated": {"exitCode": code, "reason": reason, "message": message.decode(errors="replace")} | times
            }

        if container["image"] == HELPER_IMAGE and container["command"][-1] == "notify":
            text = next(each["value"] for each in container["env"] if each["name"] == NOTIFICATION_VARIABLE)
            self._audience.notification(json.loads(expand(text, {})))
            return ended(0, "Completed", b"")
        process, home = Process(partial(self._audience.log, pod["metadata"]["labels"])), self._machine.scratch / uid
        try:
            program = self._machine.program(pod, home, self._run_of(pod), self._read)
            if container["image"] == HELPER_IMAGE or AIRFLOW_VARIABLE in program.env:
                program.env[CLOCK_LEAD_VARIABLE] = str(self._loop.skipped)
            await process.start(program)
        except (CannotRun, OSError, ValueError) as error:
            cause = str(error) if isinstance(error, CannotRun) else f"cannot start on this machine: {error}"
            self._audience.log(pod["metadata"]["labels"], cause.encode())
            return ended(128, "StartError", cause.encode())
        self._processes[uid] = process
        if self._must_stop(uid):
            process.stop(_LAST_GRACE)
        report = self._loop.call_later(_REPORT_DELAY, self._report, uid, {"running": {"startedAt": started}})
        code = await process.wait()
        report.cancel()
        del self._processes[uid]
        message = b""
        if program.message_file.is_file():
            with program.message_file.open("rb") as file:
                message = file.read(MAX_TERMINATION_MESSAGE_BYTES)
        if message.startswith(OUTPUT_LINE.encode()):
            self._logs[uid] = bytes(process.log)
        tail, process.log = bytes(process.log[-_LOG_TAIL_BYTES:]), bytearray()
        tail = tail if container.get("terminationMessagePolicy") == "FallbackToLogsOnError" else b""
        shutil.rmtree(home, ignore_errors=True)
        return ended(code, "Error", message or tail) if code else ended(0, "Completed", message)

    def _run_of(self, pod: Json) -> Json | None:
        job = self._store.find(controller_uid(pod["metadata"]))
        return job and self._store.find(controller_uid(job["metadata"]))

    def _read(self, kind: kinds.Kind, namespace: str, name: str) -> Json | None:
        with suppress(ApiError):
            return self._store.get(kind, namespace, name)
        return None

    def _must_stop(self, uid: str) -> bool:
        pod = self._store.find(uid)
        return self._closing or not pod or _is_stopping(pod)

    def _report(self, uid: str, state: Json) -> None:
        status: Json = {"phase": "Running"}
        if "terminated" in state and self._must_stop(uid):
            status = {"phase": "Failed", "reason": "DeadlineExceeded"}
        elif "terminated" in state:
            status = {"phase": "Failed" if state["terminated"]["exitCode"] else "Succeeded"}
        conditions = [{"type": "PodReadyToStartContainers", "status": "True"}]
        containers = [{"name": names.MAIN_CONTAINER, "state": state}]
        self._write(uid, status | {"conditions": conditions, "containerStatuses": containers})

    def _write(self, uid: str, status: Json) -> None:
        if (pod := self._store.find(uid)) and not self._closing:
            self._store.set_status(kinds.POD, pod, status)


def _is_stopping(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"] or pod["spec"].get("activeDeadlineSeconds") == STOP_DEADLINE
