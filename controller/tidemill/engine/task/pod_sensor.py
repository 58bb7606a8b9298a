"""The sensors that are checked in a pod: one Job after another, or one that loops."""

from datetime import datetime, timedelta

from tidemill.api.reasons import Reason
from tidemill.api.sensor import Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.decision import DeleteJob
from tidemill.engine.common.status import Cause, carried
from tidemill.engine.jobs.probe_command import NOT_YET, check_interval
from tidemill.engine.jobs.verdict import Verdict, in_phase
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.sensors import deadline_of, timed_out
from tidemill.engine.task.template_context import TaskInstance
from tidemill.protocol import LISTING

# A check that began before the timeout may finish, since a late yes is still a yes.
_LAST_CHECK_GRACE = timedelta(seconds=90)
CHECK_QUEUED = Reason.CHECK_QUEUED
_NO_ANSWER_YET = "no check has answered yet"


def is_checking(state: TaskStatus) -> bool:
    return state.get("phase") == "Waiting" and "check" in state and "nextCheckAt" not in state


def next_check(state: TaskStatus, now: datetime) -> TaskStatus:
    """The state of a sensor whose queued check has got its turn."""
    checking = in_phase(state, "Waiting", Cause(Reason.NOT_YET, state.get("message", _NO_ANSWER_YET)))
    return {
        **checking,
        **carried(state, ("listing",)),
        "check": state.get("check", 0) + 1,
        "startingSince": format_time(now),
    }


def advance_checks(run_pass: RunPass, instance: TaskInstance, wait: Wait, state: TaskStatus) -> TaskStatus | Verdict:
    effects, deadline = run_pass.effects, deadline_of(wait, state)
    assert deadline
    if not is_checking(state):
        state = {"nextCheckAt": effects.timestamp, "message": _NO_ANSWER_YET, **state}
        return {**state, "reason": CHECK_QUEUED} if effects.reached(parse_time(state["nextCheckAt"])) else state
    _delete_previous(run_pass, instance, state)
    if _overdue(run_pass, wait, state, deadline):
        state = {"stopping": "SensorTimeout", **state}
    step = run_pass.follow_job(instance, state)
    if not isinstance(step, Verdict):
        # Between answers the task goes on showing the last one, unless its pod is held up.
        last = state.get("message", _NO_ANSWER_YET) if state.get("reason") == Reason.NOT_YET else _NO_ANSWER_YET
        polling = wait.mode == "poke" and step["phase"] == "Running"
        return {
            "reason": Reason.NOT_YET,
            "message": "a pod keeps checking; its log says why" if polling else last,
            **step,
            "phase": "Waiting",
        }
    if step.reason == Reason.SENSOR_TIMEOUT:
        return timed_out(
            wait, "the condition was never met" if wait.mode == "poke" else "the last check never answered"
        )
    seen = carried(state, ("listing",))
    if step.outcome in ("Disrupted", "Lost") or step.reason == Reason.OUTPUT_LOST:
        why = f"a check was lost: {step.message}"
    elif isinstance(step.output, str) and step.output.startswith(NOT_YET):
        why = step.output.removeprefix(NOT_YET).strip()
        if f" {LISTING}" in why:
            why, _, seen["listing"] = why.rpartition(f" {LISTING}")
    else:
        return step
    if effects.now >= deadline:
        return timed_out(wait, why)
    due = min(effects.now + check_interval(wait, state["check"]), deadline)
    effects.wake(due)
    return {**in_phase(state, "Waiting", Cause(Reason.NOT_YET, why)), **seen, "nextCheckAt": format_time(due)}


def _overdue(run_pass: RunPass, wait: Wait, state: TaskStatus, deadline: datetime) -> bool:
    # While the clock of `startTimeout` runs it decides, so that `softFail` never hides a pod that cannot start.
    if "startingSince" in state:
        return False
    if wait.mode == "poke":
        return run_pass.effects.reached(deadline)
    began = parse_time(state["startedAt"]) if "startedAt" in state else deadline
    return run_pass.effects.reached(max(deadline, began) + _LAST_CHECK_GRACE)


def _delete_previous(run_pass: RunPass, instance: TaskInstance, state: TaskStatus) -> None:
    job = run_pass.observed_attempt(run_pass.job_key(instance, state)._replace(check=state["check"] - 1)).job
    if job and not job.gone:
        run_pass.effects.actions.append(DeleteJob(job))
