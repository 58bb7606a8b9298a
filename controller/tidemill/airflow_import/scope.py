"""What the conversion of one DAG, and of one task in it, reads and records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tidemill.airflow_import.dump import Asset, Configured, Dag, Dump, File, Function, Operator, kind_of
from tidemill.airflow_import.loading import Source
from tidemill.airflow_import.names import object_name
from tidemill.airflow_import.reads import Reads
from tidemill.airflow_import.user_code import Code, UserCode
from tidemill.api.base import Json
from tidemill.api.times import format_duration

Level = Literal["needs work", "difference", "to provide", "left out"]
"""The last two change nothing about a run: what the cluster must have, and text that is only for display."""


class Unconvertible(Exception):
    """Says why, and what to write instead."""


class Note(NamedTuple):
    level: Level
    task: str
    """Empty if it is about the whole DAG."""
    text: str


@dataclass(frozen=True)
class Options:
    image: str | None = None
    pools: Mapping[str, int] = field(default_factory=dict)
    claims: Mapping[str, str] = field(default_factory=dict)
    """By the path at which every task mounts them."""
    dags_folder: str | None = None
    """Where the image has the DAG files. Unset, they are in the project's code."""


@dataclass(frozen=True)
class DagFile:
    """A loaded file, and all that its DAGs are converted with."""

    found: File
    dump: Dump
    source: Source
    options: Options
    reads: Reads
    code: UserCode


class Settings:
    """Remembers which settings were read, so that the others can be reported."""

    def __init__(self, source: Configured, notes: list[Note], task: str) -> None:
        self.values, self.changed = dict(source.values), list(source.changed)
        self._read: set[str] = set()
        self._notes, self._task = notes, task

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return self.values.get(name)

    def literal(self, name: str) -> Any:
        return literal(self[name], name)

    def ignore(self, *names: str) -> None:
        self._read.update(names)

    def refuse(self, cure: str, *names: str) -> None:
        """For settings without which the task would do something else."""
        if given := [name for name in names if name in self.changed]:
            raise Unconvertible(f"{', '.join(given)} cannot be converted; {cure}")

    def note(self, level: Level, text: str) -> None:
        self._notes.append(Note(level, self._task, text))

    def unread(self) -> list[str]:
        return [name for name in self.changed if name not in self._read]

    def report_unread(self) -> None:
        for name in self.unread():
            self.note("difference", f"{name} is left out")


class DagScope(Settings):
    def __init__(self, dag: Dag, file: DagFile, invalid: frozenset[str] = frozenset()) -> None:
        """`invalid` are the tasks whose native form `lint` has refused."""
        self.notes: list[Note] = []
        super().__init__(dag, self.notes, "")
        self.dag, self.file, self.options, self.invalid = dag, file, file.options, invalid
        self.is_airflow_2 = file.dump.version.startswith("2.")
        self.operators = {each.id: each for each in dag.tasks}
        self.groups = {each.id: each for each in dag.groups}
        self.upstream = {each.id: each.upstream for each in dag.tasks}
        self.downstream: dict[str, list[str]] = {each.id: [] for each in dag.tasks}
        for each in dag.tasks:
            for before in each.upstream:
                self.downstream[before].append(each.id)
        self.params: Json = {}
        self.renamed_dates: dict[str, str] = {}
        self.private_params: set[str] = set()
        """Those whose default only the DAG file has."""
        self.wrapped: set[str] = set()
        """The tasks with the `airflow` action."""
        self.pulled: set[str] = set()
        self.ids: dict[str, str] = {}
        """The operator behind each task of the workflow."""
        self.assets: dict[str, Asset] = {}
        self.asset_names: set[str] = set()
        self.claims = dict(file.options.claims)
        """By the path at which its tasks mount them."""
        self.pools: dict[str, int] = {}
        self.own_pools: dict[str, int] = {}
        """The sizes of those of the `pools` that stand for a task's limit across runs."""
        self.logical_date_differs = False
        self.dates_are_new = False
        """Runs may be started by assets, whose dates mean something else here."""

    def groups_around(self, task: str) -> Iterator[str]:
        group = self.operators[task].group
        while group:
            yield group
            group = self.groups[group].parent

    def mapped_group(self, task: str) -> str | None:
        return next((each for each in self.groups_around(task) if self.groups[each].size is not None), None)

    def is_mapped(self, task: str) -> bool:
        return self.operators[task].size is not None or self.mapped_group(task) is not None

    def dataset(self, asset: object) -> str:
        if not isinstance(asset, Asset):
            raise Unconvertible(f"{kind_of(asset)} is no fixed asset; name a Dataset instead")
        for extra in asset.extras:
            self.note("difference", f"the {extra} of the asset {asset.name} is left out")
        self.asset_names.add(asset.name)
        self.assets[name := object_name(asset.name)] = asset
        return name


class TaskScope(Settings):
    def __init__(self, operator: Operator, workflow: DagScope) -> None:
        super().__init__(operator, workflow.notes, operator.id)
        self.operator, self.workflow = operator, workflow
        self.fixed_params: Json = {}
        """Its own values for parameters that have other values elsewhere in the DAG."""
        self.can_be_wrapped = True

    def inexact(self, difference: str) -> None:
        """Gives up the native form, unless the task can have no other."""
        if self.can_be_wrapped:
            raise Unconvertible(difference)
        self.note("difference", difference)

    @cached_property
    def code(self) -> list[Code]:
        """The user's code that the task runs, starting with its function. Callbacks are not part of it."""
        values = {name: each for name, each in self.operator.values.items() if not name.endswith("_callback")}
        given = [values.get("python_callable"), self.operator.methods, values, self.operator.own_values]
        return self.workflow.file.code.reached_from(functions_in(given))


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    else:
        yield value


def texts_in(value: object) -> list[str]:
    return [each for each in _leaves(value) if isinstance(each, str)]


def functions_in(value: object) -> list[Function]:
    return [each for each in _leaves(value) if isinstance(each, Function)]


def literal(value: Any, what: str) -> Any:
    """The value, if JSON can hold it."""
    for leaf in _leaves(value):
        if not isinstance(leaf, str | int | float | None):
            raise Unconvertible(f"{what} holds a {kind_of(leaf)}; give text, numbers, lists or maps")
    return value


def duration(value: object, units: str = "dhm") -> str:
    if not isinstance(value, timedelta | int | float):
        raise Unconvertible(f"a {kind_of(value)} is no fixed duration; give one")
    return format_duration(value if isinstance(value, timedelta) else timedelta(seconds=value), units)


def elapsed(value: object) -> str:
    """For `every` and `offset`, where days would follow the zone's clock. In Airflow they have 24 hours."""
    return duration(value, "hm")


def reachable(edges: Mapping[str, list[str]], *starts: str) -> Iterator[str]:
    seen, waiting = set(), [*starts]
    while waiting:
        for name in edges[waiting.pop()]:
            if name not in seen:
                seen.add(name)
                waiting.append(name)
                yield name


def present(fields: Json) -> Json:
    """Without the fields that are empty or false."""
    return {name: value for name, value in fields.items() if value}
