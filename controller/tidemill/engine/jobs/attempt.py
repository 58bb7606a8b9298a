"""One attempt, from the intent to start its Job until its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from tidemill.api.base import Json
from tidemill.api.limits import MAX_DISRUPTIONS
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.task import Settings, Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.engine.cluster.decision import (
    REQUEST_TIMEOUT,
    CheckEviction,
    CreateJob,
    Effects,
    ReadLog,
    StopPod,
    TellExit,
    Verify,
)
from tidemill.engine.cluster.deletion import delete_job
from tidemill.engine.cluster.observed import (
    Exit,
    Job,
    ObservedAttempt,
    Pod,
    Refusal,
    current_pod,
    is_quota,
    refusing_quota,
    transfer_failure,
)
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import Cause, set_reason, time_in
from tidemill.engine.jobs.output import log_lines_needed, read_output
from tidemill.engine.jobs.retries import repeats_disrupted
from tidemill.engine.jobs.verdict import Outcome, Verdict

ACTIVE = ("Starting", "Running")
_LOG_LINES = 20
_BROKEN_PIPE = (
    ": a broken pipe. Under pipefail, a pipeline fails if a command such as head stops reading early."
    " Use one that reads to the end, such as sed -n 1p, or write set +o pipefail before it"
)


@dataclass(slots=True)
class Attempt:
    status: TaskStatus
    job_name: str
    seen: ObservedAttempt
    settings: Settings
    manifest: Callable[[], Json]
    effects: Effects
    is_new: bool
    """This pass decided on the attempt, so no earlier pass can have asked for its Job."""
    output_needed: bool = False

    def follow(self) -> TaskStatus | Verdict:
        """The attempt's new status, or its verdict if it has ended. Raises `TemplateError`."""
        step = self._step()
        if not isinstance(step, Verdict):
            self.effects.followed.add(self.job_name)
        return step

    def _step(self) -> TaskStatus | Verdict:
        self.status = self.status.copy()
        if self.seen.job:
            self.status["jobUID"] = self.seen.job.uid
        pods = [pod for pod in self.seen.pods if not self._is_withdrawn(pod)]
        suspended = self.seen.job and self.seen.job.suspended and repeats_disrupted(self.settings)
        if (suspended or len(pods) < len(self.seen.pods)) and not any(pod.started_at for pod in pods):
            self.status["phase"] = "Starting"
            self.status.pop("startedAt", None)
        if not pods:
            return self._without_pod()
        pod, *surplus = pods
        for second in surplus:
            stop_pod(second, self.seen, self.effects)
        if pod.started_at:
            self.status.setdefault("startedAt", format_time(pod.started_at))
        step = self._with_pod(pod)
        if isinstance(step, Verdict):
            return replace(step, started_at=pod.started_at, exited_at=pod.exit.at if pod.exit else None)
        return step

    def _is_withdrawn(self, pod: Pod) -> bool:
        """Suspending a Job deletes its pod, and resuming it makes another. Any other deletion fails the Job."""
        if not pod.deleted:
            return False
        job, harmless = self.seen.job, repeats_disrupted(self.settings) or not (pod.started_at or pod.vanished)
        if pod is not self.seen.pods[-1]:
            return harmless
        goes_on = job and not job.gone and not job.result and (job.suspended or not (pod.live or pod.end_missed))
        return bool(harmless and goes_on) and "stopping" not in self.status

    def _with_pod(self, pod: Pod) -> TaskStatus | Verdict:
        is_untold = pod.untold_exit_code is not None and not pod.stopping
        if is_untold and (not pod.tell_again_at or self.effects.reached(pod.tell_again_at)):
            self.effects.actions.append(TellExit(pod))
        if pod.exit and (pod.exited_unprompted or self._was_past_stopping(pod, pod.exit)):
            if pod.live and not self.effects.reached(pod.exit.at + pod.grace):
                return self._running(Reason.FLUSHING, "the task has exited; its sidecars have a grace period to finish")
            return self._exited(pod, pod.exit)
        if pod.ended:
            return self._ended(pod)
        if pod.started_at and not pod.exit and self.settings.timeout:
            # The kubelet reports whole seconds, so the start may have been up to a second later.
            if self.effects.reached(pod.started_at + self.settings.timeout + timedelta(seconds=1)):
                self.status.setdefault("stopping", Reason.TIMEOUT)
        elif not pod.started_at:
            self._starting(pod.start_obstacle or self.seen.warning)
        if "stopping" in self.status:
            stop_pod(pod, self.seen, self.effects)
        if not pod.started_at:
            return self.status
        if "stopping" in self.status or pod.disruption:
            cause = self.status.get("stopping") or pod.disruption
            return self._running(Reason.STOPPING, f"waiting for pod {pod.name} on node {pod.node} to end ({cause})")
        return self._running(Reason.UPLOADING, pod.uploading.message) if pod.uploading else self._running()

    def _was_past_stopping(self, pod: Pod, exit: Exit) -> bool:
        """The pod of an `airflow` task exits 0 after a stop only if its operator had ended before that."""
        return exit.code == 0 and pod.supervised and isinstance(self.settings, Task) and bool(self.settings.airflow)

    def _ended(self, pod: Pod) -> TaskStatus | Verdict:
        """The pod has ended, but an eviction or a deletion may have forced its container's exit."""
        # For some evictions by the kubelet, an Event is the only trace.
        evicted = self.seen.warning.message if self.seen.warning and self.seen.warning.reason == "Evicted" else None
        if pod.end_missed and not evicted:
            if not self.seen.verified:
                return self._verify(had_pod=True)
            if self.seen.job and self.seen.job.result == "Complete":
                return self._without_pod()
        disruption = pod.disruption or evicted
        if pod.deleted and self.seen.job and self.seen.job.suspended:
            disruption = "the Job was suspended, which deleted its pod"
        if "stopping" in self.status and (pod.failure or disruption or not pod.exit):
            return self._stopped(pod.exit)
        if disruption and not pod.started_at and not pod.vanished and "startedAt" not in self.status:
            return Verdict("Lost", Reason.POD_LOST, f"the pod was lost before its container started: {disruption}")
        if disruption:
            return after_exit("Disrupted", Reason.DISRUPTED, disruption, pod.exit)
        if pod.runtime_fault:
            return self._failed_by_node(pod, pod.runtime_fault)
        if pod.failure:
            return Verdict("Failed", pod.failure.reason, _with_log(pod.failure.message, pod.exit))
        if pod.exit and pod.exit.code == 0 and not pod.supervised and not self.seen.evictions_read:
            self.effects.actions.append(CheckEviction(self.job_name, pod))
            return self.status
        if pod.exit:
            return self._exited(pod, pod.exit)
        return Verdict("Disrupted", Reason.DISRUPTED, f"node {pod.node} lost track of the container")

    def _exited(self, pod: Pod, exit: Exit) -> TaskStatus | Verdict:
        if pod.runtime_fault:
            return self._failed_by_node(pod, pod.runtime_fault)
        failure = failed_exit(exit, self.settings, has_memory_limit=pod.has_memory_limit, supervised=pod.supervised)
        return failure or self._succeeded(pod, exit)

    def _failed_by_node(self, pod: Pod, fault: str) -> Verdict:
        if "stopping" in self.status:
            return self._stopped()
        if "startedAt" in self.status:
            return Verdict("Disrupted", Reason.DISRUPTED, f"the container was lost on node {pod.node}: {fault}")
        # A fault that comes every time may lie in the pod after all, and must not go on for ever.
        hopeless = self.status.get("losses", 0) >= MAX_DISRUPTIONS
        message = f"the pod did not start on node {pod.node}: {fault}"
        return Verdict("Failed" if hopeless else "Lost", Reason.START_ERROR, message)

    def _succeeded(self, pod: Pod, exit: Exit) -> TaskStatus | Verdict:
        lines, log = log_lines_needed(exit), self.seen.log
        if lines and not isinstance(log, bytes):
            hopeless = log and (
                log.code == 404 or not self.output_needed or log.at > exit.at + self.settings.start_timeout
            )
            if not hopeless:
                if log is None or self.effects.reached(log.retry_at):
                    self.effects.actions.append(ReadLog(self.job_name, pod, lines))
                return self._running(Reason.READING_OUTPUT, f"cannot read the log yet: {log.message}" if log else "")
        verdict = read_output(exit, log if isinstance(log, bytes) else b"")
        unread = verdict.reason == Reason.OUTPUT_LOST and not self.output_needed
        return replace(verdict, outcome="Succeeded") if unread else verdict

    def _stopped(self, exit: Exit | None = None) -> Verdict:
        cause: Reason | CopiedReason = CopiedReason(self.status["stopping"])
        if cause == Reason.START_TIMEOUT:
            limit, reason = format_duration(self.settings.start_timeout), self.status.get("reason", "Pending")
            # A pod that came up just too late no longer shows what held it.
            held_by = "" if reason == Reason.STOPPING else f". {reason}: {self.status.get('message', '')}"
            message = f"did not start within {limit}{held_by}"
            return Verdict("Failed", cause, message, waiting_for=self.status.get("waitingFor"))
        return stopped(cause, self.settings, exit)

    def _without_pod(self) -> TaskStatus | Verdict:
        job, stopping = self.seen.job, "stopping" in self.status
        if "jobUID" not in self.status:
            # An earlier pass may have sent a create that is still on its way, or whose Job was deleted unseen.
            in_doubt = not self.is_new and not self.seen.refusal
            if not stopping and (self.seen.verified or not in_doubt):
                if in_doubt:
                    self.effects.repeat_create()
                return self._uncreated(self.seen.refusal)
            if stopping and in_doubt and self._create_may_arrive():
                message = "waiting about a minute, in case its Job is still being created"
                set_reason(self.status, Cause(Reason.STOPPING, message))
                return self.status
        if job and not job.gone and not job.result and "startedAt" not in self.status:
            suspended = Cause(Reason.SUSPENDED, "the Job is suspended, as in a Kueue queue", excused=True)
            self._starting(suspended if job.suspended else self.seen.warning)
            if "stopping" in self.status:
                delete_job(job, self.effects)
            return self.status
        if not self.seen.verified:
            return self._verify(had_pod="startedAt" in self.status)
        if stopping:
            return self._stopped()
        if job and job.result == "Complete" and not self.seen.killed:
            if self.output_needed:
                message = "the task succeeded, but its pod was deleted before its output was read"
                return Verdict("Failed", Reason.OUTPUT_LOST, message)
            return Verdict("Succeeded")
        if job and not job.result and job.gone and not job.had_pod and "startedAt" not in self.status:
            return Verdict("Lost", Reason.JOB_LOST, "the Job was deleted before it had a pod")
        message = "the pod is gone, and was not seen to end by itself"
        detail = f". {job.result_message}" if job and job.result_message else ""
        return Verdict("Disrupted", Reason.DISRUPTED, message + detail)

    def _create_may_arrive(self) -> bool:
        first = time_in(self.status, "startingSince")
        return self.effects.create_may_arrive() or bool(first and not self.effects.reached(first + REQUEST_TIMEOUT))

    def _verify(self, *, had_pod: bool) -> TaskStatus:
        self.effects.actions.append(Verify(self.job_name, self.status.get("jobUID"), had_pod))
        return self.status

    def _uncreated(self, refusal: Refusal | None) -> TaskStatus | Verdict:
        if refusal and refusal.code == 409:
            return Verdict("Lost", Reason.NAME_TAKEN, refusal.message)
        if refusal and refusal.code in (400, 413, 422) and "denied" not in refusal.message:
            return Verdict("Failed", Reason.INVALID_JOB, refusal.message, final=True)
        if refusal:
            message = refusal.message
            self._starting(Cause(Reason.FAILED_CREATE, message, refusing_quota(message), excused=is_quota(message)))
        if "stopping" in self.status:
            return self._without_pod()
        if not refusal or self.effects.reached(refusal.retry_at):
            self.effects.actions.append(CreateJob(self.manifest()))
        return self.status

    def _starting(self, cause: Cause | None) -> None:
        """Say what keeps the pod from starting, and keep the clock of `startTimeout`."""
        if "stopping" in self.status:
            return
        set_reason(self.status, cause)
        if cause and cause.excused:
            self.status.pop("startingSince", None)
            return
        since = parse_time(self.status.setdefault("startingSince", self.effects.timestamp))
        if self.effects.reached(since + self.settings.start_timeout):
            self.status["stopping"] = Reason.START_TIMEOUT
            self.status.setdefault("message", "the cluster gives no reason; is a node taking the pod?")

    def _running(self, reason: Reason | None = None, message: str = "") -> TaskStatus:
        self.status["phase"] = "Running"
        self.status.pop("startingSince", None)
        set_reason(self.status, Cause(reason, message) if reason else None)
        return self.status


