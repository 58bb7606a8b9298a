"""The cluster's Tidemill objects, kept current by one watch for each kind, however many people look."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, DATASET, RUN, WORKFLOW, Kind
from tidemill.client.cluster import Cluster
from tidemill.client.watch import watch
from tidemill.kube.errors import KubeError

KINDS = (WORKFLOW, RUN, DATASET, BACKFILL)
_RETRY_SECONDS = 5


class Watches:
    """Views never get this. They read it through a `Cache`, which leaves out what its reader may not see."""

    def __init__(self, cluster: Cluster, namespaces: Sequence[str]) -> None:
        """No `namespaces` means all."""
        self._cluster, self._scopes = cluster, tuple(namespaces) or ("",)
        self._objects: dict[tuple[Kind, str], Mapping[str, Json] | KubeError] = {}
        self._runs: dict[str, dict[tuple[str, str], list[Json]]] = {}
        self._in_use: set[str] | None = None
        self.namespaces = tuple(namespaces)
        self.trouble = ""
        """Why what is cached may be out of date."""
        self.changed = asyncio.Event()
        """Set at the next change, and then replaced."""

    async def keep_current(self) -> None:
        await asyncio.gather(self._probe(), *(self._watch(kind, scope) for kind in KINDS for scope in self._scopes))

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self.changed.wait()

    def loaded(self) -> bool:
        return len(self._objects) == len(KINDS) * len(self._scopes)

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces

    def in_use(self) -> set[str]:
        """The namespaces that may have something to show."""
        if self._in_use is None:
            listed = (objects for objects in self._objects.values() if not isinstance(objects, KubeError))
            self._in_use = set(self.namespaces) or {key.partition("/")[0] for objects in listed for key in objects}
        return self._in_use

    def all(self, kind: Kind, wanted: Callable[[str], bool]) -> Iterator[Json]:
        """Of the `wanted` namespaces."""
        if not self.namespaces:
            return (each for each in self._of(kind, "").values() if wanted(each["metadata"]["namespace"]))
        return (each for scope in filter(wanted, self.namespaces) for each in self._of(kind, scope).values())

    def find(self, kind: Kind, namespace: str, name: str) -> Json | None:
        if not self.namespaces:
            return self._of(kind, "").get(f"{namespace}/{name}")
        return self._of(kind, namespace).get(name) if self.covers(namespace) else None

    def runs_of(self, namespace: str, workflow: str) -> list[Json]:
        """Oldest first."""
        scope = namespace if self.namespaces else ""
        if scope not in self._runs and self.covers(namespace):
            runs, self._runs[scope] = sorted(self._of(RUN, scope).values(), key=_age), {}
            for run in runs:
                self._runs[scope].setdefault((run["metadata"]["namespace"], run["spec"]["workflow"]), []).append(run)
        return self._runs.get(scope, {}).get((namespace, workflow), [])

    async def follow(self, cluster: Cluster, kind: Kind, name: str) -> AsyncGenerator[Mapping[str, Json]]:
        """What a watch of this one object would give, with no watch of its own."""

        def cached() -> Json | None:
            return self.find(kind, cluster.namespace, name)

        # The watch may be behind a write that the caller has just made, so only the API server can say "deleted".
        seen, current = cached(), await cluster.find(kind, name)
        while True:
            yield {name: current} if current else {}
            await self.until(lambda: cached() is not seen, None if seen else _RETRY_SECONDS)
            if not (seen := cached()) or not current:
                current = await cluster.find(kind, name)
            elif _version(seen) > _version(current):
                current = seen

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def _of(self, kind: Kind, scope: str) -> Mapping[str, Json]:
        objects = self._objects[kind, scope]
        if isinstance(objects, KubeError):
            raise objects.with_traceback(None)
        return objects

    async def _watch(self, kind: Kind, scope: str) -> None:
        cluster = replace(self._cluster, namespace=scope)
        while True:
            try:
                async for objects in watch(cluster, kind):
                    self._update(kind, scope, objects)
            except KubeError as error:
                self._update(kind, scope, error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _probe(self) -> None:
        """A watch retries in silence, which would let an old picture pass for a live one."""
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            try:
                async with asyncio.timeout(_RETRY_SECONDS):
                    await self._cluster.transport.request("GET", "/version")
                trouble = ""
            except TimeoutError:
                trouble = f"the cluster has not answered for {_RETRY_SECONDS} s"
            except KubeError as error:
                trouble = str(error)
            if trouble != self.trouble:
                self.trouble = trouble
                self.announce()

    def _update(self, kind: Kind, scope: str, objects: Mapping[str, Json] | KubeError) -> None:
        self._objects[kind, scope], self._in_use = objects, None
        if kind is RUN:
            self._runs.pop(scope, None)
        self.announce()


def _version(found: Json) -> int:
    return int(found["metadata"]["resourceVersion"])


def _age(run: Json) -> tuple[str, str]:
    # Creation times are whole seconds, and a catch-up creates many runs in one.
    return run["metadata"]["creationTimestamp"], run.get("status", {}).get("logicalDate", "~")
