"""Groups, and the graph that tasks and groups make together."""

from collections.abc import Iterator, Mapping

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering

# Each pass over a run goes along every edge.
_STEPS_PER_EDGE = 16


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
