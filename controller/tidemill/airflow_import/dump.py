"""What `probe` tells about some DAG files, as typed values."""

import json
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from pydantic import BaseModel

from tidemill.api.base import Json


@dataclass(frozen=True)
class Opaque:
    """An object of which only the type is known."""

    kind: str


@dataclass(frozen=True)
class Record:
    """One of Airflow's own objects, such as a timetable."""

    kind: str
    fields: Json


@dataclass(frozen=True)
class XCom:
    task: str
    key: str


@dataclass(frozen=True)
class Expression:
    """In Tidemill's template language."""

    text: str


@dataclass(frozen=True)
class Asset:
    name: str
    uri: str
    extras: list[str]


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    line: int
    closure: dict[str, str | None]
    """For each name from an enclosing function, a statement that binds it, if one can."""


class Param(BaseModel):
    default: Any
    required: bool
    description: str | None
    rules: Any


class Configured(BaseModel):
    id: str
    params: dict[str, Param]
    values: Json
    changed: list[str]
    """The `values` that are not Airflow's defaults."""


class Operator(Configured):
    type: str
    operator: str
    """The nearest class that is Airflow's own, or its decorator, such as `@task.bash`."""
    overrides: list[str]
    upstream: list[str]
    group: str | None
    expand: Any


class Group(BaseModel):
    id: str
    type: str
    parent: str | None


class Dag(Configured):
    file: str
    timezone: str
    timetable: Any
    variables_read: list[str]
    groups: list[Group]
    tasks: list[Operator]


class Dump(BaseModel):
    version: str
    dags: list[Dag]
    failures: dict[str, str]
    """Why a file gave no DAG."""
    sources: dict[str, str]


_TAGGED: dict[str, Any] = {
    "opaque": Opaque,
    "record": Record,
    "xcom": XCom,
    "expression": Expression,
    "asset": Asset,
    "function": Function,
    "duration": timedelta,
    "time": lambda text: datetime.fromisoformat(text),
    "clock": lambda text: time.fromisoformat(text),
}


def read(text: str) -> Dump:
    return Dump.model_validate(
        json.loads(text, object_hook=lambda each: _TAGGED[each.pop("$")](**each) if "$" in each else each)
    )


def kind_of(value: object) -> str:
    return value.kind if isinstance(value, Opaque | Record) else type(value).__name__
