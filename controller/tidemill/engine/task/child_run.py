"""The `run` action: a task that starts another workflow and takes its result."""

from datetime import timedelta
from functools import partial

from tidemill.api.base import WaitingFor
from tidemill.api.limits import MAX_CHILD_RUN_DEPTH
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task import ChildRun
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.engine import template
from tidemill.engine.cluster import run_outbox
from tidemill.engine.cluster.decision import CancelRun, Effects
from tidemill.engine.cluster.links import awaiting_parent
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import ready_workflow
from tidemill.engine.common import metering
from tidemill.engine.common.status import Cause, set_reason, size_of
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.plan import params
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.task.capacity import PACED
from tidemill.engine.task.for_each import with_instances
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import task_budget, waiting_budget

# A cache may hold the parent's status and still lack the child that it names.
_MISSING_FOR = timedelta(seconds=60)
_PARENT_ENDED = "parent-ended"
# The watch of runs keeps no order between objects, so a new child may show before its parent.
_WATCH_LAG = timedelta(seconds=10)


def advance_child_run(run_pass: RunPass, instance: TaskInstance, status: TaskStatus) -> TaskStatus | Verdict:
    """Create the child run, follow it to its result, or cancel it if the task is being stopped."""
    status = {"startedAt": run_pass.effects.timestamp, **status}
    action, timeout = instance.task.run, instance.task.timeout
    assert action
    if timeout and run_pass.effects.reached(parse_time(status["startedAt"]) + timeout):
        status.setdefault("stopping", Reason.TIMEOUT)
    child = run_pass.view.run(status["childRun"]) if "childRun" in status else None
    if child and not _is_child(child, run_pass.run, action):
        message = f"another run has taken the name {child.name}, which was meant for this task's; rerun the task"
        step: Cause | Verdict = Verdict("Failed", Reason.CHILD_RUN_FAILED, message)
    elif child:
        status["childUID"] = child.uid
        status.pop("nextCheckAt", None)
        step = _follow(run_pass, action, status, child)
    elif "childUID" in status:
        step = _missing(run_pass, status)
    else:
        step = _create(run_pass, instance, action, status)
    if not isinstance(step, Verdict):
        set_reason(status, step)
        return status
    if step.outcome == "Succeeded" or "stopping" not in status:
        return step
    if timeout and status["stopping"] == Reason.TIMEOUT:
        message = f"stopped after its timeout of {format_duration(timeout)}"
        return Verdict("Failed", Reason.TIMEOUT, message, waiting_for=step.waiting_for)
    return Verdict("Cancelled", CopiedReason(status["stopping"]), waiting_for=step.waiting_for)


def _is_child(run: StoredRun, parent: StoredRun, action: ChildRun) -> bool:
    """A child's name can be foreseen, and a run of a starter's choice must not stand in for one with an approval."""
    return bool(run.spec["workflow"] == action.workflow and run.spec.get("origin", {}).get("parent") == parent.name)


def _follow(run_pass: RunPass, action: ChildRun, status: TaskStatus, child: StoredRun) -> Cause | Verdict:
    phase, awaited = child.status.get("phase"), WaitingFor(kind="WorkflowRun", names=[child.name])
    if phase == "Succeeded" or not action.wait:
        return Verdict("Succeeded", output=child.name)
    if phase in FINISHED:
        message = f"the run {child.name} ended as {phase}: {child.status.get('message', '')}"
        return Verdict("Failed", Reason.CHILD_RUN_FAILED, message, waiting_for=awaited)
    request = f"parent-{status['attempt']}"
    if "stopping" in status and request not in child.spec.get("requests", ()):
        run_pass.effects.actions.append(CancelRun(child, request))
    queued = f", which is queued: {child.status['message']}" if phase == "Queued" and "message" in child.status else ""
    return Cause(Reason.CHILD_RUN, f"waiting for the run {child.name}{queued}", awaited)


def _missing(run_pass: RunPass, status: TaskStatus) -> Cause | Verdict:
    status.setdefault("nextCheckAt", format_time(run_pass.effects.now + _MISSING_FOR))
    if run_pass.effects.reached(parse_time(status["nextCheckAt"])):
        return Verdict("Failed", Reason.CHILD_RUN_DELETED, f"the run {status['childRun']} was deleted")
    return Cause(Reason.CHILD_RUN, f"the run {status['childRun']} seems to have been deleted")


