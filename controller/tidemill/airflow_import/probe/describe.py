"""A loaded DAG and its tasks as JSON."""

from __future__ import annotations

import datetime
import importlib.metadata
import inspect
import traceback
from collections.abc import Mapping
from typing import Any

from tidemill.airflow_import.probe.encoding import ARGUMENTS, describe_function, encode, fields_of
from tidemill.airflow_import.probe.versions import find, is_airflows

_NOT_SETTINGS = {"self", "dag", "dag_id", "task_id", "task_group", "default_args", "params", "kwargs_to_upstream"}
_ROLES = ("is_setup", "is_teardown", "on_failure_fail_dagrun")
# Airflow 2 gives these settings of a DAG as properties.
_DAG_PROPERTIES = ("description", "max_active_tasks", "default_view", "access_control")
_DEFAULTS: dict[type, dict[str, Any]] = {}
# The runs of a custom timetable are listed this far ahead, which takes in a leap year and every holiday.
_SAMPLED_AHEAD = datetime.timedelta(days=4 * 366)
_MOST_SAMPLED_RUNS = 20_000


def record_arguments(base_operator: Any) -> None:
    """Have each operator note what its constructors were given, since some store an argument under another name."""
    set_attribute = base_operator.__setattr__

    def noting(task: Any, name: str, value: Any) -> None:
        # The innermost constructor begins by setting `task_id`, with those of the subclasses still on the stack.
        for frame, _ in traceback.walk_stack(inspect.currentframe()) if name == "task_id" else ():
            if frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is task:
                names, _, _, values = inspect.getargvalues(frame)
                given = {each: values.get(each) for each in names if each not in _NOT_SETTINGS}
                vars(task)[ARGUMENTS] = {**given, **vars(task).get(ARGUMENTS, {})}
        set_attribute(task, name, value)

    base_operator.__setattr__ = noting


def record_expansions(mapped_group: Any, expansions: dict[int, Any]) -> None:
    """A mapped group has no public attribute for what it maps over, so its constructor's argument is noted."""
    construct = mapped_group.__init__

    def noting(group: Any, *args: Any, **kwargs: Any) -> None:
        expansions[id(group)] = kwargs["expand_input"].value
        construct(group, *args, **kwargs)

    mapped_group.__init__ = noting


def describe_size(given: Any) -> Any:
    """What `expand` or `expand_kwargs` was given, with each fixed list as its length."""

    def size(values: Any) -> Any:
        return len(values) if isinstance(values, (list, tuple, range, Mapping)) else encode(values)

    return [size(each) for each in given.values()] if isinstance(given, dict) else [size(given)]


def defaults_of(kind: type) -> dict[str, Any]:
    """The arguments of Airflow's own constructors in this class, with their defaults."""
    if kind in _DEFAULTS:
        return _DEFAULTS[kind]
    defaults = _DEFAULTS[kind] = {}
    for each in reversed(kind.__mro__):
        if is_airflows(each) and "__init__" in vars(each):
            for name, parameter in inspect.signature(vars(each)["__init__"]).parameters.items():
                if name not in _NOT_SETTINGS and parameter.kind not in (
                    parameter.VAR_KEYWORD,
                    parameter.VAR_POSITIONAL,
                ):
                    defaults[name] = None if parameter.default is parameter.empty else parameter.default
    return defaults


