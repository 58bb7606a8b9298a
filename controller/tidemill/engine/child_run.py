"""The `run` action: a task that starts another workflow and takes its result."""

from datetime import timedelta

from tidemill.api.run import FINISHED, PendingRun
from tidemill.api.task import ChildRun
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, stamp, unstamp
from tidemill.engine import outbox, params, template, work
from tidemill.engine.capacity import PACED
from tidemill.engine.context import Unit, task_budget, waiting_budget
from tidemill.engine.effects import CancelRun
from tidemill.engine.readiness import ready_workflow
from tidemill.engine.records import StoredRun, StoredWorkflow
from tidemill.engine.scene import Scene
from tidemill.engine.schedule import timetable
from tidemill.engine.status import Hold, show, size_of
from tidemill.engine.timetable import Interval
from tidemill.engine.verdict import Verdict

MAX_NESTING = 5
# A cache may hold the parent's status and still lack the child that it names.
_MISSING_FOR = timedelta(seconds=60)


def advance_child_run(scene: Scene, unit: Unit, action: ChildRun, state: TaskStatus) -> TaskStatus | Verdict:
    state = {"startedAt": scene.effects.stamped_now, **state}
    timeout = unit.task.timeout
    if timeout and scene.effects.reached(unstamp(state["startedAt"]) + timeout):
        state.setdefault("stopping", "Timeout")
    child = scene.world.run(state["childRun"]) if "childRun" in state else None
    if child:
        state["childUID"] = child.uid
        state.pop("nextCheckAt", None)
        step = _follow(scene, action, state, child)
    elif "childUID" in state:
        step = _missing(scene, state)
    else:
        step = _create(scene, unit, action, state)
    if not isinstance(step, Verdict):
        show(state, step)
        return state
    if step.outcome == "Succeeded" or "stopping" not in state:
        return step
    if timeout and state["stopping"] == "Timeout":
        return Verdict("Failed", "Timeout", f"stopped after its timeout of {format_duration(timeout)}")
    return Verdict("Cancelled", state["stopping"])


def _follow(scene: Scene, action: ChildRun, state: TaskStatus, child: StoredRun) -> Hold | Verdict:
    phase = child.status.get("phase")
    if phase == "Succeeded" or not action.wait:
        return Verdict("Succeeded", output=child.name)
    if phase in FINISHED:
        return Verdict(
            "Failed", "ChildRunFailed", f"the run {child.name} ended as {phase}: {child.status.get('message', '')}"
        )
    request = f"parent-{state['attempt']}"
    if "stopping" in state and request not in child.spec.get("requests", ()):
        scene.effects.actions.append(CancelRun(child, request))
    held = f", which is queued: {child.status['message']}" if phase == "Queued" and "message" in child.status else ""
    return Hold("ChildRun", f"waiting for the run {child.name}{held}")


def _missing(scene: Scene, state: TaskStatus) -> Hold | Verdict:
    if scene.effects.reached(unstamp(state.setdefault("nextCheckAt", stamp(scene.effects.now + _MISSING_FOR)))):
        return Verdict("Failed", "ChildRunDeleted", f"the run {state['childRun']} was deleted")
    return Hold("ChildRun", f"the run {state['childRun']} seems to have been deleted")


def _create(scene: Scene, unit: Unit, action: ChildRun, state: TaskStatus) -> Hold | Verdict:
    depth = scene.run.spec.get("origin", {}).get("depth", 0) + 1
    if depth > MAX_NESTING:
        return Verdict("Failed", "NestedTooDeep", f"runs may start runs to a depth of {MAX_NESTING}", final=True)
    found = ready_workflow(action.workflow, scene.world)
    # A create whose reply was lost may have landed, so a stopped task still makes sure of its run and then cancels it.
    refused = "childRun" in state and scene.world.refusal(scene.run, state["childRun"])
    if "stopping" in state and ("childRun" not in state or refused or isinstance(found, Hold)):
        return Verdict("Cancelled")
    if isinstance(found, Hold):
        return found
    if "childRun" not in state and scene.stray_children:
        return Hold("PreviousAttempt", "waiting for the runs that an earlier attempt started to be cancelled")
    if "childRun" not in state and scene.effects.must_pause():
        return PACED._replace(reason="ChildRun")
    workflow, plan = found
    table, logical = timetable(plan, workflow.created), unstamp(scene.status["logicalDate"])
    entry = _entry(scene, unit, state, workflow, table.manual(logical) if table else scene.interval)
    entry["spec"]["origin"] |= {"parent": scene.run.name, "depth": depth}
    with waiting_budget() if "childRun" in state else task_budget():
        names = scene.context.names(unit, state["attempt"])
        rendered = template.render_value(action.params or {}, names)
        entry["spec"]["params"], texts = params.for_child(plan.spec.params or {}, rendered)
        if texts:
            entry["spec"]["origin"]["paramsText"] = texts
        work.charge(100 + size_of(entry) // work.CHARACTERS_PER_STEP)
    entry["spec"]["emit"] = scene.run.spec.get("emit", True)
    entry["name"] = state.setdefault("childRun", entry["name"])
    scene.world.run(entry["name"])
    refusal = outbox.deliver([entry], scene.run, workflow, scene.world, scene.effects, awaited=action.wait)
    return refusal or Hold("ChildRun", f"waiting for the run {entry['name']}")


def _entry(scene: Scene, unit: Unit, state: TaskStatus, workflow: StoredWorkflow, interval: Interval) -> PendingRun:
    identity = (scene.run.uid, str(unit), state["attempt"])
    return outbox.pending_run(workflow, "manual", unstamp(scene.status["logicalDate"]), interval, identity)
