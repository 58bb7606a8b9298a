"""Loads DAG files and describes them as JSON: `python probe.py DAGS RESULT`.

This runs under the user's Airflow, so it imports nothing of Tidemill's and keeps to Python 3.8. What JSON cannot hold
becomes `{"$": KIND, ...}`, which `dump` reads. Of an unknown object only the type is told, as it may hold a secret.
"""

from __future__ import annotations

import ast
import datetime
import enum
import functools
import importlib
import inspect
import json
import linecache
import math
import os
import re
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

_DEEPEST = 30
_NOT_SETTINGS = {"self", "dag", "dag_id", "task_id", "task_group", "default_args", "params", "kwargs_to_upstream"}
_ROLES = ("is_setup", "is_teardown", "on_failure_fail_dagrun")
# Airflow 2 gives these settings of a DAG as properties.
_DAG_PROPERTIES = ("description", "max_active_tasks", "default_view", "access_control")
_SECRET_NAME = re.compile(r"PASSW|SECRET|TOKEN|CREDENTIAL|WEBHOOK|(^|_)(PASS|APIKEY)($|_)|_(KEY|PWD)$", re.IGNORECASE)
_LOGIN = re.compile(r"://[^/@\s]*:[^/@\s]+@")
# The files whose code reads the environment on behalf of its caller.
_READS_FOR_OTHERS = {__file__, *(each.__code__.co_filename for each in (os.getenv, os.path.expandvars, Mapping.get))}
_ARGUMENTS = "tidemill_arguments"
_DEFAULTS: dict[type, dict[str, Any]] = {}
_SOURCES: dict[str, str] = {}
_VARIABLES_READ: dict[str, list[str]] = {}


def find(*places: str) -> list[Any]:
    """Those of these `module:name` that this version of Airflow has."""
    found = []
    for place in places:
        module, _, name = place.partition(":")
        try:
            found.append(getattr(importlib.import_module(module), name))
        except (ImportError, AttributeError):
            continue
    return found


def withhold_secrets(folder: str) -> None:
    """Whatever a DAG file reads while it loads could end up in a manifest."""

    def variable(key: str, *default: Any, deserialize_json: bool = False, **named: Any) -> str:
        if deserialize_json or default[1:] == (True,):
            raise RuntimeError(f"the importer reads no Variable, so it cannot give {key!r} as JSON")
        for frame in traceback.extract_stack():
            _VARIABLES_READ.setdefault(frame.filename, []).append(key)
        arguments = ", ".join(map(repr, [key, *default[:1], *named.values()]))
        return f"{{{{ var.value.get({arguments}) }}}}" if default or named else f"{{{{ var.value[{key!r}] }}}}"

    def connection(conn_id: str, *_: Any, **__: Any) -> None:
        raise RuntimeError(f"the importer reads no connection; move the use of {conn_id!r} into a task")

    read = type(os.environ).__getitem__

    def environment(self: Any, name: Any) -> Any:
        value = read(self, name)
        if self is not os.environ or not value or not (_SECRET_NAME.search(name) or _LOGIN.search(value)):
            return value
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
        reader = next(file for file in files if file not in _READS_FOR_OTHERS)
        is_users = reader.startswith(folder + os.sep) and "site-packages" not in reader[len(folder) :]
        return f"withheld-variable-{name}" if is_users else value

    type(os.environ).__getitem__ = environment  # type: ignore[method-assign]
    for owner in find("airflow.models.variable:Variable", "airflow.sdk:Variable"):
        owner.get = staticmethod(variable)
    for owner in find("airflow.models.connection:Connection", "airflow.sdk:Connection"):
        owner.get = owner.get_connection_from_secrets = staticmethod(connection)


def record_arguments(base_operator: Any) -> None:
    """Have each operator note what its constructors were given, since some store an argument under another name."""
    set_attribute = base_operator.__setattr__

    def noting(task: Any, name: str, value: Any) -> None:
        # The innermost constructor begins by setting `task_id`, with those of the subclasses still on the stack.
        for frame, _ in traceback.walk_stack(inspect.currentframe()) if name == "task_id" else ():
            if frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is task:
                names, _, _, values = inspect.getargvalues(frame)
                given = {each: values.get(each) for each in names if each not in _NOT_SETTINGS}
                vars(task)[_ARGUMENTS] = {**given, **vars(task).get(_ARGUMENTS, {})}
        set_attribute(task, name, value)

    base_operator.__setattr__ = noting


