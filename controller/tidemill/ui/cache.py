"""The cluster's Tidemill objects, kept current by one watch for each kind."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, DATASET, RUN, WORKFLOW, Kind
from tidemill.client.cluster import Cluster
from tidemill.client.watch import watch
from tidemill.engine.common.suggest import did_you_mean
from tidemill.kube.errors import KubeError, NotFound

KINDS = (WORKFLOW, RUN, DATASET, BACKFILL)
_RETRY_SECONDS = 5


class Cache:
    def __init__(self, cluster: Cluster, *, everywhere: bool) -> None:
        self._cluster = replace(cluster, namespace="") if everywhere else cluster
        self._objects: dict[Kind, Mapping[str, Json] | KubeError] = {}
        self._runs: dict[tuple[str, str], list[Json]] | None = None
        self.namespace = self._cluster.namespace
        """Empty if all are watched."""
        self.trouble = ""
        """Why what is cached may be out of date."""
        self.changed = asyncio.Event()
        """Set at the next change, and then replaced."""

    async def keep_current(self) -> None:
        await asyncio.gather(self._probe(), *map(self._watch, KINDS))

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self.changed.wait()

    def loaded(self) -> bool:
        return len(self._objects) == len(KINDS)

    def all(self, kind: Kind) -> list[Json]:
        return list(self._of(kind).values())

    def find(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return self._of(kind).get(name if namespace == self.namespace else f"{namespace}/{name}")

    def get(self, kind: Kind, namespace: str, name: str) -> Json:
        if found := self.find(kind, namespace, name):
            return found
        raise self.not_found(kind, namespace, name)

    def not_found(self, kind: Kind, namespace: str, name: str) -> NotFound:
        if self.namespace and namespace != self.namespace:
            return NotFound(f"this UI shows only namespace {self.namespace}; start one with -n {namespace}")
        known = [each["metadata"]["name"] for each in self.all(kind) if each["metadata"]["namespace"] == namespace]
        return NotFound(f'there is no {kind.name} "{name}" in namespace {namespace}.{did_you_mean(name, known)}')

    def runs_of(self, namespace: str, workflow: str) -> list[Json]:
        """Oldest first."""
        if self._runs is None:
            runs, self._runs = sorted(self.all(RUN), key=_age), {}
            for run in runs:
                self._runs.setdefault((run["metadata"]["namespace"], run["spec"]["workflow"]), []).append(run)
        return self._runs.get((namespace, workflow), [])

    def _of(self, kind: Kind) -> Mapping[str, Json]:
        objects = self._objects[kind]
        if isinstance(objects, KubeError):
            raise objects.with_traceback(None)
        return objects

    async def _watch(self, kind: Kind) -> None:
        while True:
            try:
                async for objects in watch(self._cluster, kind):
                    self._update(kind, objects)
            except KubeError as error:
                self._update(kind, error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _probe(self) -> None:
        """A watch retries in silence, which would let an old picture pass for a live one."""
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            try:
                await self._cluster.transport.request("GET", "/version")
                trouble = ""
            except KubeError as error:
                trouble = str(error)
            if trouble != self.trouble:
                self.trouble = trouble
                self._announce()

    def _update(self, kind: Kind, objects: Mapping[str, Json] | KubeError) -> None:
        self._objects[kind] = objects
        if kind is RUN:
            self._runs = None
        self._announce()

    def _announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


def _age(run: Json) -> tuple[str, str]:
    # Creation times are whole seconds, and a catch-up creates many runs in one.
    return run["metadata"]["creationTimestamp"], run.get("status", {}).get("logicalDate", "~")
