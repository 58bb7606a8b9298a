"""Moving one task along, once its trigger rule has let it run."""

from datetime import datetime

from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.sensor import IN_POD
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.decision import KubernetesEvent, MetricSample
from tidemill.engine.common.status import Cause, carried, without
from tidemill.engine.history.results import FORGOTTEN
from tidemill.engine.jobs.attempt import ACTIVE
from tidemill.engine.jobs.verdict import Verdict, in_phase, is_unreached, next_attempt, reset, settle
from tidemill.engine.notify.messages import NotificationEvent
from tidemill.engine.task.child_run import advance_child_run
from tidemill.engine.task.pod_sensor import advance_checks, is_checking, next_check
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.sensors import advance_sensor
from tidemill.engine.task.template_context import TaskInstance
from tidemill.engine.task.values import MAX_STORED_BYTES, stored_bytes
from tidemill.engine.template import TemplateError

_MARKS: dict[str, TaskPhase] = {"MarkSucceeded": "Succeeded", "MarkFailed": "Failed"}


def is_under_way(state: TaskStatus) -> bool:
    """Something outside the run has been started for this state, and must end before the task does."""
    return "count" not in state and (state.get("phase") in ACTIVE or is_checking(state) or "childRun" in state)


def advance(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> TaskStatus | None:
    """The task's next state, or None if all that it lacks is room for a Job or a child run."""
    task = instance.task
    if not is_under_way(state):
        if held := _held(run_pass, instance, state):
            return held
        if task.join:
            return {"phase": "Succeeded", "finishedAt": run_pass.effects.timestamp}
        if state.get("phase") != "Waiting" or state.get("reason") == Reason.DEPENDS_ON_PAST:
            if not task.wait:
                return None
            state = next_attempt(state, "Waiting")
    return _step(run_pass, instance, state)


def start(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> TaskStatus:
    if instance.task.run:
        return _step(run_pass, instance, next_attempt(state, "Waiting"))
    starting = next_attempt(state, "Starting")
    # A Job from before a rerun that forgot its attempts must not be taken for this one.
    while run_pass.observed_attempt(run_pass.job_key(instance, starting)).job:
        starting["attempt"] += 1
    starting["startingSince"] = run_pass.effects.timestamp
    return _step(run_pass, instance, starting)


def start_check(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> TaskStatus:
    return _step(run_pass, instance, next_check(state, run_pass.effects.now))


def stop(run_pass: RunPass, instance: TaskInstance, state: TaskStatus, cause: str) -> TaskStatus:
    if is_under_way(state):
        state = _step(run_pass, instance, state if state.get("stopping") in _MARKS else {**state, "stopping": cause})
    return (
        state
        if is_under_way(state) or state.get("phase") in FINISHED
        else in_phase(state, "Cancelled", Cause(Reason(cause)))
    )


def as_requested(state: TaskStatus, action: str, now: datetime) -> TaskStatus:
    """The state that a `Rerun` or a mark gives a task of which nothing is under way."""
    if action == "Rerun":
        return reset(state)
    return state if state.get("phase") == _MARKS[action] else _marked(state, action, now)


def _marked(state: TaskStatus, action: str, now: datetime) -> TaskStatus:
    phase, attempt = _MARKS[action], _last_attempt(state)
    ended = f"; attempt {state['attempt']} ended as {attempt['attemptPhase']}" if attempt else ""
    marked = in_phase(state, phase, Cause(Reason.MARKED, f"marked as {phase.lower()} on request{ended}"))
    return {**without(marked, ("waitingSince",)), "finishedAt": format_time(now), **attempt}


def _last_attempt(state: TaskStatus) -> TaskStatus:
    """What a state tells of its last attempt, which a mark leaves as it is."""
    facts, phase = carried(state, ("attemptPhase", "exitCode", "startedAt", "finishedAt")), state.get("phase")
    if "attemptPhase" in facts:
        return facts
    if phase == "Waiting" and (since := state.get("waitingSince") or state.get("startedAt")):
        return {"attemptPhase": "Cancelled", "startedAt": since}
    if "attempt" in state and state.get("reason") != Reason.MARKED and (facts or phase == "Failed"):
        return {**facts, "attemptPhase": "Failed" if phase == "Retrying" else state["phase"]}
    return {}


def _held(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> TaskStatus | None:
    if state.get("phase") == "Retrying" and not run_pass.effects.reached(parse_time(state["retryAt"])):
        return state
    if "attempt" in state and state["phase"] != "Waiting":
        previous = run_pass.observed_attempt(run_pass.job_key(instance, state))
        if pod := next((pod for pod in previous.pods if pod.live), None):
            return in_phase(state, "Queued", Cause(Reason.PREVIOUS_ATTEMPT, f"waiting for pod {pod.name} to end"))
    undecided = is_unreached(state) or state.get("reason") == Reason.DEPENDS_ON_PAST
    if instance.task.depends_on_past and undecided and (hold := run_pass.past.obstacle(instance.task.name)):
        return in_phase(state, "Failed" if hold.reason == FORGOTTEN else "Waiting", hold)
    return None


def _step(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> TaskStatus:
    task = instance.task
    try:
        if task.wait:
            state = {"waitingSince": run_pass.effects.timestamp, **state}
            step = (advance_checks if task.wait.condition in IN_POD else advance_sensor)(
                run_pass, instance, task.wait, state
            )
        elif task.run:
            step = advance_child_run(run_pass, instance, task.run, state)
        else:
            step = run_pass.follow_job(instance, state)
    except TemplateError as error:
        step = Verdict("Failed", Reason.TEMPLATE_ERROR, str(error), final=True)
    if state.get("stopping") in ("Rerun", *_MARKS) and (isinstance(step, Verdict) or not is_under_way(step)):
        # The walk has already passed the rule that a rerun must meet again.
        run_pass.effects.wake(run_pass.effects.now)
        ended = state
        if isinstance(step, Verdict):
            ended = settle(state, step, task, run_pass.effects.now)
            _measure(run_pass, step)
        return reset(state) if state["stopping"] == "Rerun" else _marked(ended, state["stopping"], run_pass.effects.now)
    if not isinstance(step, Verdict):
        return step
    if step.output is not None and stored_bytes(run_pass.status) > MAX_STORED_BYTES:
        message = (
            f"the run's outputs are over the limit of {MAX_STORED_BYTES // 2**20} MiB in all; pass files' names instead"
        )
        step = Verdict("Failed", Reason.RUN_TOO_LARGE, message, step.exit_code, final=True)
    settled = settle(state, step, task, run_pass.effects.now)
    _report(run_pass, instance, settled, step)
    return settled


def _measure(run_pass: RunPass, verdict: Verdict) -> None:
    effects = run_pass.effects
    effects.samples.append(MetricSample("task_attempts", label=verdict.outcome))
    if verdict.started_at:
        duration = verdict.ended_at(effects.now) - verdict.started_at
        effects.samples.append(MetricSample("task_duration", duration.total_seconds()))


def _report(run_pass: RunPass, instance: TaskInstance, settled: TaskStatus, verdict: Verdict) -> None:
    effects = run_pass.effects
    _measure(run_pass, verdict)
    if settled["phase"] == "Retrying" and verdict.outcome != "Lost":
        run_pass.notification_events.append(
            NotificationEvent("TaskRetrying", settled["attempt"], verdict.message, instance.task.name)
        )
    if settled["phase"] in ("Failed", "Retrying"):
        cause = settled.get("message", "").partition("\n")[0]
        effects.kubernetes_events.append(
            KubernetesEvent(
                f"Task{settled['phase']}", f"task {instance}, attempt {settled['attempt']}: {cause}", warning=True
            )
        )
