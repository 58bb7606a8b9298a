"""Which tasks and instances a request is about, and changing just those."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from tidemill.api.run import FINISHED
from tidemill.api.task_status import TaskStatus
from tidemill.engine.common import metering
from tidemill.engine.common.status import carried
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import for_each
from tidemill.engine.task.state import is_pending, reset
from tidemill.engine.task.table import TaskRef, TaskTable

Selection: TypeAlias = dict[str, frozenset[int] | None]
"""For each task, the indexes of some of its instances, or None for the whole task."""


class Refused(Exception):
    """A request that cannot be carried out. Its text says why."""


def include(selection: Selection, name: str, indexes: frozenset[int] | None) -> None:
    earlier = selection.get(name, frozenset())
    selection[name] = None if earlier is None or indexes is None else earlier | indexes


def named(names: Iterable[str], table: TaskTable, plan: Plan) -> Selection:
    """Each name is a task, a group or `TASK[INDEX]`."""
    selection: Selection = {}
    for given in dict.fromkeys(names):
        name, index = TaskRef.parse(given)
        if name not in plan.upstream:
            raise Refused(f'there is no task or group "{name}".{did_you_mean(name, plan.upstream)}')
        if index is not None and index >= table[name].get("count", 0):
            raise Refused(f"{name} has no item {index}")
        metering.charge(len(plan.members(name)))
        for task in plan.members(name):
            include(selection, task, None if index is None else frozenset([index]))
    return selection


def matching(test: Callable[[TaskStatus], bool], table: TaskTable, tasks: Collection[str]) -> Selection:
    selection: Selection = {}
    for name in tasks:
        status = table[name]
        metering.charge(2 + status.get("count", 0) // 4)
        if not status.get("count"):
            if test(status):
                selection[name] = None
        elif indexes := frozenset(
            at for span, each in for_each.alike(for_each.unpack(status)) if test(each) for at in span
        ):
            selection[name] = indexes
    return selection


def in_phases(phases: Collection[str | None], table: TaskTable, tasks: Collection[str]) -> Selection:
    return matching(lambda status: status.get("phase") in phases, table, tasks)


def with_downstream(selection: Selection, plan: Plan) -> Selection:
    reached = dict(selection)
    for name, upstream in plan.upstream.items():
        metering.charge(2 + len(upstream) // 8)
        source = plan.tasks[name].depends_on_each if name in plan.tasks else None
        if any(other in reached for other in upstream):
            reached[name] = None
        elif source and source in reached:
            include(reached, name, reached[source])
    return {name: indexes for name, indexes in reached.items() if name in plan.tasks}


def with_setups(selection: Selection, plan: Plan) -> Selection:
    """Add the setup and the clean-up around each task, and the clean-up of each setup."""
    around = {name for task in selection for pair in plan.setups.get(task, ()) for name in pair}
    cleanups = (
        name
        for name, task in plan.tasks.items()
        if task.cleanup and any(setup in selection or setup in around for setup in task.cleanup.of or ())
    )
    return dict.fromkeys(cleanups) | selection | dict.fromkeys(sorted(around))


def narrowed(selection: Selection, test: Callable[[TaskStatus], bool], table: TaskTable) -> Selection:
    found: Selection = {}
    for name, indexes in matching(test, table, selection).items():
        allowed = selection[name]
        if indexes is None or allowed is None:
            found[name] = indexes
        elif indexes & allowed:
            found[name] = indexes & allowed
    return found


def change(
    table: TaskTable, selection: Selection, how: Callable[[TaskStatus], TaskStatus], *, anew: bool = False
) -> None:
    """Apply `how` to each chosen status. With `anew`, a `forEach` task must meet its rule and get its items again."""
    for name, indexes in selection.items():
        status = table[name]
        metering.charge(5 + status.get("count", 0) * (5 if indexes is None else 1))
        if not status.get("count"):
            if changed := how(status):
                table[name] = changed
            continue
        before = for_each.unpack(status)
        after = [how(each) if indexes is None or at in indexes else each for at, each in enumerate(before)]
        if anew or after != before:
            waits = anew or (is_pending(status) and any(each.get("phase") not in FINISHED for each in after))
            # `advance_tasks` will work the task's own status out from its instances.
            whole = reset({}) if waits else carried(status, ("startedAt", "finishedAt")) | TaskStatus(phase="Running")
            table[name] = {**for_each.expansion_of(status), **whole, "instances": for_each.pack(after)}
