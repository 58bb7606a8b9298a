"""Which tasks and instances a request is about, and changing just those."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.common import metering
from tidemill.engine.common.status import carried
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.jobs.verdict import is_unreached, reset
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import for_each

Selection: TypeAlias = dict[str, frozenset[int] | None]
"""For each task, the indexes of some of its instances, or None for the whole task."""

_INSTANCE = re.compile(r"(.+)\[([0-9]{1,5})\]")


class Refused(Exception):
    """A request that cannot be carried out. Its text says why."""


def include(selection: Selection, name: str, positions: frozenset[int] | None) -> None:
    earlier = selection.get(name, frozenset())
    selection[name] = None if earlier is None or positions is None else earlier | positions


def named(names: Iterable[str], status: RunStatus, plan: Plan) -> Selection:
    """Each name is a task, a group or `TASK[INDEX]`."""
    selection: Selection = {}
    for given in dict.fromkeys(names):
        match = _INSTANCE.fullmatch(given)
        name = match[1] if match else given
        if name not in plan.upstream:
            raise Refused(f'there is no task or group "{name}".{did_you_mean(name, plan.upstream)}')
        if match and int(match[2]) >= status["tasks"].get(name, {}).get("count", 0):
            raise Refused(f"{name} has no item {match[2]}")
        metering.charge(len(plan.members(name)))
        for task in plan.members(name):
            include(selection, task, frozenset([int(match[2])]) if match else None)
    return selection


def matching(test: Callable[[TaskStatus], bool], status: RunStatus, tasks: Collection[str]) -> Selection:
    selection: Selection = {}
    for name in tasks:
        state = status["tasks"].get(name, {})
        metering.charge(2 + state.get("count", 0) // 4)
        if not state.get("count"):
            if test(state):
                selection[name] = None
        elif positions := frozenset(
            at for span, each in for_each.alike(for_each.unpack(state)) if test(each) for at in span
        ):
            selection[name] = positions
    return selection


def with_downstream(selection: Selection, plan: Plan) -> Selection:
    reached = dict(selection)
    for name, upstream in plan.upstream.items():
        metering.charge(2 + len(upstream) // 8)
        source = plan.tasks[name].depends_on_each if name in plan.tasks else None
        if any(other in reached for other in upstream):
            reached[name] = None
        elif source and source in reached:
            include(reached, name, reached[source])
    return {name: positions for name, positions in reached.items() if name in plan.tasks}


def with_setups(selection: Selection, plan: Plan) -> Selection:
    """Add the setup and the clean-up around each task, and the clean-up of each setup."""
    around = {name for task in selection for pair in plan.setups.get(task, ()) for name in pair}
    cleanups = (
        name
        for name, task in plan.tasks.items()
        if task.cleanup and any(setup in selection or setup in around for setup in task.cleanup.of or ())
    )
    return dict.fromkeys(cleanups) | selection | dict.fromkeys(sorted(around))


def narrowed(selection: Selection, test: Callable[[TaskStatus], bool], status: RunStatus) -> Selection:
    found: Selection = {}
    for name, positions in matching(test, status, selection).items():
        allowed = selection[name]
        if positions is None or allowed is None:
            found[name] = positions
        elif positions & allowed:
            found[name] = positions & allowed
    return found


def change(
    status: RunStatus, selection: Selection, how: Callable[[TaskStatus], TaskStatus], *, anew: bool = False
) -> None:
    """Apply `how` to each chosen state. With `anew`, a `forEach` task must meet its rule and get its items again."""
    for name, positions in selection.items():
        state = status["tasks"].get(name, {})
        metering.charge(5 + state.get("count", 0) * (5 if positions is None else 1))
        if not state.get("count"):
            if changed := how(state):
                status["tasks"][name] = changed
            continue
        before = for_each.unpack(state)
        after = [how(each) if positions is None or at in positions else each for at, each in enumerate(before)]
        if anew or after != before:
            waits = anew or (is_unreached(state) and any(each.get("phase") not in FINISHED for each in after))
            # The walk sums the instances up.
            whole = reset({}) if waits else carried(state, ("startedAt", "finishedAt")) | TaskStatus(phase="Running")
            status["tasks"][name] = {**for_each.expansion_of(state), **whole, "instances": for_each.pack(after)}
