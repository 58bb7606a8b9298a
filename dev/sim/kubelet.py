"""A kubelet that runs no process, but reports a pod's main container with a real one's order and delays."""

from collections.abc import Callable
from datetime import datetime

from dev.sim.attach import Stdio
from dev.sim.checker import Reply, SharedCheck, SimulatedChecker
from dev.sim.container import Behaviour, Cause, Container, Disruption, TaskJob
from dev.sim.loop import VirtualLoop
from dev.sim.worker import SimulatedWorker
from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.engine.cluster.observed import controller_uid
from tidemill.local.store import Store, uid_of
from tidemill.protocol import is_supervised

_REPORT_DELAY, _TEARDOWN, _NOTICE_DELAY = 0.44, 1.16, 0.2
_REBOOT = 30
_MESSAGE_BYTES, _LOG_TAIL_BYTES = 4096, 2048
_PRESSURE = "The node was low on resource: ephemeral-storage."


class Kubelet:
    def __init__(self, loop: VirtualLoop, store: Store, behave: Callable[[TaskJob], Behaviour]) -> None:
        self.loop, self.store, self.behave = loop, store, behave
        self.containers: list[Container] = []
        """Every container that has ever started, in that order. In a worker's place stand the tasks that it ran."""
        self.worker_containers: list[Container] = []
        self.reply: Callable[[SharedCheck], Reply] = lambda check: Reply()
        """What the conditions that checkers check say."""
        self.shared_checks: list[SharedCheck] = []
        self.stdio: dict[str, Stdio] = {}
        self.container_of: dict[str, Container] = {}
        """The same, by the pod's UID."""
        self._workers: dict[str, _PodWorker] = {}
        store.subscribe(kinds.POD, self._pod_changed)

    def log_of(self, pod_uid: str) -> bytes:
        worker = self._workers.get(pod_uid)
        if worker and worker.program:
            return bytes(worker.program.log)
        return worker.behaviour.log.encode() if worker and worker.container else b""

    def disrupt(self, pod: Json, how: Disruption) -> None:
        self._workers[uid_of(pod)].disrupt(how)

    def disrupt_if_there(self, pod_uid: str, how: Disruption) -> None:
        if worker := self._workers.get(pod_uid):
            worker.disrupt(how)

    def _pod_changed(self, old: Json | None, pod: Json, deleted: bool) -> None:
        uid = uid_of(pod)
        if deleted:
            if worker := self._workers.pop(uid, None):
                worker.kill("delete")
                if worker.program:
                    worker.program.lose_log()
        elif uid in self._workers:
            if old and (old["spec"] is not pod["spec"] or "deletionTimestamp" in pod["metadata"]):
                self._workers[uid].notice(pod)
        elif "nodeName" in pod["spec"] and (job := self.store.history[kinds.JOB].get(controller_uid(pod["metadata"]))):
            self._workers[uid] = _PodWorker(self, pod, TaskJob.of(job))


