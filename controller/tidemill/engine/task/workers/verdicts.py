"""The verdict on an attempt that a worker had. It is the one that the attempt's own Job would have given."""

from dataclasses import replace

from tidemill.api.limits import MAX_DISRUPTIONS
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.observed import Pod
from tidemill.engine.cluster.workers import ObservedGrant
from tidemill.engine.jobs.attempt import after_exit, failed_exit, stopped
from tidemill.engine.jobs.output import read_output
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.jobs.worker_pod import exit_of
from tidemill.runner.worker_protocol import Result

_UNKNOWN = "; the worker's log is gone, so it is not known whether the task had begun"


def of_result(result: Result, task: Task, status: TaskStatus, pod: Pod | None) -> Verdict:
    exit = exit_of(result)
    if result.stopped and "stopping" in status:
        verdict = stopped(status["stopping"], task, exit)
    elif result.stopped == "timeout":
        verdict = stopped(Reason.TIMEOUT, task, exit)
    elif result.stopped:
        verdict = after_exit("Disrupted", Reason.DISRUPTED, "its worker stopped it", exit)
    else:
        is_script = task.command is None and task.args is None
        limited = bool(pod and pod.has_memory_limit)
        verdict = failed_exit(exit, task, has_memory_limit=limited, supervised=is_script) or read_output(exit)
    return replace(verdict, started_at=result.started_at, exited_at=result.finished_at)


def of_dead_worker(end: Verdict, seen: ObservedGrant | None, task: Task, status: TaskStatus) -> Verdict:
    """For an attempt that ran, or may have, when its worker ended."""
    exit = exit_of(seen.result) if seen and seen.result else None
    began = "startedAt" in status or (seen is not None and seen.state != "sent")
    cause = end.message.partition("\n")[0]
    if "stopping" in status:
        verdict = stopped(status["stopping"], task, exit)
    elif began and end.reason == Reason.OOM_KILLED:
        verdict = Verdict("Failed", Reason.OOM_KILLED, cause, end.exit_code)
    else:
        cause = cause if end.outcome == "Disrupted" else f"its worker ended: {cause or 'it was stopped'}"
        verdict = after_exit("Disrupted", Reason.DISRUPTED, cause + ("" if began else _UNKNOWN), exit)
    return replace(verdict, started_at=seen and seen.started_at, exited_at=end.exited_at)


def of_unready_worker(end: Verdict, status: TaskStatus) -> Verdict | str:
    """For an attempt that was never sent. A text says why only a Job of its own can tell what becomes of it."""
    cause = end.message.partition("\n")[0]
    if end.reason == Reason.START_ERROR and end.outcome == "Failed":
        return f"its worker could not start, as when the image has no /bin/sh: {cause}"
    if end.reason == Reason.INVALID_JOB:
        return f"the cluster refused its worker: {cause}"
    if end.outcome in ("Failed", "Lost") and not end.exit_code:
        return replace(end, started_at=None, exited_at=None)
    # A signal may be an eviction whose Event is yet to come, unless it comes every time.
    is_own_failure = end.reason == Reason.OOM_KILLED or (end.outcome == "Failed" and (end.exit_code or 0) < 128)
    if is_own_failure or (end.outcome != "Disrupted" and status.get("losses", 0) >= MAX_DISRUPTIONS):
        return f"its worker ended before it took a task: {' '.join(end.message.splitlines()[:3]) or 'exit code 0'}"
    return Verdict("Lost", Reason.POD_LOST, f"its worker ended before the task began: {cause or 'it was idle'}")
