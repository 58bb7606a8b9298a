"""One worker during one pass: its Job, its connection, and the attempts that it holds."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Literal

from tidemill.api.base import Json
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.task import Settings
from tidemill.api.task_status import WorkerStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.decision import Effects, StopPod
from tidemill.engine.cluster.observed import ObservedAttempt, Pod, current_pod
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.cluster.workers import AttachWorker, DirectWorker, ObservedWorker, ReadWorkerLog
from tidemill.engine.common.status import Cause, time_in
from tidemill.engine.jobs.attempt import Attempt
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.jobs.worker_job import worker_secret
from tidemill.engine.task.workers import window
from tidemill.runner.worker_protocol import Grant, GrantId, Result

Wish = Literal["run", "withdraw", "stop"]
IDLE_LIMIT = timedelta(seconds=10)
ATTACH_PATIENCE = timedelta(seconds=60)
# Beyond the pod's grace period, for a worker to say that it has stopped a task.
_STOP_MARGIN = timedelta(seconds=30)
_DEFAULT_START_TIMEOUT = Settings().start_timeout


@lru_cache(maxsize=64)
def _settings(start_timeout: timedelta) -> Settings:
    """A worker's Job is followed like that of an attempt which has no timeout and is never repeated."""
    return Settings().model_copy(update={"start_timeout": start_timeout})


