"""Moving one task along, once its trigger rule has let it run."""

from datetime import datetime

from tidemill.api.run import FINISHED
from tidemill.api.sensor import IN_POD
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import stamp, unstamp
from tidemill.engine.attempt import ACTIVE
from tidemill.engine.checking import advance_checks, is_checking, next_check
from tidemill.engine.child_run import advance_child_run
from tidemill.engine.context import Unit
from tidemill.engine.effects import Measure, Notice
from tidemill.engine.history import FORGOTTEN
from tidemill.engine.notify import Happening
from tidemill.engine.scene import Scene
from tidemill.engine.sensors import advance_sensor
from tidemill.engine.status import carried, without
from tidemill.engine.template import TemplateError
from tidemill.engine.values import MAX_STORED_BYTES, stored_bytes
from tidemill.engine.verdict import Verdict, in_phase, is_unreached, next_attempt, reset, settle

_MARKS: dict[str, TaskPhase] = {"MarkSucceeded": "Succeeded", "MarkFailed": "Failed"}


def is_under_way(state: TaskStatus) -> bool:
    """Something outside the run has been started for this state, and must end before the task does."""
    return "count" not in state and (state.get("phase") in ACTIVE or is_checking(state) or "childRun" in state)


def advance(scene: Scene, unit: Unit, state: TaskStatus) -> TaskStatus | None:
    """The task's next state, or None if all that it lacks is room for a Job or a child run."""
    task = unit.task
    if not is_under_way(state):
        if held := _held(scene, unit, state):
            return held
        if task.join:
            return {"phase": "Succeeded", "finishedAt": scene.effects.stamped_now}
        if state.get("phase") != "Waiting" or state.get("reason") == "DependsOnPast":
            if not task.wait:
                return None
            state = next_attempt(state, "Waiting")
    return _step(scene, unit, state)


def start(scene: Scene, unit: Unit, state: TaskStatus) -> TaskStatus:
    if unit.task.run:
        return _step(scene, unit, next_attempt(state, "Waiting"))
    starting = next_attempt(state, "Starting")
    # A Job from before a rerun that forgot its attempts must not be taken for this one.
    while scene.sighting(scene.job_key(unit, starting)).job:
        starting["attempt"] += 1
    starting["startingSince"] = scene.effects.stamped_now
    return _step(scene, unit, starting)


def start_check(scene: Scene, unit: Unit, state: TaskStatus) -> TaskStatus:
    return _step(scene, unit, next_check(state, scene.effects.now))


def stop(scene: Scene, unit: Unit, state: TaskStatus, cause: str) -> TaskStatus:
    if is_under_way(state):
        state = _step(scene, unit, state if state.get("stopping") in _MARKS else {**state, "stopping": cause})
    return state if is_under_way(state) or state.get("phase") in FINISHED else in_phase(state, "Cancelled", cause)


def as_requested(state: TaskStatus, action: str, now: datetime) -> TaskStatus:
    """The state that a `Rerun` or a mark gives a task of which nothing is under way."""
    if action == "Rerun":
        return reset(state)
    return state if state.get("phase") == _MARKS[action] else _marked(state, action, now)


def _marked(state: TaskStatus, action: str, now: datetime) -> TaskStatus:
    phase, attempt = _MARKS[action], _last_attempt(state)
    ended = f"; attempt {state['attempt']} ended as {attempt['attemptPhase']}" if attempt else ""
    marked = in_phase(state, phase, "Marked", f"marked as {phase.lower()} on request{ended}")
    return {**without(marked, ("waitingSince",)), "finishedAt": stamp(now), **attempt}


def _last_attempt(state: TaskStatus) -> TaskStatus:
    """What a state tells of its last attempt, which a mark leaves as it is."""
    facts, phase = carried(state, ("attemptPhase", "exitCode", "startedAt", "finishedAt")), state.get("phase")
    if "attemptPhase" in facts:
        return facts
    if phase == "Waiting" and (since := state.get("waitingSince") or state.get("startedAt")):
        return {"attemptPhase": "Cancelled", "startedAt": since}
    if "attempt" in state and state.get("reason") != "Marked" and (facts or phase == "Failed"):
        return {**facts, "attemptPhase": "Failed" if phase == "Retrying" else state["phase"]}
    return {}


def _held(scene: Scene, unit: Unit, state: TaskStatus) -> TaskStatus | None:
    if state.get("phase") == "Retrying" and not scene.effects.reached(unstamp(state["retryAt"])):
        return state
    if "attempt" in state and state["phase"] != "Waiting":
        previous = scene.sighting(scene.job_key(unit, state))
        if pod := next((pod for pod in previous.pods if pod.live), None):
            return in_phase(state, "Queued", "PreviousAttempt", f"waiting for pod {pod.name} to end")
    undecided = is_unreached(state) or state.get("reason") == "DependsOnPast"
    if unit.task.depends_on_past and undecided and (hold := scene.past.obstacle(unit.task.name)):
        return in_phase(state, "Failed" if hold.reason == FORGOTTEN else "Waiting", hold.reason, hold.message)
    return None


def _step(scene: Scene, unit: Unit, state: TaskStatus) -> TaskStatus:
    task = unit.task
    try:
        if task.wait:
            state = {"waitingSince": scene.effects.stamped_now, **state}
            step = (advance_checks if task.wait.condition in IN_POD else advance_sensor)(scene, unit, task.wait, state)
        elif task.run:
            step = advance_child_run(scene, unit, task.run, state)
        else:
            step = scene.follow_job(unit, state)
    except TemplateError as error:
        step = Verdict("Failed", "TemplateError", str(error), final=True)
    if state.get("stopping") in ("Rerun", *_MARKS) and (isinstance(step, Verdict) or not is_under_way(step)):
        # The walk has already passed the rule that a rerun must meet again.
        scene.effects.wake(scene.effects.now)
        ended = state
        if isinstance(step, Verdict):
            ended = settle(state, step, task, scene.effects.now)
            _measure(scene, step)
        return reset(state) if state["stopping"] == "Rerun" else _marked(ended, state["stopping"], scene.effects.now)
    if not isinstance(step, Verdict):
        return step
    if step.output is not None and stored_bytes(scene.status) > MAX_STORED_BYTES:
        message = (
            f"the run's outputs are over the limit of {MAX_STORED_BYTES // 2**20} MiB in all; pass files' names instead"
        )
        step = Verdict("Failed", "RunTooLarge", message, step.exit_code, final=True)
    settled = settle(state, step, task, scene.effects.now)
    _report(scene, unit, settled, step)
    return settled


def _measure(scene: Scene, verdict: Verdict) -> None:
    effects = scene.effects
    effects.measures.append(Measure("task_attempts", label=verdict.outcome))
    if verdict.started_at:
        duration = verdict.ended_at(effects.now) - verdict.started_at
        effects.measures.append(Measure("task_duration", duration.total_seconds()))


def _report(scene: Scene, unit: Unit, settled: TaskStatus, verdict: Verdict) -> None:
    effects = scene.effects
    _measure(scene, verdict)
    if settled["phase"] == "Retrying" and verdict.outcome != "Lost":
        scene.happenings.append(Happening("TaskRetrying", settled["attempt"], verdict.message, unit.task.name))
    if settled["phase"] in ("Failed", "Retrying"):
        cause = settled.get("message", "").partition("\n")[0]
        effects.notices.append(
            Notice(f"Task{settled['phase']}", f"task {unit}, attempt {settled['attempt']}: {cause}", warning=True)
        )