def stop_pod(pod: Pod, seen: ObservedAttempt, effects: Effects) -> None:
    if not pod.live:
        return
    current = current_pod(seen.pods)
    # There is no log to keep, and a pod that waits for a node or a volume ignores its deadline.
    unstarted = pod is current and not pod.containers_running and not (pod.stopping and pod.started_at)
    # A quota may refuse the deadline, and a virtual kubelet ignore it.
    overdue = pod.overdue_at and effects.reached(pod.overdue_at) and (pod is current or not current.live)
    if (unstarted or overdue) and not effects.create_may_arrive():
        if seen.job:
            delete_job(seen.job, effects)
    elif (pod is current or pod.node) and not (pod.stopping and (pod.overdue_at or pod.disruption)):
        effects.actions.append(StopPod(pod))


def stop_stray_jobs(owner: Stored[Any], view: ClusterView, effects: Effects) -> None:
    """Make sure that the Jobs which no attempt follows run nothing, now or later."""
    for name in view.unfinished_jobs(owner):
        if name in effects.followed:
            continue
        seen = view.observed_attempt(owner, name)
        # A Job that has not started is deleted. After a change of leader, it may only seem so, and have a log.
        if seen.job and _seems_unstarted(seen.job, seen.pods) and not seen.was_read:
            effects.actions.append(Verify(name, seen.job.uid, had_pod=False))
            continue
        for pod in seen.pods:
            stop_pod(pod, seen, effects)
        # A Job that is suspended or has no pod would make one once quota frees up, or Kueue resumes it.
        if seen.job and not seen.job.result and (seen.job.suspended or not seen.pods):
            delete_job(seen.job, effects)