@dataclass(eq=False)
class Worker:
    status: WorkerStatus
    """A copy, which the pass changes."""
    run: StoredRun
    view: ClusterView
    effects: Effects
    is_new: bool = False
    held: dict[GrantId, Wish] = field(default_factory=dict)
    """The grants that the new status has, as far as the pass has come."""
    tasks: set[str] = field(default_factory=set)
    """The names in those grants."""
    unsent: list[Grant] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """Those that this pass stores."""
    end: Verdict | None = None
    is_retired: bool = False
    """It leaves the status, whatever its Job does."""
    _is_followed: bool = False
    _is_log_asked: bool = False

    @cached_property
    def _seen(self) -> ObservedAttempt:
        seen = self.view.observed_attempt(self.run, self.status["job"], self.status["state"].get("jobUID"))
        # Another pod of its Job would not know what the first has run.
        uid = self.status.get("podUID")
        return seen._replace(pods=[pod for pod in seen.pods if pod.uid == uid]) if uid else seen

    @cached_property
    def pod(self) -> Pod | None:
        return current_pod(self._seen.pods) if self._seen.pods else None

    @cached_property
    def _observed(self) -> ObservedWorker | None:
        return self.view.observed_worker(self.run, self.status["job"])

    @cached_property
    def said(self) -> ObservedWorker:
        return self._observed or ObservedWorker()

    @property
    def has_job(self) -> bool:
        return "jobUID" in self.status["state"] or self._seen.job is not None

    @property
    def is_ready(self) -> bool:
        """Whether it may have been sent a grant."""
        return "podUID" in self.status

    @cached_property
    def _is_ending(self) -> bool:
        pod = self.pod
        is_taken_down = bool(pod and (pod.exit or pod.ended or pod.stopping or pod.disruption))
        return is_taken_down or self.said.complete or "stopping" in self.status["state"] or (self.is_ready and not pod)

    @property
    def takes_tasks(self) -> bool:
        return not (self.end or self.is_retired or self._is_ending or "unreachableSince" in self.status)

    @property
    def is_heard(self) -> bool:
        """Whether it is up and attached, so that a task of which it has reported no end still runs."""
        return self.said.answered and not (self.said.refusal or self.end or self._is_ending)

    @property
    def waits_for_room(self) -> bool:
        """Whether it has a task, and its pod waits for quota or for a node."""
        return bool(self.held) and self.status["state"].get("reason") in (Reason.FAILED_CREATE, "Unschedulable")

    @property
    def room(self) -> int:
        """How many attempts may join its window."""
        is_open = self.is_ready and self.takes_tasks and not self._has_long_task
        return self.size - len(self.held) if is_open else 0

    @cached_property
    def most_room(self) -> int:
        """What `room` can be at most, before any attempt has been followed."""
        states = Counter(each.state for each in self.said.grants.values())
        size = window.largest_next_size(self.status.get("windowSize", 1), states["ended"])
        return max(size - states["sent"] - states["running"], 0)

    @cached_property
    def size(self) -> int:
        """Read only once every attempt has been followed."""
        return 1 if self._has_long_task else window.next_size(self.status.get("windowSize", 1), self.results)

    @cached_property
    def _long_at(self) -> datetime | None:
        running = (each.started_at for each in self.said.grants.values() if each.state == "running")
        return next((moment + window.LONG_TASK for moment in running if moment), None)

    @property
    def _has_long_task(self) -> bool:
        return self._long_at is not None and self._long_at <= self.effects.now

    @property
    def obstacle(self) -> Cause | None:
        """What its attempts wait for, while that is not their own doing."""
        state, refusal = self.status["state"], self.said.refusal
        if "reason" in state:
            return Cause(CopiedReason(state["reason"]), state.get("message", ""), state.get("waitingFor"))
        if refusal and self.pod and not self._is_ending:
            return Cause(
                Reason.WORKER_UNREACHABLE, f"the operator cannot attach to pod {self.pod.name}: {refusal.message}"
            )
        return None

    @property
    def is_out_of_reach(self) -> bool:
        """Whether the cluster forbids attaching, or attaching has failed for too long."""
        since, refusal = time_in(self.status, "unreachableSince"), self.said.refusal
        if not since or not refusal:
            return False
        # One that has answered before shows that the cluster allows it, and that only its node may be down.
        return refusal.code == 403 or (not self.is_ready and self.effects.reached(since + ATTACH_PATIENCE))

    def hold(self, id: GrantId, wish: Wish) -> None:
        self.held[id] = wish
        self.tasks.add(id.task)

    def follow(self, manifest: Callable[[], Json], start_timeout: timedelta = _DEFAULT_START_TIMEOUT) -> None:
        """Create or watch its Job, and attach to its pod. Only the first call of a pass does anything."""
        if self._is_followed:
            return
        name, settings = self.status["job"], _settings(start_timeout)
        step = Attempt(self.status["state"], name, self._seen, settings, manifest, self.effects, self.is_new).follow()
        self._is_followed = True
        if isinstance(step, Verdict):
            self.end = step
            return
        self.status["state"] = step
        if not self.pod or not self.pod.started_at or self.pod.exit or self.pod.ended:
            return
        if self._observed is None:
            self.effects.actions.append(AttachWorker(name, self.pod, self._secret))
        elif self.said.answered and not self.said.refusal:
            self.status.pop("unreachableSince", None)
            if not self._is_ending:
                self.status.setdefault("podUID", self.pod.uid)
        elif self.said.refusal:
            self.status.setdefault("unreachableSince", self.effects.timestamp)

    def follow_unasked(self) -> None:
        """For a worker that no attempt has followed. One that has no Job yet needs none."""
        if self.has_job:
            self.follow(dict)
        elif not self._is_followed:
            self.is_retired = True

    def is_accounted_for(self) -> bool:
        """For a worker that has ended: whether all that can be learnt of its attempts is known. If not, it asks."""
        if self.said.complete or self.said.log_read or not self.pod:
            return True
        if not self._is_log_asked:
            self._is_log_asked = True
            self.effects.actions.append(ReadWorkerLog(self.status["job"], self.pod, self._secret))
        return False

    def finish(self) -> bool:
        """Tell the worker what the pass has decided. Returns whether it stays in the status."""
        name = self.status["job"]
        if self.held:
            self.status.pop("idleSince", None)
        elif not self.takes_tasks or self.effects.reached(
            parse_time(self.status.setdefault("idleSince", self.effects.timestamp)) + IDLE_LIMIT
        ):
            self.effects.followed.discard(name)
            return False
        self.effects.followed.add(name)
        if self.is_ready and self.pod and not self.end:
            self.status["windowSize"] = self.size
            self._direct(self.pod)
        return True

    def _direct(self, pod: Pod) -> None:
        self._enforce_stop(pod, is_stopping="stop" in self.held.values())
        if self._observed is None:
            return
        grants, wishes, forget = self.said.grants, self.held.copy(), list[GrantId]()
        behind = [id for id, each in grants.items() if each.state == "sent" and wishes.get(id) == "run"]
        if behind and self._long_at and self.effects.reached(self._long_at):
            wishes |= dict.fromkeys(behind, "withdraw")
        for id, each in grants.items():
            if id not in wishes and each.state in ("ended", "withdrawn"):
                forget.append(id)
            elif each.asked in (wishes.setdefault(id, "stop"), "stop"):
                del wishes[id]
        withdraw, stop = ([id for id, wish in wishes.items() if wish == wanted] for wanted in ("withdraw", "stop"))
        if self.unsent or withdraw or stop or forget:
            self.effects.actions.append(DirectWorker(self.status["job"], pod, self.unsent, withdraw, stop, forget))

    def _enforce_stop(self, pod: Pod, *, is_stopping: bool) -> None:
        """A worker that does not stop a task, or cannot be told to, is stopped with its pod."""
        if not is_stopping:
            self.status.pop("stoppingSince", None)
            return
        since = parse_time(self.status.setdefault("stoppingSince", self.effects.timestamp))
        if "stopping" not in self.status["state"] and self.effects.reached(since + pod.grace + _STOP_MARGIN):
            self.status["state"] = {**self.status["state"], "stopping": Reason.STOPPING}
            self.effects.actions.append(StopPod(pod))

    @property
    def _secret(self) -> str:
        return worker_secret(self.run, self.status["number"])