def is_airflows(kind: type) -> bool:
    return kind.__module__.startswith("airflow.") and "example_dags" not in kind.__module__


def fields_of(value: Any) -> dict[str, Any]:
    """Stored public attributes only: a property may open a connection."""
    slots = {each.name: getattr(value, each.name, None) for each in getattr(value, "__attrs_attrs__", ())}
    stored = {**slots, **getattr(value, "__dict__", {})}
    public = {name: each for name, each in stored.items() if not name.startswith("_")}
    return {**public.pop(_ARGUMENTS, {}), **public}


def serialized_fields(timetable: Any) -> dict[str, Any]:
    """Older cron and delta timetables have no public attributes. `serialize` gives durations and offsets in seconds."""
    fields: dict[str, Any] = timetable.serialize()
    for name in ("delta", "interval", "timezone"):
        if isinstance(fields.get(name), (int, float)):
            duration = datetime.timedelta(seconds=fields[name])
            fields[name] = datetime.timezone(duration) if name == "timezone" else duration
        elif isinstance(fields.get(name), dict):
            # A `relativedelta`, of which only the type is told.
            fields[name] = importlib.import_module("dateutil.relativedelta").relativedelta()
    return fields


class Echo:
    """A run's `conf` in which a parameter resolves to its own name."""

    def __getitem__(self, name: str) -> str:
        return name


def encode(value: Any, depth: int = 0) -> Any:
    inner, kind = functools.partial(encode, depth=depth + 1), type(value).__name__
    opaque = {"$": "opaque", "kind": kind}
    if isinstance(value, enum.Enum):
        return inner(value.value)
    if value is None or isinstance(value, (bool, int, str)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if depth > _DEEPEST or value is os.environ:
        return opaque
    if isinstance(value, datetime.timedelta):
        return {"$": "duration", "seconds": value.total_seconds()}
    if isinstance(value, (datetime.datetime, datetime.time)):
        return {"$": "clock" if isinstance(value, datetime.time) else "time", "text": value.isoformat()}
    if isinstance(value, datetime.tzinfo):
        return str(getattr(value, "name", value))
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Mapping):
        plain = all(isinstance(key, str) and key != "$" for key in value)
        return {key: inner(each) for key, each in value.items()} if plain else opaque
    if isinstance(value, (list, tuple)) or (isinstance(value, range) and len(value) <= 10_000):
        return [inner(each) for each in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(inner, value), key=json.dumps)
    if inspect.isfunction(value) and not hasattr(value, "__wrapped__"):
        return describe_function(value) or opaque
    if type(value).__module__.startswith("kubernetes.") and hasattr(value, "attribute_map"):
        members = ((key, getattr(value, name)) for name, key in value.attribute_map.items())
        return {key: inner(each) for key, each in members if each is not None}
    if not is_airflows(type(value)):
        return opaque
    if kind == "PlainXComArg":
        return {"$": "xcom", "task": value.operator.task_id, "key": value.key}
    if kind == "DagParam":
        return {"$": "expression", "text": f"params[{value.resolve({'dag_run': SimpleNamespace(conf=Echo())})!r}]"}
    if kind in ("Dataset", "Asset", "AssetDefinition"):
        extras = [name for name in ("extra", "watchers") if getattr(value, name, None)]
        return {"$": "asset", "name": getattr(value, "name", value.uri), "uri": value.uri, "extras": extras}
    if kind == "Secret" or kind.endswith(("Timetable", "Schedule", "All", "Any")):
        is_serialized = kind.startswith(("Cron", "Delta")) and hasattr(value, "serialize")
        fields = serialized_fields(value) if is_serialized else fields_of(value)
        return {"$": "record", "kind": kind, "fields": {name: inner(each) for name, each in fields.items()}}
    return opaque


def describe_function(function: Any) -> dict[str, Any] | None:
    code = function.__code__
    if code.co_filename not in _SOURCES:
        _SOURCES[code.co_filename] = "".join(linecache.getlines(code.co_filename))
    if not _SOURCES[code.co_filename]:
        return None
    closure = {name: binding(name, function.__closure__[at]) for at, name in enumerate(code.co_freevars)}
    place = {"file": code.co_filename, "line": code.co_firstlineno}
    return {"$": "function", "name": code.co_name, **place, "closure": closure}


