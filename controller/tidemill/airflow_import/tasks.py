"""One operator as one task: its action, its items, and the settings that all operators have."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from tidemill.airflow_import import bash, database_use, executor_config, mapping, pods, templates, wrapped
from tidemill.airflow_import.dump import Asset, Operator, kind_of
from tidemill.airflow_import.names import object_name
from tidemill.airflow_import.scope import TaskScope, Unconvertible, duration, present, texts_in
from tidemill.airflow_import.sensors import SENSORS
from tidemill.api.base import Json
from tidemill.engine.template import is_template

_AIRFLOWS_LONGEST_RETRY_DELAY = timedelta(days=1)
# The pod keeps `execution_timeout` itself, from the operator's start. This covers importing Airflow and the DAG file.
_TIME_TO_LOAD = timedelta(minutes=5)
_SAME_DATE = ("{{logical_date}}", "{{execution_date}}", "{{ts}}")
_DOCS = ("doc", "doc_md", "doc_rst", "doc_json", "doc_yaml", "task_display_name", "map_index_template")
_JOINS = ("EmptyOperator", "DummyOperator", "ExternalTaskMarker", "LatestOnlyOperator")
# Such members of a subclass change nothing that a run does.
_ONLY_FOR_DISPLAY = {"operator_extra_links", "get_extra_links", "ui_color", "ui_fgcolor", "operator_name"}


def can_be_wrapped(operator: Operator) -> bool:
    return database_use.OPERATORS.keys().isdisjoint(operator.classes)


def task_fields(scope: TaskScope) -> Json:
    """Raises `Unconvertible`."""
    scope.can_be_wrapped = can_be_wrapped(scope.operator)
    fields = _action(scope)
    if any(name in scope.changed for name in _DOCS):
        scope.note("left out", "its documentation and display name")
    scope.ignore("do_xcom_push", "multiple_outputs", *_DOCS)
    events = wrapped.callbacks(scope)
    # A join cannot fail, and Airflow never starts an EmptyOperator that has no callback for success.
    fields |= present({"airflowCallbacks": "join" not in fields and events})
    if "airflow" in fields or "bash" in fields:
        fields |= executor_config.pod_fields(scope, fields.get("podTemplate", {}))
    fields |= _parallelism(scope, is_mapped="forEach" in fields or "dependsOnEach" in fields)
    return fields | _settings(scope, fields)


def _action(scope: TaskScope) -> Json:
    """The native form where there is an exact one, and else the `airflow` action."""
    workflow, operator = scope.workflow, scope.operator
    if not scope.can_be_wrapped:
        return _native(scope)
    notes = len(workflow.notes)
    if operator.id not in workflow.invalid:
        with suppress(Unconvertible):
            return _native(scope)
    del workflow.notes[notes:]
    workflow.wrapped.add(operator.id)
    return wrapped.action(scope) | mapping.indexes(scope)


def _native(scope: TaskScope) -> Json:
    operator, file = scope.operator, scope.workflow.file
    overrides = [each for each in operator.overrides if each not in _ONLY_FOR_DISPLAY]
    if operator.operator not in _ACTIONS or overrides:
        cure = next((cure for name, cure in database_use.OPERATORS.items() if name in operator.classes), "")
        own = f" has its own {', '.join(overrides)} and" if overrides else ""
        raise Unconvertible(f"{operator.type.strip('_')}{own} needs Airflow's database; {cure}")
    scope.refuse("move that code into a task of its own", "pre_execute", "post_execute")
    if "on_execute_callback" in scope.changed:
        scope.ignore("on_execute_callback")
        scope.inexact("on_execute_callback is left out")
    if (
        scope.can_be_wrapped
        and scope.values.get("on_success_callback")
        and operator.operator in (*_JOINS, "BashOperator")
    ):
        raise Unconvertible("its callback would need a second pod")
    items, fields = mapping.fixed_items(scope), _ACTIONS[operator.operator](scope)
    if items and "forEach" in fields:
        raise Unconvertible("it is mapped and has a list of its own; write one forEach over both")
    if scope.can_be_wrapped and "join" not in fields:
        if unread := set(scope.unread()) - set(file.dump.common_settings):
            raise Unconvertible(f"{', '.join(unread)} has no counterpart")
        if file.reads.decide_in_pod and not {"delay", "until"} & {*fields.get("wait", ())}:
            raise Unconvertible("its text may be made from a Variable, a connection or a secret")
        folders = [f"{each}/" for each in file.source.import_path]
        if any(folder in f"{text}/" or f"{folder[:-1]} " in text for text in texts_in(fields) for folder in folders):
            raise Unconvertible("it names a file of the project by its place on this machine")
    if file.reads.reveals([items, fields.get("run", {}).get("params"), fields.get("wait", {}).get("until")]):
        raise Unconvertible("it holds the value of a Variable, a connection or a secret; pass the name in its place")
    return fields | items


def _trigger(scope: TaskScope) -> Json:
    target, conf = scope["trigger_dag_id"], scope["conf"] or {}
    if not isinstance(target, str) or is_template(target) or not isinstance(conf, dict):
        raise Unconvertible("trigger_dag_id or the keys of conf are not fixed; give them as they are")
    date = scope["logical_date"] or scope["execution_date"]
    if not isinstance(date, str) or date.replace(" ", "") not in _SAME_DATE:
        scope.note("difference", "the new run takes this run's logical date")
    for name, usual in (("allowed_states", ["success"]), ("failed_states", ["failed"])):
        if scope.values.get(name) == usual:
            scope.ignore(name)
    scope.ignore("poke_interval", "deferrable", "durable", "execution_date")
    run = {"workflow": object_name(target), **present({"params": templates.value(scope, conf)})}
    return {"run": run | {"wait": bool(scope["wait_for_completion"])}}


def _subdag(scope: TaskScope) -> Json:
    """The SubDAG is a workflow of its own, which has no schedule."""
    scope.ignore("subdag", "session", "poke_interval", "mode")
    if scope.values.get("retries"):
        scope.note("difference", "a retry repeats the whole SubDAG, and not only its failed tasks")
    name, conf = f"{scope.workflow.dag.id}.{scope.operator.id}", scope.literal("conf") or {}
    return {"run": {"workflow": object_name(name), **present({"params": conf})}}


def _marker(scope: TaskScope) -> Json:
    scope.ignore("external_task_id", "execution_date", "logical_date", "recursion_depth")
    scope.note("difference", f"rerunning it does not rerun the task of {scope['external_dag_id']}")
    return {"join": True}


def _join(scope: TaskScope) -> Json:
    return {"join": True}


_ACTIONS: dict[str, Callable[[TaskScope], Json]] = {
    "BashOperator": bash.bash,
    "KubernetesPodOperator": pods.pod,
    "TriggerDagRunOperator": _trigger,
    "SubDagOperator": _subdag,
    **dict.fromkeys(_JOINS, _join),
    "ExternalTaskMarker": _marker,
    **SENSORS,
}


def _parallelism(scope: TaskScope, *, is_mapped: bool) -> Json:
    limits, workflow = [scope["max_active_tis_per_dagrun"]], scope.workflow
    across_runs = scope["max_active_tis_per_dag"] or scope["task_concurrency"]
    scope.ignore("task_concurrency")
    if across_runs and workflow.values.get("max_active_runs") == 1:
        limits.append(across_runs)
    elif across_runs and scope.values.get("pool") in (None, "default_pool"):
        scope.values |= {"pool": (pool := f"{workflow.dag.id}.{scope.operator.id}"), "pool_slots": 1}
        workflow.own_pools[pool] = across_runs
    elif across_runs:
        scope.note("difference", "max_active_tis_per_dag limits each run by itself, since the task has a pool already")
        limits.append(across_runs)
    return present({"parallelism": is_mapped and min(filter(None, limits), default=None)})


def _settings(scope: TaskScope, action: Json) -> Json:
    rule, pool, workflow = scope["trigger_rule"], scope["pool"], scope.workflow
    fields = {
        "triggerRule": rule != "all_success" and not scope.values.get("is_teardown") and rule,
        "dependsOnPast": scope["depends_on_past"],
        "outlets": _outlets(scope),
    }
    if "join" in action:
        scope.ignore("retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay", "execution_timeout")
        scope.ignore("pool_slots")
        return present(fields)
    if "wait" not in action and (limit := scope["execution_timeout"]):
        fields["timeout"] = duration(limit + _TIME_TO_LOAD if "airflow" in action else limit)
    if pool and pool != "default_pool":
        slots = scope["pool_slots"]
        workflow.pools[pool] = max(workflow.pools.get(pool, 1), slots)
        fields |= {"pool": object_name(pool), "poolSlots": slots > 1 and slots}
    return present(fields | _retries(scope))


def _retries(scope: TaskScope) -> Json:
    retries, delay, longest = scope.literal("retries"), scope["retry_delay"], scope["max_retry_delay"]
    factor = 2 if scope["retry_exponential_backoff"] is True else scope["retry_exponential_backoff"] or 1
    if not retries:
        return {}
    fields = {"retries": retries, "retryDelay": duration(delay)}
    if factor == 1:
        return fields
    scope.note("difference", "retries back off without Airflow's jitter, which makes a wait up to twice as long")
    return fields | {"retryBackoff": factor, "maxRetryDelay": duration(longest or _AIRFLOWS_LONGEST_RETRY_DELAY)}


def _outlets(scope: TaskScope) -> list[str]:
    outlets = []
    for each in scope["outlets"] or ():
        if isinstance(each, Asset) or "Alias" in kind_of(each):
            outlets.append(scope.workflow.dataset(each))
        else:
            scope.note("difference", f"the outlet {kind_of(each)} is left out")
    return outlets
