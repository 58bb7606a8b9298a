"""The `Executor` that grants attempts to workers, and gives a Job of its own to each that cannot have one."""

import heapq
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from datetime import timedelta
from functools import cache, cached_property
from typing import Literal, NamedTuple

from tidemill.api import names
from tidemill.api.limits import MAX_WORKERS
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus, WorkerStatus
from tidemill.api.times import format_time
from tidemill.engine.cluster.decision import MetricSample
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import Cause, carried, clip, set_reason, size_of, without
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.verdict import Verdict, in_phase, next_attempt
from tidemill.engine.jobs.worker_job import SharedPod, worker_name
from tidemill.engine.jobs.worker_pod import NeedsOwnPod
from tidemill.engine.task.executor import JobExecutor
from tidemill.engine.task.pod_times import add_pod_time
from tidemill.engine.task.table import TaskInstance, TaskRef
from tidemill.engine.task.template_context import task_budget
from tidemill.engine.task.workers import verdicts
from tidemill.engine.task.workers.placement import Limits, Placement, all_busy, idle_first
from tidemill.engine.task.workers.window import MAX_WINDOW_BYTES
from tidemill.engine.task.workers.worker import Worker
from tidemill.engine.template import TemplateError, render_text
from tidemill.engine.template.syntax import is_template
from tidemill.runner.worker_protocol import GrantId

ALL_PODS = "*"
_MOST_NOTES = 20
_TIMEOUT_MARGIN = timedelta(seconds=2)
_TAKEN_BACK = Cause(Reason.WORKERS_BUSY, "it was taken back from a worker before it began")
# Tasks that agree in these have the same pod, as a rule. That spares rendering the Job of each one that must wait.
_SHAPES_THE_POD = {
    *("image", "resources", "service_account_name", "secret_env", "env_from", "connections", "mounts", "pod_template"),
    *("pool", "pool_slots", "code", "environment", "files"),
}
_Step = TaskStatus | Verdict | None
"""None takes the attempt back, since it has not begun and never will."""


def pod_shape(task: Task) -> str:
    return f"{task.actions()} {task.model_dump_json(include=_SHAPES_THE_POD)}"


class _Placed(NamedTuple):
    ref: TaskRef
    worker: Worker
    pod: SharedPod


