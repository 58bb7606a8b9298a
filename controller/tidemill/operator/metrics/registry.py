"""Prometheus metrics: the process's own, and on the leader those of each Workflow, Dataset and Pool."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from tidemill.api import kinds
from tidemill.engine.cluster.decision import MetricSample
from tidemill.engine.cluster.view import NO_INSTALLATION, Installation
from tidemill.operator.cache.objects import Cache
from tidemill.operator.metrics.counters import Counters
from tidemill.operator.metrics.gauges import Reading
from tidemill.operator.metrics.text import OBJECT_LABELS
from tidemill.operator.queue import Clock

# A quantile is guessed within its bucket, so each bound is at most a third above the one before.
_STEPS = (1, 1.25, 1.6, 2, 2.5, 3, 4, 5, 6, 8)
_BOUNDS = sorted({3600, *(float(f"{step}e{power}") for power in range(-3, 5) for step in _STEPS)})
_RECORDS_AT_ONCE = 1000


@dataclass
class _Term:
    """One spell as the leader."""

    cache: Cache
    clock: Clock
    installation: Installation
    counters: Counters = field(default_factory=Counters)
    first_seen: dict[str, datetime] = field(default_factory=dict)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        self._term: _Term | None = None
        ProcessCollector(registry=registry)

        def histogram(name: str, meaning: str, longest: float = 60) -> Histogram:
            buckets = [bound for bound in _BOUNDS if bound <= longest]
            return Histogram(f"tidemill_{name}_seconds", meaning, registry=registry, buckets=buckets)

        leader = Gauge("tidemill_leader", "1 on the replica that holds the Lease.", registry=registry)
        leader.set_function(lambda: self._term is not None)
        self.queue_depth = Gauge("tidemill_queue_depth", "Objects waiting for a pass.", registry=registry)
        self.api_requests = Counter(
            "tidemill_api_requests", "Calls to the API server.", ("verb", "resource", "code"), registry=registry
        )
        self.refusals = Counter(
            "tidemill_refusals",
            "Passes in which the cluster refused a request.",
            ("namespace", "kind"),
            registry=registry,
        )
        backlog = Gauge("tidemill_store_backlog_ratio", "How near pruning is to waiting no longer.", registry=registry)
        backlog.set_function(lambda: self._term.cache.unstored.ratio() if self._term else 0)
        self.pruned_unstored = Counter(
            "tidemill_pruned_unstored", "What was pruned before the server had stored it.", ("kind",), registry=registry
        )
        for kind in (kinds.RUN, kinds.JOB):
            self.pruned_unstored.labels(kind.name)
        self.reconcile = histogram("reconcile", "One pass, with its API calls.")
        self.handoff = histogram("handoff", "From a task's exit showing until the next Job exists.")
        self._schedule_delay = histogram("schedule_delay", "From a run being due until it starts.", 80_000)

    def lead(self, cache: Cache, clock: Clock, installation: Installation = NO_INSTALLATION) -> None:
        self._term = _Term(cache, clock, installation)

    def stand_by(self) -> None:
        """Only the leader speaks of objects, so that two replicas do not count twice."""
        self._term = None

    def record(self, namespace: str, name: str, metric: MetricSample) -> None:
        """`name` is that of the Workflow or Dataset that the sample is about."""
        if metric.name == "schedule_delay":
            self._schedule_delay.observe(metric.value)
        elif self._term:
            self._term.counters.add(self._term.cache, namespace, name, metric)

    def forget(self, uid: str) -> None:
        if self._term:
            self._term.counters.forget(uid)

    def text(self) -> Iterator[str]:
        """A scrape, in pieces that are each quick to make. The operator may go on working between them."""
        term = self._term
        yield generate_latest(self._registry).decode()
        if term is None:
            return
        records, objects = list(term.cache.by_uid.values()), []
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            objects += [each for each in records[start : start + _RECORDS_AT_ONCE] if each.kind in OBJECT_LABELS]
            yield ""
        reading = Reading(term.cache, term.clock(), term.first_seen, term.installation)
        yield from reading.text(objects)
        term.first_seen = reading.first_seen
        yield from term.counters.text(objects)
