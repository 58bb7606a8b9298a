"""What `probe` tells about some DAG files, as typed values."""

import json
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field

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
    """Where its code begins."""

    file: str
    line: int


@dataclass(frozen=True)
class Sampled:
    """A timetable of which only the runs are known."""

    kind: str
    runs: list[list[float]]
    """The start, end and due time of each, in seconds."""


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
    size: list[Any] | None
    """If it is mapped, the factors of its number of instances: each a number, or what stands for a list."""
    classes: list[str]
    methods: list[Any]
    """The functions of its classes that are not Airflow's."""
    own_values: Any
    """The attributes that those classes add."""


class Group(BaseModel):
    id: str
    type: str
    parent: str | None
    size: list[Any] | None


class Dag(Configured):
    timezone: str
    timetable: Any
    groups: list[Group]
    tasks: list[Operator]


class Read(BaseModel):
    """Something that a file asked for while it loaded."""

    kind: Literal["Variable", "connection", "environment", "database"]
    name: str
    source: Literal["given", "backend", "environment", "code", "missing"]
    value: str | None = Field(repr=False)


class File(BaseModel):
    path: str
    dags: list[Any] = []
    """Each is read as a `Dag` by itself, so that an odd one harms no other."""
    error: str = ""
    unreadable: dict[str, str] = {}
    reads: list[Read] = []


class Dump(BaseModel):
    version: str
    packages: dict[str, str]
    files: list[File]
    common_settings: list[str]
    """Those that every operator has."""
    mutates_pods: bool
    """A cluster policy changes the pods that operators start."""


_TAGGED: dict[str, Any] = {
    "opaque": Opaque,
    "record": Record,
    "xcom": XCom,
    "expression": Expression,
    "asset": Asset,
    "function": Function,
    "sampled": Sampled,
    "duration": timedelta,
    "time": lambda text: datetime.fromisoformat(text),
    "clock": lambda text: time.fromisoformat(text),
}


def read(text: str) -> Dump:
    return Dump.model_validate(
        json.loads(text, object_hook=lambda each: _TAGGED[each.pop("$")](**each) if "$" in each else each)
    )


def kind_of(value: object) -> str:
    return value.kind if isinstance(value, Opaque | Record | Sampled) else type(value).__name__