def _create(run_pass: RunPass, instance: TaskInstance, action: ChildRun, status: TaskStatus) -> Cause | Verdict:
    depth = run_pass.run.spec.get("origin", {}).get("depth", 0) + 1
    if depth > MAX_CHILD_RUN_DEPTH:
        message = f"runs may start runs to a depth of {MAX_CHILD_RUN_DEPTH}"
        return Verdict("Failed", Reason.NESTED_TOO_DEEP, message, final=True)
    found = ready_workflow(action.workflow, run_pass.view)
    # A create whose reply was lost may have landed, so a stopped task still makes sure of its run and then cancels it.
    refused = "childRun" in status and run_pass.view.refusal(run_pass.run, status["childRun"])
    if "stopping" in status and ("childRun" not in status or refused or isinstance(found, Cause)):
        return Verdict("Cancelled")
    if isinstance(found, Cause):
        return found
    strays = partial(_stray_children, run_pass.run, run_pass.run.status, run_pass.view)
    if "childRun" not in status and metering.meter().once(_stray_children, strays):
        return Cause(Reason.PREVIOUS_ATTEMPT, "waiting for the runs that an earlier attempt started to be cancelled")
    if "childRun" not in status and run_pass.effects.must_pause():
        return PACED._replace(reason=Reason.CHILD_RUN)
    workflow, plan = found
    table, logical = timetable(plan, workflow.created), parse_time(run_pass.status["logicalDate"])
    interval = table.manual(logical) if table else run_pass.interval
    identity = (run_pass.run.uid, str(instance.ref), status["attempt"])
    entry = run_outbox.pending_run(workflow, "manual", logical, interval, identity)
    entry["spec"]["origin"] |= {"parent": run_pass.run.name, "depth": depth}
    with waiting_budget() if "childRun" in status else task_budget():
        names = run_pass.context.names(instance, status["attempt"])
        rendered = template.render_value(action.params or {}, names)
        entry["spec"]["params"], texts = params.for_child(plan.spec.params or {}, rendered)
        if texts:
            entry["spec"]["origin"]["paramsText"] = texts
        metering.charge(100 + size_of(entry) // metering.CHARACTERS_PER_STEP)
    entry["spec"]["emit"] = run_pass.run.spec.get("emit", True)
    entry["name"] = status.setdefault("childRun", entry["name"])
    refusal = run_outbox.deliver(run_pass.this, [entry], workflow, awaited=action.wait)
    awaited = WaitingFor(kind="WorkflowRun", names=[entry["name"]])
    return refusal or Cause(Reason.CHILD_RUN, f"waiting for the run {entry['name']}", awaited)


def _stray_children(run: StoredRun, status: RunStatus, view: ClusterView) -> list[StoredRun]:
    """Child runs that still run although the task that waited for them is no more, as after `RunTooLarge`."""
    children = view.linked("is awaited by", run.first_uid)
    if not children:
        return []
    unfinished = (task for task in status.get("tasks", {}).values() if task["phase"] not in FINISHED)
    awaited = {each.get("childRun") for task in unfinished for each in with_instances(task)}
    return [child for child, _ in children if child.name not in awaited]


def cancel_stray_children(this: Pass[RunStatus]) -> None:
    """A run whose parent was deleted cancels itself."""
    run, status, view, effects = this
    itself = [run] if _parent_was_deleted(run, view, effects) else []
    for child in (*itself, *_stray_children(run, status, view)):
        if _PARENT_ENDED not in child.spec.get("requests", ()):
            effects.actions.append(CancelRun(child, _PARENT_ENDED))


def _parent_was_deleted(run: StoredRun, view: ClusterView, effects: Effects) -> bool:
    uid, name = awaiting_parent(run), run.spec.get("origin", {}).get("parent")
    if not uid or not name:
        return False
    parent = view.run(name, with_status=False)
    return (parent is None or parent.first_uid != uid) and effects.reached(run.created + _WATCH_LAG)
