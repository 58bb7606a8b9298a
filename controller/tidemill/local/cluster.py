"""The operator's controller, an API server in memory and a kubelet, joined in one process."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from random import Random
from typing import NoReturn

import orjson

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.limits import MAX_TASKS
from tidemill.api.run import FINISHED
from tidemill.engine.cluster.task_pages import Paging
from tidemill.engine.cluster.view import Installation
from tidemill.engine.notify.messages import is_pending
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.local.job_controller import JobController
from tidemill.local.kubelet import Audience, Kubelet
from tidemill.local.loop import SkippingLoop
from tidemill.local.machine import HELPER_IMAGE, Machine
from tidemill.local.server import Call, Server
from tidemill.local.store import Store, uid_of
from tidemill.operator.cache.objects import RESOURCES, WATCHED
from tidemill.operator.controller import Controller
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.options import Options

NAMESPACE = "default"
# Those who follow a rehearsal read each run as it is stored, so none gets pages.
_INSTALLATION = Installation(
    helper_image=HELPER_IMAGE,
    server_url="http://this-machine",
    has_workers=False,
    names_checked=True,
    anybody_approves=True,
    paging=Paging(MAX_TASKS),
)
_OPTIONS = Options(checks_per_second=100, installation=_INSTALLATION)
_MOMENT = 0.01


class LocalCluster:
    def __init__(self, loop: SkippingLoop, machine: Machine, audience: Audience) -> None:
        self.loop, self.store, self._tasks = loop, Store(loop, Random()), asyncio.TaskGroup()
        JobController(loop, self.store, slowness=0)
        self._kubelet = Kubelet(loop, self.store, machine, audience, self._tasks.create_task)
        self._server = Server(self.store, self._kubelet.log_of)
        self.api = Client(self)
        self._controller = Controller(self.api, loop.now, Metrics(), _OPTIONS)
        self.runs: dict[str, Json] = {}
        """The last version of every run, pruned or not, oldest first."""
        self._changed = asyncio.Event()
        self.store.subscribe(kinds.RUN, self._run_changed)
        for kind in WATCHED:
            if kind is not kinds.EVENT:
                self.store.subscribe(kind, partial(self._watch, kind))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """No process outlives the block."""
        async with self._tasks:
            working = self._tasks.create_task(self._controller.work_forever())
            try:
                yield
            finally:
                working.cancel()
                await self._kubelet.close()

    def create(self, kind: Kind, body: Json) -> None:
        self.store.create(kind, NAMESPACE, body)

    async def next_change(self) -> None:
        """Wait until some run has changed since the last call."""
        await self._changed.wait()
        self._changed.clear()

    async def is_settled(self) -> bool:
        """Whether every run has ended, and nothing is on its way that would start another."""
        version = self.store.version
        await asyncio.sleep(_MOMENT)
        runs = [run.get("status", {}) for run in self.runs.values()]
        workflows = [each.get("status", {}) for each in self.store.history[kinds.WORKFLOW].values()]
        return (
            version == self.store.version
            and not (self._kubelet.pods or len(self._controller.queue))
            and all(run.get("phase") in FINISHED for run in runs)
            and not any(
                each.get("outbox") or any(map(is_pending, each.get("notifications", ()))) for each in runs + workflows
            )
        )

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | list[Json] | None = None
    ) -> Json:
        reply: Json = orjson.loads(self._server.answer(Call.of(method, path, query, _copy(body))))
        # As a real call would, it lets the others have their turn.
        await asyncio.sleep(0)
        return reply

    async def read(self, path: str, query: Mapping[str, str] | None = None) -> bytes:
        return self._server.answer(Call.of("GET", path, query, None))

    async def attach(self, path: str) -> NoReturn:
        raise ApiError(403, "there are no pods to attach to on this machine")

    def _run_changed(self, old: Json | None, run: Json, deleted: bool) -> None:
        self.runs[run["metadata"]["name"]] = run
        self._changed.set()

    def _watch(self, kind: Kind, old: Json | None, body: Json, deleted: bool) -> None:
        if kind in RESOURCES or names.WORKFLOW_LABEL in body["metadata"].get("labels", ()):
            self.loop.call_soon(self._controller.cache.put, kind, _copy(body) if kind in RESOURCES else body)
            if deleted:
                self.loop.call_soon(self._controller.cache.delete, kind, uid_of(body))


def _copy(value: object) -> Json:
    copied: Json = orjson.loads(orjson.dumps(value))
    return copied
