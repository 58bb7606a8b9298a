"""Where benchmarks run: a namespace of their own on the real cluster, with an operator that watches only it."""

import asyncio
import os
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

import psutil

from dev.kube import apply_crds, create_namespace
from dev.operators import ChartOperator, LocalOperator, Operator
from dev.providers import choose_cluster
from dev.shell import KUBECONFIG, DevError, say
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.transport import HttpTransport
from tidemill.kube.watch import watch_once
from tidemill.local.store import uid_of

PATIENCE = 240
LANES = 16
"""Calls at once, as many as the operator makes for one run."""
_POLL_INTERVAL = 0.25
_CALM_PERCENT, _CALM_TRIES = 15, 20

T = TypeVar("T")


@dataclass
class Stage:
    namespace: str
    operator: Operator
    transport: HttpTransport

    @contextmanager
    def unwatched(self) -> Iterator["Stage"]:
        """Another namespace, which no operator acts on."""
        name = f"{self.namespace}-{secrets.token_hex(2)}"
        kube = create_namespace(name)
        try:
            yield replace(self, namespace=name)
        finally:
            kube.delete("namespace", name)

    async def create(self, kind: Kind, body: Json) -> Json:
        return await Client(self.transport).create(kind, self.namespace, body)

    async def create_all(self, kind: Kind, bodies: Iterable[Json]) -> None:
        await in_lanes(partial(self.create, kind), bodies)

    async def start_run(self, workflow: str) -> None:
        await self.create(kinds.RUN, run_of(workflow))

    def operator_cpu(self) -> float:
        return self.operator.metrics()("process_cpu_seconds_total")

    def operator_memory(self) -> float:
        return self.operator.metrics()("process_resident_memory_bytes")

    async def server_cpu(self) -> float:
        found = re.search(rb"^process_cpu_seconds_total (.+)", await self.transport.read("/metrics"), re.MULTILINE)
        assert found
        return float(found[1])

    async def objects(self, kind: Kind) -> list[Json]:
        return [each async for each in Client(self.transport).list(kind, self.namespace)]

    async def changes(self, kind: Kind, labels: str = "") -> AsyncGenerator[Json]:
        """Each new state of an object of this kind, from the moment that this call returns."""
        listing = await self.transport.request("GET", kind.path(self.namespace), {"limit": "1"})
        return self._watch(kind, {"resourceVersion": listing["metadata"]["resourceVersion"], "labelSelector": labels})

    async def add_workflow(self, spec: Json) -> str:
        """Return its name once it is ready."""
        changes = await self.changes(kinds.WORKFLOW)
        created = await self.create(kinds.WORKFLOW, {"metadata": {"generateName": "bench-"}, "spec": spec})
        workflow = await first(changes, lambda each: "conditions" in each["status"] and uid_of(each) == uid_of(created))
        ready = next(each for each in workflow["status"]["conditions"] if each["type"] == "Ready")
        if ready["status"] != "True":
            raise DevError(f"the benchmark's workflow is not ready: {ready['message']}")
        return str(workflow["metadata"]["name"])

    async def jobs_ended(self) -> None:
        async def ended() -> bool:
            return not await self._any(kinds.JOB, "status.successful=0")

        await until(ended)

    async def clear(self, patience: float = PATIENCE) -> None:
        """Leave nothing that could slow the next trial."""

        async def empty() -> bool:
            for kind in (kinds.WORKFLOW, kinds.RUN, kinds.JOB, kinds.POD):
                await self._delete_all(kind)
            return not await self._any(kinds.POD)

        await until(empty, patience)
        await _calm()

    async def _delete_all(self, kind: Kind) -> None:
        # In pages, since the API server deletes one by one and gives a call a minute.
        query = {"propagationPolicy": "Background", "limit": "200"}
        await self.transport.request("DELETE", kind.path(self.namespace), query)
        while kind is not kinds.POD and await self._any(kind):
            await self.transport.request("DELETE", kind.path(self.namespace), query)

    async def _any(self, kind: Kind, fields: str = "") -> bool:
        page = await self.transport.request("GET", kind.path(self.namespace), {"limit": "1", "fieldSelector": fields})
        return bool(page["items"] or page["metadata"].get("continue"))

    async def _watch(self, kind: Kind, query: dict[str, str]) -> AsyncGenerator[Json]:
        query = query | {"timeoutSeconds": "3600"}
        async for events in watch_once(self.transport, kind.path(self.namespace), query):
            for event in events:
                if event["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]
        raise DevError(f"the API server ended the watch of {kind.plural}")


def run_of(workflow: str) -> Json:
    return {"metadata": {"generateName": f"{workflow}-"}, "spec": {"workflow": workflow}}


async def in_lanes(call: Callable[[T], Awaitable[object]], items: Iterable[T]) -> None:
    remaining = iter(items)

    async def lane() -> None:
        for item in remaining:
            await call(item)

    async with asyncio.TaskGroup() as lanes:
        for _ in range(LANES):
            lanes.create_task(lane())


async def _calm() -> None:
    """The node goes on tearing pods down after they have left the API. The wait is bounded, for a busy machine."""
    psutil.cpu_percent()
    for _ in range(_CALM_TRIES):
        await asyncio.sleep(2 * _POLL_INTERVAL)
        if psutil.cpu_percent() < _CALM_PERCENT:
            return


async def first(changes: AsyncIterator[Json], wanted: Callable[[Json], object]) -> Json:
    async with asyncio.timeout(PATIENCE):
        return await anext(each async for each in changes if wanted(each))


async def until(condition: Callable[[], Awaitable[bool]], patience: float = PATIENCE) -> None:
    async with asyncio.timeout(patience):
        while not await condition():
            await asyncio.sleep(_POLL_INTERVAL)


@asynccontextmanager
async def open_stage(*, local: bool, store: Literal["volume", "s3"] = "volume") -> AsyncIterator[Stage]:
    cluster = choose_cluster()
    cluster.up()
    apply_crds()
    os.environ["KUBECONFIG"] = str(KUBECONFIG)  # never the user's own context
    name = f"bench-{secrets.token_hex(3)}"
    async with AsyncExitStack() as stack:
        stack.callback(create_namespace(name).delete, "namespace", name)
        say(f"Starting an operator for the namespace {name}")
        operator: Operator
        if local:
            operator = LocalOperator([f"--namespace={name}"], Path(stack.enter_context(TemporaryDirectory())) / "log")
        else:
            operator = ChartOperator(cluster, name, {"watchNamespaces": [name]}, store)
        stack.callback(operator.remove)
        operator.start()
        if operator.server:
            operator.server.start()
        yield Stage(name, operator, await stack.enter_async_context(aclosing(HttpTransport(Connection.load()))))
