"""One operator as one task: its action, its items, and the settings that all operators have."""

from collections.abc import Callable
from datetime import timedelta
from itertools import product

from tidemill.airflow_import import bash, pods, templates, xcom
from tidemill.airflow_import.dump import Asset, Expression, XCom, kind_of
from tidemill.airflow_import.names import object_name
from tidemill.airflow_import.python import python
from tidemill.airflow_import.scope import TaskScope, Unconvertible, duration, literal, present
from tidemill.airflow_import.sensors import SENSORS
from tidemill.api.base import Json
from tidemill.api.limits import MAX_FOR_EACH_ITEMS
from tidemill.engine.template import is_template

_AIRFLOWS_LONGEST_RETRY_DELAY = timedelta(days=1)
_SAME_DATE = ("{{logical_date}}", "{{execution_date}}", "{{ts}}")
_MAPPABLE = ("bash_command", "op_args", "op_kwargs", "image", "filepath", "bucket_key", "endpoint", "target_time")
_DOCS = ("doc", "doc_md", "doc_rst", "doc_json", "doc_yaml", "task_display_name", "map_index_template")


def task_fields(scope: TaskScope) -> Json:
    """Raises `Unconvertible`."""
    operator = scope.operator
    if operator.operator not in _ACTIONS:
        name = operator.type.strip("_")
        raise Unconvertible(f"{name} has no counterpart; write it as a `call`, a script or a `wait`")
    if operator.overrides:
        own = ", ".join(operator.overrides)
        raise Unconvertible(f"{operator.type} has its own {own}, so it is no {operator.operator}; write it as a `call`")
    scope.refuse("move that code into the task", "pre_execute", "post_execute")
    items = _expand(scope)
    fields = _ACTIONS[operator.operator](scope)
    if items and "forEach" in fields:
        raise Unconvertible("it is mapped and has a list of its own; write one forEach over both")
    if any(name in scope.changed for name in _DOCS):
        scope.note("left out", "its documentation and display name")
    scope.ignore("do_xcom_push", "multiple_outputs", *_DOCS)
    items |= _parallelism(scope, is_mapped=bool(items) or "forEach" in fields)
    return fields | items | _settings(scope, has_attempts="join" not in fields, is_sensor="wait" in fields)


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


def _join(scope: TaskScope) -> Json:
    return {"join": True}


_ACTIONS: dict[str, Callable[[TaskScope], Json]] = {
    "BashOperator": bash.bash,
    "@task.bash": bash.decorated_bash,
    "KubernetesPodOperator": pods.pod,
    "TriggerDagRunOperator": _trigger,
    **dict.fromkeys(("EmptyOperator", "DummyOperator", "ExternalTaskMarker", "LatestOnlyOperator"), _join),
    **dict.fromkeys(xcom.PYTHON, python),
    **SENSORS,
}


def _expand(scope: TaskScope) -> Json:
    """The `forEach` of a mapped task. What it maps over becomes an expression on `item`."""
    given, is_decorated = scope.operator.expand, scope.operator.operator.startswith("@")
    if given is None:
        return {}
    if isinstance(given, dict) and len(given) == 1:
        [(name, items)] = given.items()
        mapped = {name: Expression("item")}
    else:
        items = _combinations(given) if isinstance(given, dict) else given
        if not isinstance(items, list) or not all(isinstance(each, dict) and {*each} == {*items[0]} for each in items):
            raise Unconvertible("the arguments that it maps over are not known until it runs; map over one list")
        mapped = {name: Expression(f"item[{name!r}]") for each in items[:1] for name in each}
    if is_decorated:
        scope.values["op_kwargs"] = (scope.values.get("op_kwargs") or {}) | mapped
    elif fixed := [name for name in mapped if name not in _MAPPABLE]:
        raise Unconvertible(f"it maps over {', '.join(fixed)}; write a forEach that puts `item` into a template")
    else:
        scope.values |= mapped
    if isinstance(items, XCom | Expression):
        return {"forEach": templates.expression(scope, items)}
    if is_template(str(literal(items, "what it maps over"))):
        raise Unconvertible("it maps over templates; write forEach as one expression")
    return {"forEach": [list(each) for each in items.items()] if isinstance(items, dict) else items}


def _combinations(lists: Json) -> list[Json] | None:
    if not all(isinstance(each, list) for each in lists.values()):
        return None
    # One more than the limit is enough to have it refused.
    rows = zip(range(MAX_FOR_EACH_ITEMS + 1), product(*lists.values()), strict=False)
    return [dict(zip(lists, row, strict=True)) for _, row in rows]


def _parallelism(scope: TaskScope, *, is_mapped: bool) -> Json:
    limits = [scope["max_active_tis_per_dagrun"]]
    if is_mapped and (across_runs := scope["max_active_tis_per_dag"]):
        scope.note("difference", "max_active_tis_per_dag limits each run by itself; to limit all together, use a Pool")
        limits.append(across_runs)
    return present({"parallelism": is_mapped and min(filter(None, limits), default=None)})


def _settings(scope: TaskScope, *, has_attempts: bool, is_sensor: bool) -> Json:
    rule, pool, workflow = scope["trigger_rule"], scope["pool"], scope.workflow
    fields = {
        "triggerRule": rule != "all_success" and not scope.values.get("is_teardown") and rule,
        "dependsOnPast": scope["depends_on_past"],
        "outlets": _outlets(scope),
    }
    if not has_attempts:
        scope.ignore("retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay", "execution_timeout")
        scope.ignore("pool_slots")
        return present(fields)
    if not is_sensor and (limit := scope["execution_timeout"]):
        fields["timeout"] = duration(limit)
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
