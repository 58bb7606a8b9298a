"""Airflow's deciding tasks skip others. Here each of those others gets a `when` that reads the decision."""

from collections.abc import Iterator

from tidemill.airflow_import import xcom
from tidemill.airflow_import.dump import Operator
from tidemill.airflow_import.scope import DagScope, reachable

_BRANCHES = {"BranchMixIn", "BaseBranchOperator", "BranchPythonOperator", "BranchSQLOperator"}


def conditions(scope: DagScope) -> dict[str, str]:
    """The `when` of each task that needs one."""
    found: dict[str, list[str]] = {}
    for decider in scope.dag.tasks:
        for task in _may_skip(scope, decider):
            if not scope.operators[task].values.get("is_teardown"):
                found.setdefault(task, []).append(_not_skipped(scope, decider.id, task))
    return {
        task: " and ".join(f"({each})" for each in every) if every[1:] else every[0] for task, every in found.items()
    }


def _may_skip(scope: DagScope, decider: Operator) -> Iterator[str]:
    # Every sensor of Airflow 2 inherits the means to skip, which Airflow's own never use.
    is_plain_sensor = "BaseSensorOperator" in decider.classes and not decider.methods
    if "SkipMixin" not in decider.classes or is_plain_sensor or decider.operator == "ExternalTaskSensor":
        return
    if not _BRANCHES.isdisjoint(decider.classes) and not decider.methods:
        yield from scope.downstream[decider.id]
        return
    for task in reachable(scope.downstream, decider.id):
        # Further down, the default rule passes a skip on by itself, unless the user's own code picks the tasks.
        is_strict = scope.operators[task].values["trigger_rule"] == "all_success"
        if decider.id in scope.upstream[task] or not is_strict or decider.methods:
            yield task


def _not_skipped(scope: DagScope, decider: str, task: str) -> str:
    reference = xcom.reference(decider)
    if decider not in scope.wrapped:
        # Of the deciding tasks, only LatestOnlyOperator is native.
        is_latest = "is_latest or trigger == 'manual'"
        is_strict = scope.operators[task].values["trigger_rule"] == "all_success"
        return is_latest if is_strict else f"{reference}.phase != 'Succeeded' or {is_latest}"
    if not scope.is_mapped(decider):
        return f"{task!r} not in ({reference}.output or {{}}).get('$skipped', [])"
    if scope.mapped_group(decider) and scope.mapped_group(decider) == scope.mapped_group(task):
        return f"{task!r} not in ({reference}.output[index] or {{}}).get('$skipped', [])"
    each = f"({reference}.output or []) | select | map(attribute='$skipped', default=[])"
    return f"{task!r} not in ({each} | sum(start=[]))"
