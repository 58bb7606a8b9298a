"""Whether a workflow can run: its own definition, and what that needs of the namespace."""

from collections import deque

from tidemill.api.reasons import Reason
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import Cause
from tidemill.engine.plan.plan import Plan

# How many workflows downstream of one are searched for a way back to it.
_MOST_SEARCHED = 100


def fault_of(workflow: StoredWorkflow, view: ClusterView) -> Cause | None:
    plan = view.definition(workflow).plan
    if isinstance(plan, Invalid):
        return Cause(Reason.INVALID, str(plan))
    if missing := [name for name in plan.datasets if not view.dataset(name, with_status=False)]:
        message = f"there is no Dataset named {', '.join(missing)} in this namespace; apply it"
        return Cause(Reason.DATASET_NOT_FOUND, message)
    if loop := _trigger_loop(workflow, plan, view):
        message = (
            f"these workflows would trigger each other for ever: {' -> '.join(loop)}. Remove an outlet or a dataset"
        )
        return Cause(Reason.TRIGGER_LOOP, message)
    return None


def valid_workflow(name: str, view: ClusterView, *, with_status: bool = False) -> tuple[StoredWorkflow, Plan] | Cause:
    workflow = view.workflow(name, with_status=with_status)
    if workflow is None:
        return Cause(Reason.WORKFLOW_NOT_FOUND, f'waiting for a Workflow named "{name}" in this namespace')
    plan = view.definition(workflow).plan
    return _not_ready(name, str(plan)) if isinstance(plan, Invalid) else (workflow, plan)


def ready_workflow(name: str, view: ClusterView) -> tuple[StoredWorkflow, Plan] | Cause:
    found = valid_workflow(name, view)
    fault = None if isinstance(found, Cause) else fault_of(found[0], view)
    return _not_ready(name, fault.message) if fault else found


def _not_ready(name: str, why: str) -> Cause:
    return Cause(Reason.WORKFLOW_NOT_READY, f'the workflow "{name}" is not ready: {why}')


def _trigger_loop(workflow: StoredWorkflow, plan: Plan, view: ClusterView) -> list[str] | None:
    if not _triggered_by(plan, set(plan.datasets)):
        return None
    plans, routes, queue, loop = {workflow.name: plan}, {workflow.name: [workflow.name]}, deque([workflow.name]), None
    outlets: dict[str, list[str]] = {}
    while queue and len(outlets) < _MOST_SEARCHED:
        name = queue.popleft()
        outlets[name] = _outlets(plans[name], view)
        for consumer, _ in (link for outlet in outlets[name] for link in view.linked("consumes", outlet)):
            if consumer.name == workflow.name:
                loop = loop or [*routes[name], workflow.name]
            elif consumer.name not in plans and (found := current_plan(consumer.name, view)):
                plans[consumer.name], routes[consumer.name] = found, [*routes[name], consumer.name]
                queue.append(consumer.name)
    # A loop that also needs a tick, or an event from outside it, comes to rest by itself.
    while loop and workflow.name in outlets:
        produced = {outlet for each in outlets.values() for outlet in each}
        sustained = {name: each for name, each in outlets.items() if _triggered_by(plans[name], produced)}
        if len(sustained) == len(outlets):
            return loop
        outlets = sustained
    return None


def _outlets(plan: Plan, view: ClusterView) -> list[str]:
    """The plan's own outlets, and those of the workflows that its `run` tasks start."""
    plans, seen = [plan], set[str]()
    for each in plans:
        for child in (task.run.workflow for task in each.tasks.values() if task.run):
            if child not in seen and len(seen) < _MOST_SEARCHED and (found := current_plan(child, view)):
                seen.add(child)
                plans.append(found)
    return sorted({outlet for each in plans for outlet in each.outlets})


def current_plan(name: str, view: ClusterView) -> Plan | None:
    """The plan of the Workflow of this name, if it exists and is valid."""
    found = valid_workflow(name, view)
    return None if isinstance(found, Cause) else found[1]


def _triggered_by(plan: Plan, datasets: set[str]) -> bool:
    schedule = plan.spec.schedule
    if not schedule or not schedule.datasets or schedule.combine == "And":
        return False
    trigger = schedule.datasets
    return datasets.issuperset(trigger.all or ()) and not datasets.isdisjoint(trigger.any or datasets)