class WorkerExecutor:
    """In each pass: `follow` every attempt that is under way, then `place` and begin queued ones, then `finish`."""

    def __init__(self, this: Pass[RunStatus], jobs: JobExecutor) -> None:
        self._run, self._status, self._view, self._effects = this
        self._jobs, self._placement = jobs, Placement()
        self._workers = {each["number"]: self._worker(each.copy()) for each in self._status.get("workers", ())}
        self._window = 1 + max((each.status.get("window", 0) for each in self._workers.values()), default=0)
        """The number of the one window that each worker may get in this pass."""
        self._placed: _Placed | None = None
        self._likely_pods: dict[Hashable, str | None] = {}
        """None for a kind of task that needs a Job of its own."""
        self._busy: dict[Hashable, Cause] = {}
        self._shapes: dict[str, str] = {}
        self._taken_for = Counter[str]()

    # Beginning

    def most_at_once(self, task: Task) -> int:
        """How many of the task's instances this pass could add to windows."""
        rooms = (each.most_room for each in self._workers.values())
        return sum(heapq.nlargest(task.workers, rooms))

    def place(self, instance: TaskInstance, status: TaskStatus, limits: Limits, queued: int) -> Cause | None:
        """What keeps a queued instance from starting. With None, `begin_attempt` for it may follow."""
        task, self._placed = instance.task, None
        # An attempt that goes on after a pause is a check, and so is not begun here.
        is_eligible = (
            self._view.installation.has_workers
            and task.workers
            and task.has_pod
            and not task.wait
            and "resume" not in status
        )
        if not is_eligible or self._has_no_workers(ALL_PODS) or self._effects.must_pause():
            return self._placement.note(task, limits())
        shape = self._shape_of(instance, status)
        # Within a pass, workers only fill up.
        if not (cause := self._busy.get(line := (shape, task.workers, task.instance_limit and task.name))):
            cause = self._place(instance, status, shape, cache(limits), queued)
            if cause and cause.reason == Reason.WORKERS_BUSY:
                self._busy[line] = cause
        return cause

    def _place(
        self, instance: TaskInstance, status: TaskStatus, shape: Hashable, limits: Limits, queued: int
    ) -> Cause | None:
        task = instance.task
        if shape in self._likely_pods:
            likely = self._likely_pods[shape]
            choice = self._choose(task, likely, limits, queued) if likely else self._placement.note(task, limits())
            if isinstance(choice, Cause):
                return choice
        pod = self._pod_if_shared(instance, {**next_attempt(status, "Starting"), "window": self._window})
        self._likely_pods[shape] = pod.digest if pod else None
        if not pod:
            return self._placement.note(task, limits())
        choice = self._choose(task, pod.digest, limits, queued)
        if isinstance(choice, Cause):
            return choice
        if choice != "new" and len(choice.held) * size_of(pod.job) > MAX_WINDOW_BYTES:
            return all_busy(task)
        self._placed = _Placed(instance.ref, self._add_worker(pod, status) if choice == "new" else choice, pod)
        return None

    def begin_attempt(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        if not self._placed or self._placed.ref != instance.ref:
            return self._jobs.begin_attempt(instance, status)
        worker = self._placed.worker
        self._placement.chose(self._placed.pod.digest, worker)
        worker.status["window"] = self._window
        return {**next_attempt(status, "Starting"), "worker": worker.status["number"], "window": self._window}

    def begin_check(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        return self._jobs.begin_check(instance, status)

    def still_running(self, instance: TaskInstance, status: TaskStatus) -> Cause | None:
        """An attempt on a worker has no verdict until its processes or its worker have ended."""
        return self._jobs.still_running(instance, status)

    def _choose(self, task: Task, pod: str, limits: Limits, queued: int) -> Worker | Literal["new"] | Cause:
        may_add = len(self._settled_workers) < MAX_WORKERS
        return self._placement.choose(task, pod, self._usable(task, pod), limits, queued, may_add=may_add)

    @cached_property
    def _settled_workers(self) -> dict[int, Worker]:
        """Once every attempt has been followed, the workers that are left have none."""
        for worker in self._workers.values():
            worker.follow_unasked()
        return self._workers

    def _usable(self, task: Task, pod: str) -> list[Worker]:
        alive = (each for each in self._workers.values() if each.held or each.takes_tasks)
        return [each for each in alive if each.status["pod"] == pod][: task.workers]

    def _shape_of(self, instance: TaskInstance, status: TaskStatus) -> Hashable:
        task = instance.task
        if task.name not in self._shapes:
            self._shapes[task.name] = pod_shape(task)
        image = task.image or ""
        if is_template(image):
            with suppress(TemplateError), task_budget():
                image = render_text(image, self._jobs.context.names(instance, status.get("attempt", 0) + 1))
        return self._shapes[task.name], image, status.get("outOfMemory")

    def _pod_if_shared(self, instance: TaskInstance, status: TaskStatus) -> SharedPod | None:
        try:
            pod = self._render(instance, status)
        except NeedsOwnPod as cause:
            self._note_no_workers(names.digest(cause), f"{instance.task.name} gets a Job for each attempt, as {cause}")
            return None
        except TemplateError:
            # The attempt's own Job meets the same error, which is then its verdict.
            return None
        return None if self._has_no_workers(pod.digest) else pod

    def _render(self, instance: TaskInstance, status: TaskStatus) -> SharedPod:
        task, key = instance.task, JobKey(self._run, instance.task.name, status["attempt"], instance.map_index)
        # A worker's pod is never offered for eviction, since its next task may be one that is not repeated.
        unrepeated = instance._replace(task=task.model_copy(update={"retry_on_disruption": False}))
        job = self._jobs.context.manifest(unrepeated, key, status)
        return SharedPod.of(job, _id_of(instance, status), task.timeout.total_seconds() if task.timeout else 0)

    def _add_worker(self, pod: SharedPod, first: TaskStatus) -> Worker:
        number = self._status["workersStarted"] = self._status.get("workersStarted", 0) + 1
        # The losses of its first task tell when a pod that never starts is hopeless.
        state: TaskStatus = {
            "phase": "Starting",
            "startingSince": self._effects.timestamp,
            **carried(first, ["losses"]),
        }
        name = worker_name(self._run.name, self._run.uid, number)
        status = WorkerStatus(number=number, job=name, pod=pod.digest, state=state)
        self._workers[number] = self._worker(status, is_new=True)
        self._effects.samples.append(MetricSample("workers_started"))
        return self._workers[number]

    def _worker(self, status: WorkerStatus, *, is_new: bool = False) -> Worker:
        return Worker(status, self._run, self._view, self._effects, is_new)

    # Following

    def follow(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
        if "worker" not in status:
            return self._follow_job(instance, status)
        if (worker := self._workers.get(status["worker"])) is None:
            return Verdict("Disrupted", Reason.DISRUPTED, "the run's status no longer lists its worker")
        placed, self._placed = self._placed, None
        rendered = placed.pod if placed and placed.ref == instance.ref else None
        try:
            step = self._step(instance, status, worker, rendered)
        except NeedsOwnPod:
            # Since the grant, the operator was restarted with another pod template.
            step = status if worker.is_ready else None
            if step:
                worker.hold(_id_of(instance, status), "withdraw")
        return step or _taken_back(status)

    def _follow_job(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
        step, task = self._jobs.follow(instance, status), instance.task
        if isinstance(step, Verdict) and not (task.workers or "check" in status):
            name = JobKey(self._run, task.name, status["attempt"], instance.map_index).name
            add_pod_time(self._status, self._view.observed_attempt(self._run, name).job, step, self._effects.now)
        return step

    def _step(self, instance: TaskInstance, status: TaskStatus, worker: Worker, pod: SharedPod | None) -> _Step:
        number = worker.status["number"]
        if not worker.has_job:
            pod = pod or self._render(instance, status)
            # A restored run has a new UID, and so its Jobs have other names.
            is_renamed = worker.status["job"] != worker_name(self._run.name, self._run.uid, number)
            if "stopping" in status or pod.digest != worker.status["pod"] or is_renamed:
                worker.is_retired = True
                return None
        worker.follow(lambda: pod.worker_job(self._run, number) if pod else {}, instance.task.start_timeout)
        if not worker.is_ready:
            return self._before_ready(instance, status, worker)
        id = _id_of(instance, status)
        seen = worker.said.grants.get(id)
        if seen and seen.state == "withdrawn":
            return None
        if seen and seen.result and seen.result.stopped != "ending":
            worker.results.append(seen.result)
            return verdicts.of_result(seen.result, instance.task, status, worker.pod)
        if worker.said.complete and (not seen or seen.state == "sent") and "startedAt" not in status:
            return None
        if worker.end and worker.is_accounted_for():
            return verdicts.of_dead_worker(worker.end, seen, instance.task, status)
        if seen and seen.started_at and "startedAt" not in status:
            status = {**status, "phase": "Running", "startedAt": format_time(seen.started_at)}
        # The worker keeps the timeout, unless it is frozen or cannot kill the task.
        timeout, began = instance.task.timeout, seen and seen.started_at
        if timeout and began and worker.is_heard and self._effects.reached(began + timeout + _TIMEOUT_MARGIN):
            status = {"stopping": Reason.TIMEOUT, **status}
        is_unsent = not seen and worker.said.answered and "stopping" not in status and "startedAt" not in status
        if is_unsent and not worker.end and (pod or not self._effects.must_pause()):
            worker.unsent.append((pod or self._render(instance, status)).grant)
        return self._hold(instance, status, worker)

    def _before_ready(self, instance: TaskInstance, status: TaskStatus, worker: Worker) -> _Step:
        """The worker has been sent nothing, so the attempt can be taken back at once."""
        task, pod, obstacle = instance.task, worker.status["pod"], worker.obstacle
        if "stopping" in status:
            return None
        if worker.end:
            verdict = verdicts.of_unready_worker(worker.end, status)
            if isinstance(verdict, Verdict):
                return verdict
            self._note_no_workers(pod, f"{task.name} gets a Job for each attempt, as {verdict}")
            return None
        if self._gives_up_attaching(worker):
            return None
        if obstacle and obstacle.reason == Reason.FAILED_CREATE and "denied" in obstacle.message:
            # A policy may forbid only what a worker needs, such as stdin.
            worker.is_retired = True
            cause = f"the cluster refused its worker: {obstacle.message}"
            self._note_no_workers(pod, f"{task.name} gets a Job for each attempt, as {cause}")
            return None
        # A worker that waits for a node or for quota must not keep a task from one that is free.
        free = [each for each in idle_first(self._usable(task, pod)) if each.is_ready and "idleSince" in each.status]
        if status["window"] < self._window and self._taken_for[pod] < len(free):
            self._taken_for[pod] += 1
            return None
        return self._hold(instance, status, worker)

    def _hold(self, instance: TaskInstance, status: TaskStatus, worker: Worker) -> TaskStatus:
        worker.hold(_id_of(instance, status), "stop" if "stopping" in status else "run")
        cause = worker.obstacle
        if "stopping" in status and not cause:
            cause = Cause(Reason.STOPPING, f"waiting for worker {worker.status['job']} to stop it")
        if cause or "reason" in status:
            set_reason(status := status.copy(), cause)
        return status

    # Ending the pass

    def finish(self) -> None:
        crowded_out = {each.status["pod"] for each in self._settled_workers.values() if each.waits_for_room}
        for worker in self._workers.values():
            self._gives_up_attaching(worker)
            # An idle worker may hold the very quota or node that another pod's worker waits for.
            worker.is_retired |= not worker.held and bool(crowded_out - {worker.status["pod"]})
        self._status.pop("workers", None)
        if kept := [worker.status for worker in self._workers.values() if worker.finish()]:
            self._status["workers"] = kept

    def _gives_up_attaching(self, worker: Worker) -> bool:
        if worker.is_out_of_reach and (obstacle := worker.obstacle):
            self._note_no_workers(ALL_PODS, f"every task gets a Job for each attempt, as {obstacle.message}")
        return worker.is_out_of_reach

    def _has_no_workers(self, pod: str) -> bool:
        return pod in self._status.get("withoutWorkers", ())

    def _note_no_workers(self, key: str, message: str) -> None:
        notes = self._status.get("withoutWorkers", {})
        if key in notes or ALL_PODS in notes:
            return
        key = key if len(notes) < _MOST_NOTES else ALL_PODS
        self._status["withoutWorkers"] = notes | {key: clip(message, 500)}
        self._effects.warn("WorkersUnavailable", message)
        self._effects.samples.append(MetricSample("worker_fallbacks"))


def _id_of(instance: TaskInstance, status: TaskStatus) -> GrantId:
    return GrantId(instance.task.name, instance.map_index, status["attempt"], status["window"])


def _taken_back(status: TaskStatus) -> TaskStatus:
    """An attempt that never began is not counted."""
    queued = in_phase(status, "Queued", _TAKEN_BACK)
    return {**queued, "attempt": status["attempt"] - 1} if status["attempt"] > 1 else without(queued, ("attempt",))
