"""The server's Prometheus metrics."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from tidemill.api.base import Json
from tidemill.store.errors import Cause

FailureCause = Literal[Cause, "forbidden"]
"""`forbidden` is Kubernetes refusing the server. The others are the store's."""


class Metrics:
    def __init__(self, folder: Path | None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry, self._folder = CollectorRegistry(), folder
        ProcessCollector(registry=self._registry)
        self.failing = self._gauge("failing", "1 while this keeps the server from storing.", "cause")
        self.copying = self._gauge("copying", "1 on the replica that copies runs and logs.")
        self.logs_pending = self._gauge("logs_pending", "Attempts whose logs are being copied, or wait for that.")
        self.errors = self._counter("errors", "Calls to the store that failed.")
        self.log_requests = self._counter("log_requests", "Requests for a pod's log.")
        self.marks = self._counter("marks", "Writes that marked a run as stored.")
        self.logs_lost = self._counter("logs_lost", "Attempts whose stored log may lack a part, or all.", "namespace")
        self.runs_lost = self._counter("runs_lost", "Deleted runs whose last state was not stored.", "namespace")
        self.quota = self._gauge("quota_bytes", "What each namespace may have of code, environments and files.")
        self.used = self._gauge("used_bytes", "What it has of them.", "namespace")
        self.uploaded_bytes = self._counter("uploaded_bytes", "Bytes of code, environments and files taken in.")
        self.over_quota = self._counter("over_quota", "Uploads refused for the quota or a full volume.", "namespace")
        for cause in get_args(FailureCause):
            self.failing.labels(cause)
        if folder:
            free, size = (
                self._gauge("free_bytes", "Room on the volume."),
                self._gauge("size_bytes", "The volume's size."),
            )
            free.set_function(lambda: self.space().get("freeBytes", float("nan")))
            size.set_function(lambda: self.space().get("sizeBytes", float("nan")))

    def expect(self, namespace: str) -> None:
        """Prometheus sees no increase in a series that begins at 1."""
        self.logs_lost.labels(namespace)
        self.runs_lost.labels(namespace)
        self.over_quota.labels(namespace)

    def space(self) -> Json:
        """Empty for a bucket."""
        with suppress(OSError):
            if self._folder:
                usage = shutil.disk_usage(self._folder)
                return {"freeBytes": usage.free, "sizeBytes": usage.total}
        return {}

    def text(self) -> Iterator[str]:
        yield generate_latest(self._registry).decode()

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"tidemill_store_{name}", meaning, labels, registry=self._registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"tidemill_store_{name}", meaning, labels, registry=self._registry)
