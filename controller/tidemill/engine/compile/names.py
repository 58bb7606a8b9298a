"""Validating that a workflow's names are unique, and that each reference finds what it names."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common.metering import may_pause
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.graph import group_names
from tidemill.engine.plan.inherit import Declared


def name_problems(
    spec: WorkflowSpec, declared: list[Declared], tasks: Mapping[str, Task], groups: Mapping[str, Collection[str]]
) -> Iterator[Problem]:
    either = {**tasks, **groups}

    def unknown(path: Path, names: str | Iterable[str] | None, known: Collection[str], what: str) -> Iterator[Problem]:
        named = (
            [(path, names)] if isinstance(names, str) else [((*path, at), name) for at, name in enumerate(names or ())]
        )
        for at, name in named:
            if name not in known:
                yield Problem(at, f'there is no {what} "{name}".{did_you_mean(name, known)}')

    seen = set(group_names(spec))
    for each in declared:
        may_pause()
        task = each.task
        if task.name in seen:
            yield each.problem(("name",), "another task or a group has this name")
        seen.add(task.name)
        for problem in (
            *unknown(("dependsOn",), task.depends_on, either, "task or group" if groups else "task"),
            *unknown(("dependsOnEach",), task.depends_on_each, tasks, "task"),
            *unknown(("cleanup", "of"), task.cleanup.of if task.cleanup else None, tasks, "task"),
            *unknown(("group",), task.group, groups, "group in spec.groups named"),
            *unknown(("use",), task.use, spec.templates or (), "template in spec.templates named"),
            *_depends_on_each_problems(task, tasks),
        ):
            yield each.problem(*problem)
    counts = Counter(group.name for group in spec.groups or ())
    for index, group in enumerate(spec.groups or ()):
        path = ("spec", "groups", index)
        yield from unknown((*path, "dependsOn"), group.depends_on, either, "task or group")
        if counts[group.name] > 1:
            yield Problem((*path, "name"), "another group has this name")
        elif group.name in groups and not groups[group.name]:
            yield Problem(path, f'no task is in this group; give one "group: {group.name}"')
    for index, rule in enumerate(spec.notify or ()):
        yield from unknown(("spec", "notify", index, "tasks"), rule.tasks, either, "task or group")
        if "RunLate" in rule.events and not spec.alert_after:
            yield Problem(
                ("spec", "notify", index, "events"), "RunLate needs spec.alertAfter, which says when a run is late"
            )


def _depends_on_each_problems(task: Task, tasks: Mapping[str, Task]) -> Iterator[Problem]:
    source = tasks.get(task.depends_on_each or "")
    if source and task.for_each is not None:
        yield Problem(("dependsOnEach",), "it takes its items from that task, so it cannot also have forEach")
    elif source and not source.is_mapped:
        yield Problem(("dependsOnEach",), f'"{source.name}" has no forEach; use dependsOn')