class _PodWorker:
    def __init__(self, kubelet: Kubelet, pod: Json, job: TaskJob) -> None:
        self._kubelet, self._loop, self._store = kubelet, kubelet.loop, kubelet.store
        self._uid, self._job, self.behaviour = uid_of(pod), job, kubelet.behave(job)
        self._grace = pod["spec"].get("terminationGracePeriodSeconds", 30)
        self._bound, self._bound_at = self._loop.time(), self._loop.timestamp()
        self._state: Json = {"waiting": {"reason": self.behaviour.waiting}}
        self._conditions: list[Json] = []
        self._cause: Cause | None = None
        self._ended = False
        self._stop_asked: datetime | None = None
        self.container: Container | None = None
        self.program: SimulatedWorker | SimulatedChecker | None = None
        self._next = self._loop.call_later(self.behaviour.start_delay, self._start)
        self._loop.call_soon(self._report)
        self.notice(pod)
        if self.behaviour.disruption:
            self._loop.call_later(self.behaviour.disrupted_after, self.disrupt, self.behaviour.disruption)

    def notice(self, pod: Json) -> None:
        if "deletionTimestamp" in pod["metadata"] or "activeDeadlineSeconds" in pod["spec"]:
            self._stop_asked = self._stop_asked or self._loop.now()
            if self.container:
                self.container.stop_asked = self._stop_asked
        if "deletionTimestamp" in pod["metadata"]:
            self._loop.call_later(_NOTICE_DELAY, self.kill, "drain" if self._conditions else "delete")
        elif deadline := pod["spec"].get("activeDeadlineSeconds"):
            self._loop.call_at(max(self._bound + deadline, self._loop.time() + _NOTICE_DELAY), self.kill, "deadline")

    def disrupt(self, how: Disruption) -> None:
        pod = self._store.find(self._uid)
        if not pod or self._ended or self._cause:
            return
        if how == "reboot":
            self._reboot()
        elif how in ("drain", "delete"):
            if how == "drain":
                self._conditions = [self._disruption_target("EvictionByEvictionAPI", "Eviction API: evicting")]
                status = pod.get("status", {})
                conditions = [*status.get("conditions", ()), *self._conditions]
                pod = self._store.set_status(kinds.POD, pod, status | {"conditions": conditions})
            self._store.delete(kinds.POD, pod)
        elif "terminated" not in self._state:
            self._post_event("Warning", "Evicted", _PRESSURE)
            self.kill(how if self.container else "pressure")

    def kill(self, cause: Cause) -> None:
        if self._ended or self._cause:
            return
        self._cause = cause
        if not self.container:
            self._next.cancel()
            self._state = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
            self._loop.call_later(_REPORT_DELAY, self._end)
        elif not self.container.ended:
            self._next.cancel()
            self.container.killed = cause
            self._post_event(
                "Normal", "Killing", "Stopping container main", f"spec.containers{{{names.MAIN_CONTAINER}}}"
            )
            if self.program:
                self.program.terminate(cause)
                return
            delay, code = self.behaviour.stop_delay, self.behaviour.stop_code
            if is_supervised(self._job.body["spec"]["template"]["spec"]["containers"][0].get("command", [])):
                code = self.behaviour.exit_code if self.behaviour.past_stopping else 143
            self._loop.call_later(min(delay, self._grace), self._exit, code if delay <= self._grace else 137)

    def _reboot(self) -> None:
        if self.container and not self.container.ended:
            self._next.cancel()
            self._cause = self.container.killed = "reboot"
            if self.program:
                self.program.vanish("reboot", 255)
            self.container.ended, self.container.exit_code = self._loop.now(), 255
            exit = {"exitCode": 255, "reason": "Unknown", "finishedAt": self._loop.timestamp()}
            self._state = {"terminated": self._state["running"] | exit}
            self._loop.call_later(_REBOOT, self._end)

    def _fail_to_start(self) -> None:
        times = {"startedAt": "1970-01-01T00:00:00Z", "finishedAt": self._loop.timestamp()}
        self._state = {
            "terminated": {"exitCode": 128, "reason": "StartError", "message": self.behaviour.start_error} | times
        }
        self._write({"phase": "Pending"}, sandbox=True)
        self._next = self._loop.call_later(_TEARDOWN, self._end)

    def _start(self) -> None:
        if self.behaviour.start_error:
            self._fail_to_start()
            return
        self.container = Container(self._job, self._loop.now(), stop_asked=self._stop_asked)
        self._kubelet.container_of[self._uid] = self.container
        self._state = {"running": {"startedAt": self._loop.timestamp()}}
        if names.WORKER_LABEL in self._job.body["metadata"].get("labels", ()):
            self._start_worker(self.container)
            return
        if names.CHECKER_LABEL in self._job.body["metadata"].get("labels", ()):
            self._start_program(SimulatedChecker(self._kubelet, self._job, self._worker_exited))
            return
        self._kubelet.containers.append(self.container)
        code = 137 if self.behaviour.out_of_memory else self.behaviour.exit_code
        self._next = self._loop.call_later(self.behaviour.duration, self._exit, code)
        if self.behaviour.duration > _REPORT_DELAY:
            self._loop.call_later(_REPORT_DELAY, self._report)

    def _start_worker(self, container: Container) -> None:
        """Of the pod's behaviour, only its start and its disruption apply."""
        self._kubelet.worker_containers.append(container)
        self._start_program(SimulatedWorker(self._kubelet, self._uid, self._job, self._grace, self._worker_exited))

    def _start_program(self, program: SimulatedWorker | SimulatedChecker) -> None:
        self.program, self._kubelet.stdio[self._uid] = program, program.stdio
        self._loop.call_later(_REPORT_DELAY, self._report)

    def _worker_exited(self, code: int, *, out_of_memory: bool = False) -> None:
        self.behaviour = Behaviour(out_of_memory=out_of_memory)
        self._exit(code)

    def _exit(self, code: int) -> None:
        container, behaviour = self.container, self.behaviour
        assert container
        container.ended, container.exit_code = self._loop.now(), code
        message = behaviour.log.encode()[-_LOG_TAIL_BYTES:] if code else behaviour.output.encode()[:_MESSAGE_BYTES]
        exit = {
            "exitCode": code,
            "reason": "OOMKilled" if behaviour.out_of_memory else "Error" if code else "Completed",
            "message": message.decode(errors="replace"),
            "finishedAt": self._loop.timestamp(),
        }
        self._state = {"terminated": self._state["running"] | exit}
        self._loop.call_later(_REPORT_DELAY, self._report)
        self._loop.call_later(_REPORT_DELAY + (0 if container.killed else _TEARDOWN), self._end)

    def _report(self) -> None:
        # While it kills a pod, the kubelet says nothing until the sandbox is down.
        if not self._ended and not (self._cause and (not self.container or self.container.killed)):
            self._write({"phase": "Running" if self.container else "Pending"}, sandbox=bool(self.container))

    def _end(self) -> None:
        self._ended = True
        status = {"phase": "Failed" if self._state["terminated"]["exitCode"] else "Succeeded"}
        if self._cause == "deadline":
            message = "Pod was active on the node longer than the specified deadline"
            status = {"phase": "Failed", "reason": "DeadlineExceeded", "message": message}
        elif self._cause == "pressure":
            status = {"phase": "Failed", "reason": "Evicted", "message": _PRESSURE}
            self._conditions = [self._disruption_target("TerminationByKubelet", _PRESSURE)]
        pod = self._write(status, sandbox=False)
        if pod and "deletionTimestamp" in pod["metadata"]:
            self._loop.call_later(_TEARDOWN, self._store.remove, self._uid)

    def _write(self, status: Json, *, sandbox: bool) -> Json | None:
        if not (pod := self._store.find(self._uid)):
            return None
        conditions = [
            {"type": "PodReadyToStartContainers", "status": str(sandbox)},
            {"type": "PodScheduled", "status": "True"},
            *self._conditions,
        ]
        containers = [{"name": names.MAIN_CONTAINER, "state": self._state}]
        details = {"startTime": self._bound_at, "conditions": conditions, "containerStatuses": containers}
        return self._store.set_status(kinds.POD, pod, status | details)

    def _disruption_target(self, reason: str, message: str) -> Json:
        detail = {"reason": reason, "message": message, "lastTransitionTime": self._loop.timestamp()}
        return {"type": "DisruptionTarget", "status": "True", **detail}

    def _post_event(self, level: str, reason: str, message: str, field_path: str = "") -> None:
        metadata = self._store.history[kinds.POD][self._uid]["metadata"]
        subject = {"kind": "Pod", "fieldPath": field_path} | {
            key: metadata[key] for key in ("namespace", "name", "uid")
        }
        event = {"involvedObject": subject, "type": level, "reason": reason, "message": message}
        self._store.create(kinds.EVENT, metadata["namespace"], {"metadata": {"generateName": "pod-"}, **event})
