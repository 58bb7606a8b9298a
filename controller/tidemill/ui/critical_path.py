"""Which task each task of a run had to wait for, and so the chain that decided when the run ended."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from tidemill.api.run import FINISHED
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.client.graph import Graph
from tidemill.engine.task.state import is_pending

# A start is by the node's clock and in whole seconds, and an end by the operator's.
_SLACK = timedelta(seconds=2)


class Span(NamedTuple):
    start: datetime
    end: datetime


def span_of(status: TaskStatus, now: datetime) -> Span | None:
    """When the last attempt ran or waited. A task that has yet to begin is at `now`, and one that never did nowhere."""
    if is_pending(status):
        return None
    end = status.get("finishedAt") if status["phase"] in FINISHED else None
    if status["phase"] in FINISHED and not end:
        return None
    last = parse_time(end) if end else now
    start = status.get("waitingSince") or status.get("startedAt")
    return Span(min(parse_time(start), last) if start else last, last)


def waited_for(graph: Graph, spans: Mapping[str, Span]) -> dict[str, str]:
    """For each task, the last of those before it that ended in time to hold it up."""
    order = {name: at for at, name in enumerate(graph.upstream)}

    def lateness(name: str) -> tuple[datetime, int]:
        return spans[name].end, order[name]

    # A group, or a task that was skipped, stands for the last task before it.
    stands_for: dict[str, str] = {}
    found: dict[str, str] = {}
    for name, before in graph.upstream.items():
        if name not in spans:
            if candidates := [stands_for[each] for each in before if each in stands_for]:
                stands_for[name] = max(candidates, key=lateness)
            continue
        stands_for[name], task, own = name, graph.task(name), spans[name]
        candidates = []
        for each in before:
            # Under `dependsOnEach` the two run side by side, and only the last item waits for the other's end.
            limit = own.end if task and task.depends_on_each == each else own.start + _SLACK
            # A rule such as `one_success` lets a task start before all of a group has ended.
            is_early = each in stands_for and spans[stands_for[each]].end > limit
            names = (stands_for.get(member) for member in (graph.members(each) if is_early else (each,)))
            candidates += (other for other in names if other and spans[other].end <= limit)
        if candidates:
            found[name] = max(candidates, key=lateness)
    return found


def critical_path(spans: Mapping[str, Span], before: Mapping[str, str]) -> list[str]:
    """From the first task to the one that ended last. `before` is what `waited_for` gives, in the graph's order."""
    depths: dict[str, int] = {}
    for name, other in before.items():
        depths[name] = depths.get(other, 0) + 1
    last = max(spans, key=lambda name: (spans[name].end, depths.get(name, 0)), default=None)
    path = [last] if last else []
    while path and path[-1] in before:
        path.append(before[path[-1]])
    return path[::-1]
