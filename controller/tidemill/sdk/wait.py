"""One helper for each sensor: `wait.file("arrived", "/data/_SUCCESS", timeout="1h")`."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Unpack

from tidemill.api.sensor import EndPhase
from tidemill.sdk.actions import script
from tidemill.sdk.fields import Duration, Fields, Name, SensorFields
from tidemill.sdk.graph import Task
from tidemill.sdk.values import Output

Text = str | Output
_WAIT_FIELDS = ("timeout", "soft_fail", "softFail", "interval", "mode", "shared")


def _sensor(name: str, condition: Fields, fields: Fields) -> Task:
    rest = dict(fields)
    own = {key: rest.pop(key) for key in _WAIT_FIELDS if key in rest}
    return Task(name, wait={**condition, **own}, timeout=rest.pop("check_timeout", None), **rest)


def delay(name: str, duration: Duration, **fields: Unpack[SensorFields]) -> Task:
    """Wait for this long, with no pod."""
    return _sensor(name, {"delay": duration}, fields)


def until(name: str, time: date | Text, **fields: Unpack[SensorFields]) -> Task:
    """Wait for this time, with no pod."""
    return _sensor(name, {"until": time}, fields)


def workflow(
    name: str,
    workflow: Name,
    *,
    task: Name | None = None,
    offset: Duration | None = None,
    logical_date: date | Text | None = None,
    phases: Sequence[EndPhase] | None = None,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait for another workflow's runs, or for one of their tasks or groups."""
    awaited = {"name": workflow, "task": task, "offset": offset, "logicalDate": logical_date, "phases": phases}
    return _sensor(name, {"workflow": awaited}, fields)


def dataset(
    name: str,
    dataset: Name,
    *,
    logical_date: date | Text | None = None,
    newer_than: Duration | None = None,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait for an event of a Dataset."""
    return _sensor(name, {"dataset": {"name": dataset, "logicalDate": logical_date, "newerThan": newer_than}}, fields)


def approval(
    name: str,
    message: Text | None = None,
    *,
    users: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait until somebody approves or rejects: anybody who may steer the run, or only these users and groups."""
    return _sensor(name, {"approval": {"message": message, "users": users, "groups": groups}}, fields)


def file(
    name: str,
    path: Text,
    *,
    quiet_for: Duration | None = None,
    ignore_empty_folders: bool = False,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait for a path or glob under one of the task's `mounts`."""
    condition = {"path": path, "quietFor": quiet_for, "ignoreEmptyFolders": ignore_empty_folders or None}
    return _sensor(name, {"file": condition}, fields)


def object(
    name: str,
    url: Text,
    *,
    connection: str | None = None,
    quiet_for: Duration | None = None,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait for an `s3://`, `gs://` or `az://` key, prefix or glob."""
    return _sensor(name, {"object": {"url": url, "connection": connection, "quietFor": quiet_for}}, fields)


def http(
    name: str,
    url: Text | None = None,
    *,
    connection: str | None = None,
    status: int | None = None,
    contains: Text | None = None,
    **fields: Unpack[SensorFields],
) -> Task:
    """Wait until a URL answers."""
    condition = {"url": url, "connection": connection, "status": status, "contains": contains}
    return _sensor(name, {"http": condition}, fields)


def sql(name: str, query: str, *, connection: str, parameters: Any = None, **fields: Unpack[SensorFields]) -> Task:
    """Wait until the first cell of a query's result is true."""
    condition = {"connection": connection, "query": script(query), "parameters": parameters}
    return _sensor(name, {"sql": condition}, fields)


def shell(name: str, source: str, **fields: Unpack[SensorFields]) -> Task:
    """Wait until a script in the task's image exits 0. Exit 1 is "not yet"."""
    return _sensor(name, {"shell": script(source)}, fields)
