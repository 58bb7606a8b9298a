"""The sensors that are checked in a pod: one Job after another, or one that loops."""

from datetime import datetime, timedelta

from tidemill.api.sensor import Wait
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import stamp, unstamp
from tidemill.engine.checks import NOT_YET, check_interval
from tidemill.engine.context import Unit
from tidemill.engine.effects import DeleteJob
from tidemill.engine.scene import Scene
from tidemill.engine.sensors import deadline_of, timed_out
from tidemill.engine.status import carried
from tidemill.engine.verdict import Verdict, in_phase
from tidemill.protocol import LISTING

# A check that began before the timeout may finish, since a late yes is still a yes.
_LAST_CHECK_GRACE = timedelta(seconds=90)
CHECK_QUEUED = "CheckQueued"
_NO_ANSWER_YET = "no check has answered yet"


def is_checking(state: TaskStatus) -> bool:
    return state.get("phase") == "Waiting" and "check" in state and "nextCheckAt" not in state


def next_check(state: TaskStatus, now: datetime) -> TaskStatus:
    """The state of a sensor whose queued check has got its turn."""
    checking = in_phase(state, "Waiting", "NotYet", state.get("message", _NO_ANSWER_YET))
    return {**checking, **carried(state, ("listing",)), "check": state.get("check", 0) + 1, "startingSince": stamp(now)}


def advance_checks(scene: Scene, unit: Unit, wait: Wait, state: TaskStatus) -> TaskStatus | Verdict:
    effects, deadline = scene.effects, deadline_of(wait, state)
    assert deadline
    if not is_checking(state):
        state = {"nextCheckAt": effects.stamped_now, "message": _NO_ANSWER_YET, **state}
        return {**state, "reason": CHECK_QUEUED} if effects.reached(unstamp(state["nextCheckAt"])) else state
    _delete_previous(scene, unit, state)
    if _overdue(scene, wait, state, deadline):
        state = {"stopping": "SensorTimeout", **state}
    step = scene.follow_job(unit, state)
    if not isinstance(step, Verdict):
        # Between answers the task goes on showing the last one, unless its pod is held up.
        last = state.get("message", _NO_ANSWER_YET) if state.get("reason") == "NotYet" else _NO_ANSWER_YET
        polling = wait.mode == "poke" and step["phase"] == "Running"
        return {
            "reason": "NotYet",
            "message": "a pod keeps checking; its log says why" if polling else last,
            **step,
            "phase": "Waiting",
        }
    if step.reason == "SensorTimeout":
        return timed_out(
            wait, "the condition was never met" if wait.mode == "poke" else "the last check never answered"
        )
    seen = carried(state, ("listing",))
    if step.outcome in ("Disrupted", "Lost") or step.reason == "OutputLost":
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
    return {**in_phase(state, "Waiting", "NotYet", why), **seen, "nextCheckAt": stamp(due)}


def _overdue(scene: Scene, wait: Wait, state: TaskStatus, deadline: datetime) -> bool:
    # While the clock of `startTimeout` runs it decides, so that `softFail` never hides a pod that cannot start.
    if "startingSince" in state:
        return False
    if wait.mode == "poke":
        return scene.effects.reached(deadline)
    began = unstamp(state["startedAt"]) if "startedAt" in state else deadline
    return scene.effects.reached(max(deadline, began) + _LAST_CHECK_GRACE)


def _delete_previous(scene: Scene, unit: Unit, state: TaskStatus) -> None:
    job = scene.sighting(scene.job_key(unit, state)._replace(check=state["check"] - 1)).job
    if job and not job.gone:
        scene.effects.actions.append(DeleteJob(job))
