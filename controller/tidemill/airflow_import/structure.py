"""What follows from the whole graph: groups, teardowns, the run's result and priorities."""

from tidemill.airflow_import import xcom
from tidemill.airflow_import.dump import Operator
from tidemill.airflow_import.names import group_name, task_name
from tidemill.airflow_import.scope import DagScope, TaskScope, Unconvertible, present, reachable
from tidemill.api.base import Json

_PASS_FAILURE_ON = ("all_success", "none_failed", "none_failed_min_one_success")


def group_path(scope: DagScope, group: str) -> str:
    """Dots nest groups here, while Airflow's ids lack the parent's if it has `prefix_group_id=False`."""
    parent = scope.groups[group].parent
    if not parent:
        return group_name(group)
    return f"{group_path(scope, parent)}.{group_name(group.removeprefix(f'{parent}.'))}"


def groups(scope: DagScope) -> list[Json]:
    used = {name for task in scope.dag.tasks for name in scope.groups_around(task.id)}
    paths = {name: group_path(scope, name) for name in scope.groups if name in used}
    for name, path in paths.items():
        if path != group_name(name):
            scope.note("difference", f"the group {name} is called {path}; use that name in other workflows' sensors")
    return [{"name": path} for path in sorted(paths.values())]


def require_plain_groups(scope: TaskScope) -> None:
    for name in scope.workflow.groups_around(scope.operator.id):
        if scope.workflow.groups[name].type not in ("TaskGroup", "MappedTaskGroup"):
            raise Unconvertible(f"its group {name} repeats, which no group here does; put the loop into one task")


def teardown(scope: TaskScope) -> Json:
    scope.ignore("is_setup", "on_failure_fail_dagrun")
    if not scope["is_teardown"]:
        return {}
    setups = [each for each in scope.operator.upstream if scope.workflow.operators[each].values.get("is_setup")]
    scope.note("difference", "the teardown also runs after a cancel or a timeout, and is Skipped if no setup succeeded")
    when = " or ".join(f"{xcom.reference(each)}.phase == 'Succeeded'" for each in setups)
    return {"cleanup": present({"of": [task_name(each) for each in setups]}), **present({"when": when})}


def allowed_to_fail(scope: DagScope) -> set[str]:
    """Airflow judges a run by its last tasks alone. That matters only where a failure may not reach them."""
    tasks = scope.dag.tasks
    if all(each.values["trigger_rule"] in _PASS_FAILURE_ON for each in tasks):
        return set()
    counted = {each.id for each in tasks if not _is_ignored_teardown(each)}
    last = {name for name in counted if counted.isdisjoint(scope.downstream[name])}
    return set(scope.operators) - (last or {name for name, after in scope.downstream.items() if not after})


def _is_ignored_teardown(task: Operator) -> bool:
    return bool(task.values.get("is_teardown") and not task.values.get("on_failure_fail_dagrun"))


def priority(scope: TaskScope) -> int:
    """Airflow's total weight."""
    workflow, rule = scope.workflow, scope.values.get("weight_rule")
    rule = rule if isinstance(rule, str) else getattr(rule, "kind", "").lower().removeprefix("_")
    edges = {"downstream": workflow.downstream, "upstream": workflow.upstream}
    others = [name for side in edges if rule.startswith(side) for name in reachable(edges[side], scope.operator.id)]
    if rule.startswith(("absolute", *edges)):
        scope.ignore("weight_rule")
    return int(scope["priority_weight"] + sum(workflow.operators[name].values["priority_weight"] for name in others))
