"""Which tasks a pass over a large run must visit, so that it costs what is active and not what exists.

A `Baseline` is what one walk over the whole graph finds if only the sealed statuses are known. A pass starts from it,
and visits the tasks that are due there, those that are unsealed, and those after a result that differs from it.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tidemill.api.limits import MAX_CHILD_RUNS
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.task_pages import SealedTasks
from tidemill.engine.common import metering
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import for_each, trigger_rules
from tidemill.engine.task.capacity import most_active
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.table import TaskInstance, TaskTable
from tidemill.engine.task.upstream import UpstreamResults
from tidemill.engine.task.workers.executor import pod_shape
from tidemill.engine.task.workers.window import MAX_WINDOW

_IN_LINE = (Reason.MAX_ACTIVE_TASKS, Reason.POOL_FULL, Reason.MAX_CHILD_RUNS, Reason.WORKERS_BUSY)
_SHORTEST_FRONT = 100

Queued = list[tuple[TaskInstance, TaskStatus]]


def is_in_line(status: TaskStatus) -> bool:
    """Whether a task lacks only room that others have taken."""
    return status.get("reason") in _IN_LINE and status["phase"] == "Queued" and "count" not in status


def _line_of(task: Task) -> Hashable:
    """Tasks of one line ask for the same room. If one is refused, so are all behind it."""
    return task.kind, task.pool, task.pool_slots, task.workers and (task.workers, pod_shape(task))


def _front_length(task: Task, plan: Plan) -> int:
    """No more tasks of one line can start in one pass."""
    return max(_SHORTEST_FRONT, MAX_CHILD_RUNS if task.run else most_active(plan) + MAX_WINDOW * task.workers)


def at_the_front(queued: Queued, plan: Plan, baseline: "Baseline | None") -> Queued:
    """Of tasks in the order in which they would start, those that may. The others keep the reason that they have."""
    if len(queued) <= _SHORTEST_FRONT:
        return queued
    seen, front = Counter[Hashable](), Queued()
    for instance, status in queued:
        if not (task := instance.task).is_mapped and is_in_line(status):
            seen[line := baseline.graph.lines[task.name] if baseline else _line_of(task)] += 1
            if seen[line] > _front_length(task, plan):
                continue
        front.append((instance, status))
    return front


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
                lines[name] = numbers.setdefault(_line_of(task), len(numbers))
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
    listed = {graph.positions[name] for name in (*baseline.due, *tasks.unsealed, *_fronts(baseline, tasks))}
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


def _fronts(baseline: Baseline, tasks: TaskTable) -> Iterable[str]:
    for line in baseline.lines:
        length = _front_length(baseline.plan.tasks[line[0]], baseline.plan)
        yield from islice((name for name in line if name not in tasks.unsealed), length)
