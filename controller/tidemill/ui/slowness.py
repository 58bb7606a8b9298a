"""How long runs and tasks took, and which tasks have become slower than they used to be."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.times import parse_time
from tidemill.client.graph import Graph
from tidemill.engine.common.status import timed_from

_LEAST_HISTORY = 4
_FACTOR, _LEAST_SECONDS = 1.5, 5
_ABOVE_THE_SLOW_ONES = 1.25


class Slowdown(NamedTuple):
    usual: float
    latest: float
    runs: int
    """How many of the last runs were slow."""


def seconds_of(status: Json) -> float | None:
    """Of a task's last attempt, or of a run since its last rerun."""
    if not (start := timed_from(status)) or "finishedAt" not in status:
        return None
    return max(0, (parse_time(status["finishedAt"]) - parse_time(start)).total_seconds())


def task_seconds(runs: Iterable[Json]) -> dict[str, list[float]]:
    """Only of successes. A task that fails may do so at once, or at its timeout."""
    samples: dict[str, list[float]] = {}
    for run in runs:
        for name, status in run.get("status", {}).get("tasks", {}).items():
            has_succeeded = status["phase"] == "Succeeded" and status.get("reason") != Reason.MARKED
            if has_succeeded and (seconds := seconds_of(status)) is not None:
                samples.setdefault(name, []).append(seconds)
    return samples


def slowdown(samples: Sequence[float]) -> Slowdown | None:
    """`samples` are oldest first. The last is slow if it is well over both the median and the usual peaks."""
    if len(samples) <= _LEAST_HISTORY:
        return None
    # The lower quartile still tells the old pace when most of the samples have the new one.
    early_limit = _limit(sorted(samples)[len(samples) // 4])
    slow = len(list(takewhile(lambda each: each > max(early_limit, samples[-1] / 2), reversed(samples))))
    history = sorted(samples[: max(len(samples) - slow, _LEAST_HISTORY)])
    usual, often = median(history), history[len(history) * 9 // 10]
    if not slow or samples[-1] <= max(_limit(usual), often * _ABOVE_THE_SLOW_ONES):
        return None
    return Slowdown(usual, samples[-1], min(slow, len(samples) - len(history)))


def _limit(usual: float) -> float:
    return max(usual * _FACTOR, usual + _LEAST_SECONDS)


def slower_tasks(runs: Iterable[Json], graph: Graph) -> dict[str, Slowdown]:
    """Those that lost most time first. How long a sensor or an approval waits is up to others."""
    worked = {name for name in graph.tasks if not ((task := graph.task(name)) and task.wait)}
    found = {
        name: each for name, samples in task_seconds(runs).items() if name in worked and (each := slowdown(samples))
    }
    return dict(sorted(found.items(), key=lambda pair: pair[1].usual - pair[1].latest))
