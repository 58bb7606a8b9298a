"""Airflow's values as JSON. What JSON cannot hold becomes `{"$": KIND, ...}`, which `dump` reads.

Of an unknown object only the type is told.
"""

from __future__ import annotations

import datetime
import enum
import functools
import importlib
import inspect
import json
import math
import os
from collections.abc import Mapping
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from tidemill.airflow_import.probe.versions import is_airflows

ARGUMENTS = "tidemill_arguments"
_DEEPEST = 30


def fields_of(value: Any) -> dict[str, Any]:
    """Stored public attributes only: a property may open a connection."""
    slots = {each.name: getattr(value, each.name, None) for each in getattr(value, "__attrs_attrs__", ())}
    stored = {**slots, **getattr(value, "__dict__", {})}
    public = {name: each for name, each in stored.items() if not name.startswith("_")}
    return {**public.pop(ARGUMENTS, {}), **public}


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
    if isinstance(value, functools.partial) or inspect.ismethod(value) or inspect.isfunction(value):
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
    if kind == "Secret" or kind.endswith(("Timetable", "Schedule", "All", "Any", "XComArg")):
        is_serialized = kind.startswith(("Cron", "Delta")) and hasattr(value, "serialize")
        fields = serialized_fields(value) if is_serialized else fields_of(value)
        return {"$": "record", "kind": kind, "fields": {name: inner(each) for name, each in fields.items()}}
    return opaque


def describe_function(function: Any) -> dict[str, Any] | None:
    """Where the code is that a function, a method or a partial runs."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code and {"$": "function", "file": code.co_filename, "line": code.co_firstlineno}
