"""The graph that a Workflow's tasks and groups make: its order, and what is upstream of what."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import compress

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering

Upstream = Mapping[str, Sequence[str]]

# Each pass over a run goes along every edge.
_STEPS_PER_EDGE = 16


class Ancestry:
    """All that is upstream of each name, as the bits of an integer, since a long chain has millions of such pairs."""

    def __init__(self, upstream: Upstream) -> None:
        """Raises `graphlib.CycleError`."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(upstream, ()))
        for name, before in upstream.items():
            sorter.add(name, *before)
        self._index = {name: index for index, name in enumerate(sorter.static_order())}
        self._before: dict[str, int] = {}
        for name in self._index:
            bits = 0
            for parent in upstream[name]:
                bits |= self._before[parent] | 1 << self._index[parent]
            self._before[name] = bits

    def __iter__(self) -> Iterator[str]:
        """Every name, each after all that it depends on."""
        return iter(self._index)

    def before(self, later: str) -> Iterator[str]:
        bits = f"{self._before[later]:b}"[::-1]
        metering.charge(len(bits) // 8)
        return compress(self._index, map("1".__eq__, bits))

    def precedes(self, earlier: str, later: str) -> bool:
        return earlier in self._index and bool(self._before[later] >> self._index[earlier] & 1)


def enclosing(group: str | None) -> Iterator[str]:
    """A group and those around it, from the inside out."""
    while group:
        metering.charge(3)
        yield group
        group = group.rpartition(".")[0]


def group_names(spec: WorkflowSpec) -> list[str]:
    """Declaring `extract.eu` also makes `extract` a group."""
    return list(dict.fromkeys(name for group in spec.groups or () for name in enclosing(group.name)))


def members_of(spec: WorkflowSpec, tasks: Mapping[str, Task]) -> dict[str, tuple[str, ...]]:
    members: dict[str, list[str]] = {name: [] for name in group_names(spec) if name not in tasks}
    for task in tasks.values():
        for name in enclosing(task.group):
            members.get(name, []).append(task.name)
    return {name: tuple(inside) for name, inside in members.items()}


def graph_of(
    spec: WorkflowSpec, tasks: Mapping[str, Task], members: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    """What each name comes after. A group is a node after all its tasks, which spares a square of edges."""
    outside = {group.name: group.depends_on or [] for group in spec.groups or ()}
    graph = {}
    for name, task in tasks.items():
        before = [*(task.depends_on or ()), *((task.cleanup and task.cleanup.of) or ())]
        for group in filter(outside.get, enclosing(task.group)):
            # As in Airflow, a group's dependencies go to its first tasks, so the others' rules see only their own.
            if not any(group in _groups_around(other, tasks) for other in (*before, task.depends_on_each)):
                before += outside[group]
            metering.charge(len(before))
        metering.charge(_STEPS_PER_EDGE * len(before))
        graph[name] = tuple(other for other in dict.fromkeys(before) if other in tasks or other in members)
    return graph | dict(members)


def _groups_around(name: str | None, tasks: Mapping[str, Task]) -> Iterator[str]:
    return enclosing(tasks[name].group if name in tasks and name else name)