def settings_of(stored: Mapping[str, Any], defaults: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting's value, and which of them are neither the default nor what a bare object has."""
    values, changed = {}, []
    for name, default in defaults.items():
        value = stored.get(name, default)
        values[name] = encode(value)
        known = [default, usual.get(name, default)]
        same = any(value is each or (values[name] or None) == (comparable(each) or None) for each in known)
        if not same:
            changed.append(name)
    return {"values": values, "changed": changed}


def comparable(default: Any) -> Any:
    """Two objects of a type that cannot be looked into may differ, unless they are Airflow's own and hold nothing."""
    encoded = encode(default)
    unknown = isinstance(encoded, dict) and encoded.get("$") == "opaque"
    return {"$": "unequal"} if unknown and (not is_airflows(type(default)) or fields_of(default)) else encoded


def describe_params(params: Any) -> dict[str, Any]:
    described = {}
    for name in params or ():
        param = params.get_param(name) if hasattr(params, "get_param") else params[name]
        value = getattr(param, "value", param)
        described[name] = {
            "default": encode(value),
            "required": type(value).__name__ == "ArgNotSet",
            "description": getattr(param, "description", None),
            "rules": encode(getattr(param, "schema", {})),
        }
    return described


def describe_task(task: Any, bare: Any) -> dict[str, Any]:
    mapped = hasattr(task, "partial_kwargs")
    kind = task.operator_class if mapped else type(task)
    parent = next(each for each in kind.__mro__ if is_airflows(each))
    own = kind.__mro__[: kind.__mro__.index(parent)]
    overrides = {
        name
        for each in own
        for name, member in vars(each).items()
        if hasattr(parent, name) and not name.startswith("__") and (callable(member) or hasattr(member, "__get__"))
    }
    if not set(getattr(parent, "template_fields", ())) <= set(kind.template_fields):
        overrides.add("template_fields")
    usual, expand, size = fields_of(bare), None, None
    if mapped:
        stored = {**usual, "python_callable": getattr(task, "python_callable", None), **task.partial_kwargs}
        stored["multiple_outputs"] = getattr(task, "multiple_outputs", False)
        stored.update({name: stored.get(name) or getattr(task, name) for name in ("start_date", "end_date")})
        given = getattr(task, "op_kwargs_expand_input", task.expand_input).value
        expand, size = encode(given), describe_size(given)
        # A mapped task's constructor has yet to run, so what it would pass on is unknown.
        overrides.update("__init__" for each in own if "__init__" in vars(each))
    else:
        stored = fields_of(task)
    stored.update({name: getattr(task, name, False) for name in _ROLES})
    decorator = str(vars(parent).get("custom_operator_name"))
    methods = [member for each in own for name, member in vars(each).items() if name != "__init__"]
    defaults = {**defaults_of(kind), **dict.fromkeys(_ROLES, False)}
    return {
        "id": task.task_id,
        "type": kind.__name__,
        "operator": decorator if decorator.startswith("@") else parent.__name__,
        "overrides": sorted(overrides),
        "upstream": sorted(task.upstream_task_ids),
        "group": getattr(task.task_group, "group_id", None),
        "params": describe_params(task.params),
        "expand": expand,
        "size": size,
        "classes": [each.__name__ for each in kind.__mro__],
        "methods": [describe_function(each) for each in methods if inspect.isfunction(each)],
        "own_values": encode({name: each for name, each in stored.items() if own and name not in (*defaults, *usual)}),
        **settings_of(stored, defaults, usual),
    }


def dag_fields(dag: Any) -> dict[str, Any]:
    return {**fields_of(dag), **{name: getattr(dag, name, None) for name in _DAG_PROPERTIES}}


def sample_runs(dag: Any) -> list[list[float]]:
    """The start, end and due time of the runs that a timetable gives when it catches up."""
    starts = [each.start_date for each in (dag, *dag.tasks) if each.start_date]
    now = find("pendulum:now")[0]("UTC")
    first = find("pendulum:instance")[0](min(starts, default=now))
    restriction = find("airflow.timetables.base:TimeRestriction")[0](first, None, True)
    runs: list[list[float]] = []
    last = None
    while len(runs) < _MOST_SAMPLED_RUNS:
        run = dag.timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        if run is None:
            # No cron or period ends by itself.
            return []
        last = run.data_interval
        runs.append([each.timestamp() for each in (last.start, last.end, run.run_after)])
        if run.run_after > max(now, first) + _SAMPLED_AHEAD:
            break
    return runs


def describe_timetable(dag: Any) -> Any:
    """A timetable that is not known by its fields is described by its runs."""
    table, described = dag.timetable, encode(dag.timetable)
    by_months = "relativedelta" in str(described)
    if (is_airflows(type(table)) and not by_months) or not hasattr(table, "next_dagrun_info"):
        return described
    try:
        runs = sample_runs(dag)
    except Exception:
        runs = []
    return {"$": "sampled", "kind": type(table).__name__, "runs": runs}


class Describer:
    """Must be made before any DAG file is loaded."""

    def __init__(self) -> None:
        self._bare_dag = find("airflow.sdk:DAG", "airflow.models.dag:DAG")[0]("bare")
        self._base_operator = find("airflow.sdk:BaseOperator", "airflow.models.baseoperator:BaseOperator")[0]
        record_arguments(self._base_operator)
        self._bare_task = self._base_operator(task_id="bare")
        self._expansions: dict[int, Any] = {}
        groups = ("airflow.sdk.definitions.taskgroup:MappedTaskGroup", "airflow.utils.task_group:MappedTaskGroup")
        for mapped_group in find(*groups)[:1]:
            record_expansions(mapped_group, self._expansions)

    def installation(self) -> dict[str, Any]:
        versions = {str(each.metadata["Name"]).lower(): each.version for each in importlib.metadata.distributions()}
        return {
            "packages": {name: each for name, each in versions.items() if name.startswith("apache-airflow")},
            "common_settings": [*defaults_of(self._base_operator), *_ROLES],
            "mutates_pods": bool(find("airflow_local_settings:pod_mutation_hook")),
        }

    def dag(self, dag: Any) -> dict[str, Any]:
        defaults = defaults_of(type(dag))
        defaults = {name: each for name, each in defaults.items() if name not in ("schedule", "timetable")}
        return {
            "id": dag.dag_id,
            "timezone": encode(dag.timezone),
            # Only its parent starts a SubDAG, whatever its schedule says.
            "timetable": None if getattr(dag, "parent_dag", None) else describe_timetable(dag),
            "params": describe_params(dag.params),
            "groups": [self._group(name, each) for name, each in dag.task_group.get_task_group_dict().items() if name],
            "tasks": [describe_task(task, self._bare_task) for task in dag.tasks],
            **settings_of(dag_fields(dag), defaults, dag_fields(self._bare_dag)),
        }

    def _group(self, name: str, group: Any) -> dict[str, Any]:
        kinds = [each.__name__ for each in type(group).__mro__ if is_airflows(each)]
        return {
            "id": name,
            "type": kinds[0],
            "parent": getattr(group.parent_group, "group_id", None),
            "size": describe_size(self._expansions[id(group)]) if "MappedTaskGroup" in kinds else None,
        }