def _seems_unstarted(job: Job, pods: Sequence[Pod]) -> bool:
    may_start = not job.result or any(pod.live for pod in pods)
    return may_start and not job.gone and not any(pod.started_at for pod in pods)


def failed_exit(exit: Exit, settings: Settings, *, has_memory_limit: bool, supervised: bool) -> Verdict | None:
    """The verdict on a process that ended by itself, or None if its output decides."""
    # The kernel may kill one process of a script for its memory while the script goes on to exit 0.
    if exit.reason == Reason.OOM_KILLED:
        return after_exit("Failed", Reason.OOM_KILLED, "the container ran out of memory", exit)
    if exit.code == 0:
        return None
    if failure := transfer_failure(exit):
        return Verdict("Failed", failure.reason, failure.message)
    if exit.code in (settings.skip_exit_codes or ()):
        return Verdict("Skipped", Reason.SKIP_EXIT_CODE, f"exit code {exit.code} is in skipExitCodes", exit.code)
    # containerd sometimes loses the kernel's word that it killed a container for its memory.
    if exit.code == 137 and has_memory_limit:
        return after_exit("Failed", Reason.OOM_KILLED, "the container was killed, probably for its memory", exit)
    hint = _BROKEN_PIPE if exit.code == 141 and supervised else ""
    return after_exit("Failed", CopiedReason(exit.reason) or Reason.ERROR, f"exit code {exit.code}{hint}", exit)


def stopped(cause: str, settings: Settings, exit: Exit | None) -> Verdict:
    """The verdict on a process that Tidemill has stopped."""
    if cause != Reason.TIMEOUT:
        return Verdict("Cancelled", CopiedReason(cause))
    message = f"stopped after its timeout of {format_duration(settings.timeout or timedelta())}"
    return after_exit("Failed", Reason.TIMEOUT, message, exit)


def after_exit(outcome: Outcome, reason: Reason | CopiedReason, message: str, exit: Exit | None) -> Verdict:
    return Verdict(outcome, reason, _with_log(message, exit), exit.code if exit else None)


def _with_log(message: str, exit: Exit | None) -> str:
    lines = (
        exit.message.rstrip().splitlines()[-_LOG_LINES:] if exit and exit.code and not transfer_failure(exit) else []
    )
    return "\n".join([message, *lines])
