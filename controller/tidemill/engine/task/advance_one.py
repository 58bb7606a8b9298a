"""The transitions of one task instance, once its trigger rule has let it run. `state.py` names the states."""

from datetime import datetime

from tidemill.api.limits import MAX_RUN_OUTPUT_BYTES
from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.decision import KubernetesEvent, MetricSample
from tidemill.engine.common.status import Cause, carried, without
from tidemill.engine.jobs.retries import settle
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.task.capacity import PACED
from tidemill.engine.task.handlers import HANDLERS
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import TaskState, classify, is_under_way, reset
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.values import stored_bytes
from tidemill.engine.template import TemplateError

_MARKS: dict[str, TaskPhase] = {"MarkSucceeded": "Succeeded", "MarkFailed": "Failed"}


def advance(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    """The instance's next status. One that is `QUEUED` or `CHECK_QUEUED` is for the caller to start, given room."""
    match state := classify(status):
        case TaskState.QUEUED | TaskState.FINISHED:
            return status
        case TaskState.RETRYING if not run_pass.effects.reached(parse_time(status["retryAt"])):
            return status
        case TaskState.PENDING | TaskState.WAITING_FOR_PAST | TaskState.WAITING_FOR_POD | TaskState.RETRYING:
            if blocked := _blocked(run_pass, instance, status, state):
                return blocked
            is_limited = HANDLERS[instance.task.kind].limited_by or instance.task.instance_limit
            return in_phase(status, "Queued", PACED) if is_limited else start(run_pass, instance, status)
        case _:
            return follow(run_pass, instance, status)


def _blocked(run_pass: RunPass, instance: TaskInstance, status: TaskStatus, state: TaskState) -> TaskStatus | None:
    if state is not TaskState.WAITING_FOR_PAST and (cause := run_pass.executor.still_running(instance, status)):
        return in_phase(status, "Queued", cause)
    asks_past = instance.task.depends_on_past and state in (TaskState.PENDING, TaskState.WAITING_FOR_PAST)
    if asks_past and (cause := run_pass.past.obstacle(instance.task.name)):
        return in_phase(status, "Failed" if cause.reason == Reason.HISTORY_PRUNED else "Waiting", cause)
    return None


def start(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    """Begin the instance's next attempt."""
    return follow(run_pass, instance, HANDLERS[instance.task.kind].begin(run_pass, instance, status))


def stop(run_pass: RunPass, instance: TaskInstance, status: TaskStatus, reason: Reason) -> TaskStatus:
    """The next status in a run that was cancelled or has timed out. A mark that is already stopping it prevails."""
    if is_under_way(status):
        stopping: TaskStatus = status if status.get("stopping") in _MARKS else {**status, "stopping": reason}
        status = follow(run_pass, instance, stopping)
    is_idle = not is_under_way(status) and classify(status) is not TaskState.FINISHED
    return in_phase(status, "Cancelled", Cause(reason)) if is_idle else status


def follow(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus:
    """Let the task's handler advance the attempt that has begun, and settle the attempt if it has ended."""
    task, now = instance.task, run_pass.effects.now
    try:
        step = HANDLERS[task.kind].advance(run_pass, instance, status)
    except TemplateError as error:
        step = Verdict("Failed", Reason.TEMPLATE_ERROR, str(error), final=True)
    request = status.get("stopping", "")
    if request in ("Rerun", *_MARKS) and (isinstance(step, Verdict) or not is_under_way(step)):
        # This pass has already checked the trigger rule, which a rerun must meet again.
        run_pass.effects.wake(now)
        ended = _settled(run_pass, instance, status, step) if isinstance(step, Verdict) else status
        return reset(status) if request == "Rerun" else _marked(ended, request, now)
    if not isinstance(step, Verdict):
        return step
    if step.output is not None and stored_bytes(run_pass.status) > MAX_RUN_OUTPUT_BYTES:
        limit = f"the limit of {MAX_RUN_OUTPUT_BYTES // 2**20} MiB in all"
        message = f"the run's outputs are over {limit}; pass files' names instead"
        step = Verdict("Failed", Reason.RUN_TOO_LARGE, message, step.exit_code, final=True)
    settled = _settled(run_pass, instance, status, step)
    phase, attempt = settled["phase"], settled["attempt"]
    if phase == "Retrying" and step.outcome != "Lost":
        run_pass.notification_events.append(NotificationEvent("TaskRetrying", attempt, step.message, task.name))
    if phase in ("Failed", "Retrying"):
        message = f"task {instance.ref}, attempt {attempt}: " + settled.get("message", "").partition("\n")[0]
        run_pass.effects.kubernetes_events.append(KubernetesEvent(f"Task{phase}", message, warning=True))
    return settled


def _settled(run_pass: RunPass, instance: TaskInstance, status: TaskStatus, verdict: Verdict) -> TaskStatus:
    samples, now = run_pass.effects.samples, run_pass.effects.now
    samples.append(MetricSample("task_attempts", label=verdict.outcome))
    if verdict.started_at:
        samples.append(MetricSample("task_duration", (verdict.ended_at(now) - verdict.started_at).total_seconds()))
    return settle(status, verdict, instance.task, now)


def on_request(action: str, now: datetime, status: TaskStatus) -> TaskStatus:
    """The status after a `Rerun` or a mark. What is under way is stopped first, and `follow` then does the rest."""
    if is_under_way(status):
        return {**status, "stopping": action}
    if action == "Rerun":
        return status and reset(status)
    return status if status.get("phase") == _MARKS[action] else _marked(status, action, now)


def _marked(status: TaskStatus, action: str, now: datetime) -> TaskStatus:
    phase, attempt = _MARKS[action], _last_attempt(status)
    ended = f"; attempt {status['attempt']} ended as {attempt['attemptPhase']}" if attempt else ""
    marked = in_phase(status, phase, Cause(Reason.MARKED, f"marked as {phase.lower()} on request{ended}"))
    return {**without(marked, ("waitingSince",)), "finishedAt": format_time(now), **attempt}


def _last_attempt(status: TaskStatus) -> TaskStatus:
    """What a status tells of the task's last attempt, which a mark leaves as it is."""
    facts, phase = carried(status, ("attemptPhase", "exitCode", "startedAt", "finishedAt")), status.get("phase")
    if "attemptPhase" in facts:
        return facts
    if phase == "Waiting" and (since := status.get("waitingSince") or status.get("startedAt")):
        return {"attemptPhase": "Cancelled", "startedAt": since}
    if "attempt" in status and status.get("reason") != Reason.MARKED and (facts or phase == "Failed"):
        return {**facts, "attemptPhase": "Failed" if phase == "Retrying" else status["phase"]}
    return {}
