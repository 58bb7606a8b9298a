"""The attempt of an `airflow` task, which goes on in another pod each time that it is rescheduled or deferred."""

from datetime import UTC, datetime

from tidemill.api.reasons import Reason
from tidemill.api.task_status import Resumption, TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.common.status import Cause, without
from tidemill.engine.jobs.airflow_pod import NotYet, read_result
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.retries import replacement_delay
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.task.capacity import PACED
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import TaskState, classify
from tidemill.engine.task.table import TaskInstance


def resume_attempt(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    """The status with which the attempt's next pod begins, once that has room."""
    return run_pass.executor.begin_check(instance, {**in_phase(status, "Starting"), "resume": status["resume"]})


def advance_airflow(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
    """Queue the next pod when it is due, or follow the one that runs and read its result."""
    effects = run_pass.effects
    if classify(status) is TaskState.DEFERRED:
        return in_phase(status, "Queued", PACED) if effects.reached(parse_time(status["nextCheckAt"])) else status
    step = run_pass.executor.follow(instance, status)
    if not isinstance(step, Verdict):
        return step
    key = JobKey(run_pass.run, instance.task.name, status["attempt"], instance.map_index, status.get("check", 0))
    result = read_result(step, key.name)
    if isinstance(result, NotYet):
        started = status.get("resume", {}).get("startedAt") or format_time(step.started_at or effects.now)
        resume: Resumption = {**result.resume, "startedAt": started}
        went_on: TaskStatus = {"waitingSince": started, **without(status, ("losses",)), "resume": resume}
        return _deferred(run_pass, went_on, result.until, result.message)
    if _may_repeat_pod(status, result):
        losses = status.get("losses", 0) + 1
        due, message = effects.now + replacement_delay(losses), f"a check was lost: {result.message}"
        return _deferred(run_pass, {**status, "losses": losses}, due, message.partition("\n")[0])
    return result


def _may_repeat_pod(status: TaskStatus, verdict: Verdict) -> bool:
    """A new attempt would start the operator from its beginning, and so submit a deferred job again."""
    if "resume" not in status or "stopping" in status:
        return False
    is_unanswered = verdict.outcome == "Disrupted" or verdict.reason == Reason.OUTPUT_LOST
    return verdict.outcome == "Lost" or (is_unanswered and status["resume"].get("repeatable", False))


def _deferred(run_pass: RunPass, status: TaskStatus, until: datetime, message: str) -> TaskStatus:
    due = max(until.astimezone(UTC), run_pass.effects.now)
    run_pass.effects.wake(due)
    waiting = in_phase(status, "Waiting", Cause(Reason.NOT_YET, message))
    return {**waiting, "resume": status["resume"], "nextCheckAt": format_time(due)}
