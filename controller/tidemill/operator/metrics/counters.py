"""The counters and histograms of each Workflow that a leader starts at zero, as plain numbers."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple, get_args

from tidemill.api import kinds
from tidemill.engine.cluster.decision import MetricSample
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.jobs.verdict import Outcome
from tidemill.operator.cache.objects import Cache
from tidemill.operator.metrics.text import heading, identity, label, sample
from tidemill.operator.queue import Key

# Each bound is two more series for every workflow.
_BOUNDS = (10, 60, 600, 3600, 21_600, inf)


class _Family(NamedTuple):
    name: str
    metric_type: str
    meaning: str
    series: tuple[tuple[str, str], ...]
    """The name and the further labels of each."""
    values: tuple[str | None, ...] = ()


def _counter(name: str, meaning: str, by: str = "", *values: str) -> _Family:
    series = tuple((name, label(by, value)) for value in values) or ((name, ""),)
    return _Family(name, "counter", meaning, series, values or (None,))


def _histogram(name: str, meaning: str) -> _Family:
    buckets = [(f"{name}_bucket", label("le", "+Inf" if bound == inf else bound)) for bound in _BOUNDS]
    return _Family(name, "histogram", meaning, (*buckets, (f"{name}_count", ""), (f"{name}_sum", "")))


_FAMILIES = {
    "task_attempts": _counter("task_attempts_total", "Finished attempts.", "result", *get_args(Outcome)),
    "notifications": _counter(
        "notifications_total", "Attempts to send a notification.", "result", "Succeeded", "Retrying", "Failed"
    ),
    "events_dropped": _counter(
        "events_dropped_total", "Dataset events that it sent or awaited, and that were dropped."
    ),
    "workers_started": _counter("workers_started_total", "Workers that its runs have started."),
    "worker_fallbacks": _counter("worker_fallbacks_total", "Times that a run gave Jobs to tasks that ask for workers."),
    "run_duration": _histogram("run_duration_seconds", "From a run's start to its end."),
    "task_duration": _histogram("task_duration_seconds", "From an attempt's start to its end."),
}
# Most workflows never have these, and get no series at zero.
_RARE = ("workers_started", "worker_fallbacks")


class Counters:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, list[float]]] = {name: {} for name in _FAMILIES}
        """By metric and the object's UID."""

    def add(self, cache: Cache, namespace: str, name: str, metric: MetricSample) -> None:
        family = _FAMILIES.get(metric.name)
        owner = cache.get(Key(kinds.WORKFLOW, namespace, name))
        # The other samples have gone into a status, and are read from there.
        if family is None or owner is None:
            return
        numbers = self._numbers[metric.name].setdefault(owner.uid, [0] * len(family.series))
        if family.metric_type == "counter":
            numbers[family.values.index(metric.label)] += metric.value
            return
        # A node's clock may be ahead of ours.
        seconds = max(metric.value, 0)
        for index, step in enumerate((*(seconds <= bound for bound in _BOUNDS), 1, seconds)):
            numbers[index] += step

    def forget(self, uid: str) -> None:
        for by_uid in self._numbers.values():
            by_uid.pop(uid, None)

    def text(self, objects: Sequence[StoredObject]) -> Iterator[str]:
        """Series exist at zero before anything has happened, or `increase` would miss the first time."""
        for metric, family in _FAMILIES.items():
            yield heading(family.name, family.metric_type, family.meaning)
            counted, zeros = self._numbers[metric], [0] * len(family.series)
            for stored in objects:
                is_optional = metric in _RARE or (metric == "notifications" and not stored.spec.get("notify"))
                silent = is_optional and stored.uid not in counted
                if stored.kind is kinds.WORKFLOW and not silent:
                    labels, pairs = identity(stored), zip(family.series, counted.get(stored.uid, zeros), strict=True)
                    yield "".join([sample(name, labels + further, value) for (name, further), value in pairs])