def binding(name: str, cell: Any) -> str | None:
    """A statement that gives the name its value in the enclosing function."""
    try:
        value = cell.cell_contents
        if inspect.ismodule(value):
            return f"import {value.__name__} as {name}"
        return f"{name} = {value!r}" if ast.literal_eval(repr(value)) == value else None
    except (ValueError, SyntaxError):
        return None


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
    usual, expand = fields_of(bare), None
    if mapped:
        stored = {**usual, "python_callable": getattr(task, "python_callable", None), **task.partial_kwargs}
        stored["multiple_outputs"] = getattr(task, "multiple_outputs", False)
        stored.update({name: stored.get(name) or getattr(task, name) for name in ("start_date", "end_date")})
        expand = encode(getattr(task, "op_kwargs_expand_input", task.expand_input).value)
        # A mapped task's constructor has yet to run, so what it would pass on is unknown.
        overrides.update("__init__" for each in own if "__init__" in vars(each))
    else:
        stored = fields_of(task)
    stored.update({name: getattr(task, name, False) for name in _ROLES})
    decorator = str(vars(parent).get("custom_operator_name"))
    return {
        "id": task.task_id,
        "type": kind.__name__,
        "operator": decorator if decorator.startswith("@") else parent.__name__,
        "overrides": sorted(overrides),
        "upstream": sorted(task.upstream_task_ids),
        "group": getattr(task.task_group, "group_id", None),
        "params": describe_params(task.params),
        "expand": expand,
        **settings_of(stored, {**defaults_of(kind), **dict.fromkeys(_ROLES, False)}, usual),
    }


def dag_fields(dag: Any) -> dict[str, Any]:
    return {**fields_of(dag), **{name: getattr(dag, name, None) for name in _DAG_PROPERTIES}}


def describe_dag(dag: Any, bare_dag: Any, bare_task: Any) -> dict[str, Any]:
    defaults = {name: each for name, each in defaults_of(type(dag)).items() if name not in ("schedule", "timetable")}
    return {
        "id": dag.dag_id,
        "file": dag.fileloc,
        "timezone": encode(dag.timezone),
        "timetable": encode(dag.timetable),
        "params": describe_params(dag.params),
        "variables_read": sorted(set(_VARIABLES_READ.get(dag.fileloc, ()))),
        "groups": [
            {"id": name, "type": type(group).__name__, "parent": getattr(group.parent_group, "group_id", None)}
            for name, group in dag.task_group.get_task_group_dict().items()
            if name
        ],
        "tasks": [describe_task(task, bare_task) for task in dag.tasks],
        **settings_of(dag_fields(dag), defaults, dag_fields(bare_dag)),
    }


def main(path: Path, result: Path) -> None:
    # Python put this script's folder first, where its neighbours would hide the user's modules.
    sys.path[0] = str(path if path.is_dir() else path.parent)
    version = importlib.import_module("airflow").__version__
    withhold_secrets(sys.path[0])
    bag_type = find("airflow.dag_processing.dagbag:DagBag", "airflow.models.dagbag:DagBag")[0]
    options = {"include_examples": False} if "include_examples" in inspect.signature(bag_type).parameters else {}
    bare_dag = find("airflow.sdk:DAG", "airflow.models.dag:DAG")[0]("bare", schedule=None)
    base_operator = find("airflow.sdk:BaseOperator", "airflow.models.baseoperator:BaseOperator")[0]
    record_arguments(base_operator)
    bare_task = base_operator(task_id="bare")
    bag = bag_type(str(path), **options)
    dags, failures = [], {str(file): str(error) for file, error in bag.import_errors.items()}
    for name, dag in sorted(bag.dags.items()):
        try:
            dags.append(describe_dag(dag, bare_dag, bare_task))
        except Exception as error:
            failures[f"{dag.fileloc} ({name})"] = f"the importer cannot read this DAG: {error!r}"
    described = {"version": version, "dags": dags, "failures": failures, "sources": _SOURCES}
    result.write_text(json.dumps(described), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
