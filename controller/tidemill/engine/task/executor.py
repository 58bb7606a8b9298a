"""How an attempt is executed. The handlers know only `Executor`, and not that each attempt gets a Job."""

from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.deletion import delete_job
from tidemill.engine.cluster.observed import ObservedAttempt
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import Cause
from tidemill.engine.jobs.attempt import Attempt
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.verdict import Verdict, next_attempt
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import RunContext


class Executor(Protocol):
    def begin_attempt(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        """The status with which the instance's next attempt begins."""

    def begin_check(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        """The status with which a sensor's next check, or an `airflow` task's next pod, begins within its attempt."""

    def follow(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
        """Start, watch or stop what the status says has begun. Raises `TemplateError`."""

    def still_running(self, instance: TaskInstance, status: TaskStatus) -> Cause | None:
        """What is left of the attempt that has ended. Two attempts of a task never overlap."""


@dataclass
class JobExecutor:
    """A Job for each attempt and for each check."""

    run: StoredRun
    context: RunContext
    outputs_read: frozenset[str]
    view: ClusterView
    effects: Effects
    _begun: set[str] = field(default_factory=set)
    """The Jobs that this pass decided on, so that no earlier pass can have created them."""

    def begin_attempt(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        status = next_attempt(status, "Starting")
        # A Job from before a rerun that forgot its attempts must not be taken for this one.
        while self._observed(self._key(instance, status)).job:
            status["attempt"] += 1
        return self._begin(instance, status)

    def begin_check(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        return self._begin(instance, {**status, "check": status.get("check", 0) + 1})

    def follow(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
        key, task = self._key(instance, status), instance.task
        if key.check:
            self._delete_earlier_check(key, is_check=task.wait is not None)
        seen = self.view.observed_attempt(self.run, key.name, status.get("jobUID"))
        uncreated = "jobUID" not in status and "stopping" not in status and not seen.job and not seen.pods
        if uncreated and self.effects.must_pause():
            self.effects.followed.add(key.name)
            return status
        manifest = partial(self.context.manifest, instance, key, status)
        # A check answers through its output.
        is_new, output_needed = key.name in self._begun, task.name in self.outputs_read or bool(key.check)
        return Attempt(status, key.name, seen, task, manifest, self.effects, is_new, output_needed).follow()

    def still_running(self, instance: TaskInstance, status: TaskStatus) -> Cause | None:
        pods = self._observed(self._key(instance, status)).pods if "attempt" in status else ()
        live = next((pod for pod in pods if pod.live), None)
        return Cause(Reason.PREVIOUS_ATTEMPT, f"waiting for pod {live.name} to end") if live else None

    def _delete_earlier_check(self, key: JobKey, *, is_check: bool) -> None:
        """A sensor keeps only its last check's Job. An `airflow` attempt keeps its first and its last two."""
        check = key.check - (1 if is_check else 2)
        if check > 0 and (job := self._observed(key._replace(check=check)).job):
            delete_job(job, self.effects, is_check=is_check)

    def _begin(self, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
        self._begun.add(self._key(instance, status).name)
        return {**status, "startingSince": self.effects.timestamp}

    def _key(self, instance: TaskInstance, status: TaskStatus) -> JobKey:
        return JobKey(self.run, instance.task.name, status["attempt"], instance.map_index, status.get("check", 0))

    def _observed(self, key: JobKey) -> ObservedAttempt:
        return self.view.observed_attempt(self.run, key.name)
