"""Which tasks a pass over a large run must visit, so that it costs what is active and not what exists.

A `Baseline` is what one walk over the whole graph finds if only the sealed statuses are known. A pass starts from it,
and visits the tasks that are due there, those that are unsealed, and those after a result that differs from it.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tidemill.api.run import FINISHED
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.task_pages import SealedTasks
from tidemill.engine.common import metering
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import for_each, trigger_rules
from tidemill.engine.task.lines import is_in_line, line_of
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.table import TaskTable
from tidemill.engine.task.upstream import UpstreamResults


class _Graph(NamedTuple):
    order: list[str]
    positions: dict[str, int]
    followers: Mapping[str, list[int]]
    """For each task and group, the positions of those whose rule reads its result."""
    counterparts: Mapping[str, list[int]]
    """For each task, the positions of those that name it in `dependsOnEach`."""
    lines: Mapping[str, int]
    """For each task, the number of the line in which it would wait."""

    @classmethod
    def of(cls, plan: Plan) -> "_Graph":
        followers, counterparts = defaultdict(list), defaultdict(list)
        numbers, lines = dict[Hashable, int](), {}
        for position, (name, upstream) in enumerate(plan.upstream.items()):
            metering.may_pause()
            for other in (*upstream, *(setup for setup, _ in plan.setups.get(name, ()))):
                followers[other].append(position)
            if task := plan.tasks.get(name):
                lines[name] = numbers.setdefault(line_of(task), len(numbers))
                if task.depends_on_each:
                    counterparts[task.depends_on_each].append(position)
        order = list(plan.upstream)
        return cls(order, {name: at for at, name in enumerate(order)}, dict(followers), dict(counterparts), lines)


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    """It follows from the plan and the pages alone, so the operator keeps it until either changes."""

    plan: Plan
    sealed: SealedTasks
    graph: _Graph
    results: dict[str, int]
    due: list[str]
    """The tasks that are neither finished, nor in line, nor waiting for those before them."""
    lines: list[list[str]]
    """The tasks that are in each line, by priority."""

    @classmethod
    def of(cls, plan: Plan, sealed: SealedTasks, earlier: "Baseline | None" = None) -> "Baseline":
        graph = earlier.graph if earlier and earlier.plan is plan else _Graph.of(plan)
        upstream, due, lines = UpstreamResults(plan, sealed.statuses), [], defaultdict(list)
        for name in plan.upstream:
            metering.may_pause()
            if (task := plan.tasks.get(name)) is None:
                upstream.results[name] = upstream.before(name)
                continue
            status = sealed.statuses.get(name, {})
            upstream.results[name] = for_each.results_of(status)
            if is_in_line(status) and not task.is_mapped:
                lines[graph.lines[name]].append(name)
            elif status.get("phase") not in FINISHED and not _waits(task, status, sealed, upstream):
                due.append(name)
        by_priority = [sorted(line, key=lambda name: -plan.tasks[name].priority) for line in lines.values()]
        return cls(plan, sealed, graph, upstream.results, due, by_priority)

    def line_of(self, task: Task) -> int:
        return self.graph.lines[task.name]


def _waits(task: Task, status: TaskStatus, sealed: SealedTasks, upstream: UpstreamResults) -> bool:
    if not is_pending(status):
        return False
    if task.depends_on_each:
        return is_pending(sealed.statuses.get(task.depends_on_each, {}))
    # A clean-up also waits for tasks that are further upstream, and no change to those would bring it a visit.
    if task.cleanup:
        return bool(upstream.before(task.name) & trigger_rules.UNFINISHED)
    return upstream.rule(task) == "wait"


def agenda(baseline: Baseline, tasks: TaskTable, results: Mapping[str, int]) -> Iterator[str]:
    """Tasks and groups in the order of the graph. Set each one's entry in `results` before taking the next."""
    graph = baseline.graph
    listed = {graph.positions[name] for name in (*baseline.due, *tasks.unsealed)}
    heap = sorted(listed)
    while heap:
        yield (name := graph.order[heapq.heappop(heap)])
        woken = graph.followers.get(name, []) if results[name] != baseline.results[name] else []
        if name in graph.counterparts and not is_pending(tasks[name]):
            woken = woken + graph.counterparts[name]
        for position in woken:
            if position not in listed:
                listed.add(position)
                heapq.heappush(heap, position)


def sealed_fronts(baseline: Baseline, tasks: TaskTable, length: Callable[[Task], int]) -> Iterator[Task]:
    """The first tasks of each line among those that `agenda` may have left out."""
    for line in baseline.lines:
        sealed = (name for name in line if name not in tasks.unsealed)
        yield from map(baseline.plan.tasks.__getitem__, islice(sealed, length(baseline.plan.tasks[line[0]])))
