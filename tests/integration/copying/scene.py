"""The real server over an in-memory API, with a test in the parts of the operator and the kubelet."""

import asyncio
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from random import Random

import orjson

from dev.bench.front import Front
from dev.bench.pod_status import pod_status, timestamp
from dev.operators import Metrics
from tests.unit.test_pod_log import answer
from tests.unit.test_watches import Clock
from tidemill.api import kinds, names
from tidemill.engine.cluster.deletion import is_stored
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.jobs.manifest import JobKey
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError
from tidemill.kube.transport import HttpTransport
from tidemill.local import store as api_store
from tidemill.server.main import Server
from tidemill.server.options import Options
from tidemill.store.errors import StoreError
from tidemill.store.folder import Folder
from tidemill.store.records import Attempt
from tidemill.store.store import Store


class Volume(Folder):
    """Refuses the objects that are larger than `room`."""

    room = None

    async def put(self, key, data):
        if self.room is not None and len(data) > self.room:
            raise StoreError("full", "the volume is full")
        await super().put(key, data)


class Transport(HttpTransport):
    def __init__(self, url, scene):
        super().__init__(Connection.anonymous(url))
        self.scene = scene

    async def request(self, method, path, query=None, body=None):
        if path == "/api/v1/namespaces/a":
            return {"metadata": self.scene.namespace}
        self.scene.writes += method != "GET"
        return await super().request(method, path, query, body)

    async def stream(self, path, query=None):
        blocks = self._log(path.split("/")[-2], query) if path.endswith("/log") else super().stream(path, query)
        async for block in blocks:
            yield block

    async def _log(self, pod, query):
        scene, sent = self.scene, 0
        scene.requests[pod] += 1
        if pod not in scene.nodes:
            raise ApiError(404, "no such pod")
        if scene.nodes[pod] == "lost":
            await asyncio.Future()
        yield b""
        while True:
            goes_on = query["follow"] == "true" and pod in scene.running
            if block := answer(scene.logs[pod, query["container"]], query.get("sinceTime"))[sent:]:
                sent += len(block)
                yield block
            if not goes_on:
                return
            await asyncio.sleep(0.005)


class Scene:
    def __init__(self, folder):
        self.api, self.volume = api_store.Store(Clock(), Random(0)), Volume(folder)
        self.namespace = {"uid": "first", "creationTimestamp": "2024-01-01T00:00:00Z"}
        self.logs, self.nodes, self.running, self.requests, self.writes = defaultdict(list), {}, set(), Counter(), 0
        self.front, self._tasks = Front(self.api), {}

    @property
    def stored(self):
        return Store(self.volume).namespace("a", self.namespace["uid"])

    @asynccontextmanager
    async def serving(self):
        """Leaving the block stops the server at once, as a kill does."""
        async with self.front.serving() as url, asyncio.timeout(120), asyncio.TaskGroup() as tasks:
            options = Options(Store(self.volume), timedelta(days=90), ("", 0), ("", 0), namespaces=("a",))
            transport = Transport(url, self)
            self.server = Server(transport, options, "a")
            running = tasks.create_task(self.server.run_forever())
            try:
                yield
            finally:
                running.cancel()
                await asyncio.wait([running])
                await transport.aclose()

    def metric(self, name, **labels):
        return Metrics("".join(self.server.metrics.text()))(f"tidemill_store_{name}", **labels)

    def start(self, name="r", workflow="w", labels=(), spec=()):
        body = {"metadata": {"name": name, "labels": dict(labels)}, "spec": {"workflow": workflow}}
        run = self.api.create(kinds.RUN, "a", body)
        metadata = {"name": f"{name}-v1", "ownerReferences": [Stored.of(kinds.RUN, run).owner_reference()]}
        self.api.create(kinds.REVISION, "a", {"metadata": metadata, "revision": 1, "data": {"spec": dict(spec)}})
        self.set_status(name, phase="Running", revision=f"{name}-v1", tasks={})
        return run["metadata"]["uid"]

    def run(self, name="r"):
        return self.api.get(kinds.RUN, "a", name)

    def set_status(self, name="r", **fields):
        self.api.set_status(kinds.RUN, self.run(name), self.run(name).get("status", {}) | fields)

    def finish(self, name="r"):
        self.set_status(name, phase="Succeeded", finishedAt=timestamp())

    def is_marked(self, name="r"):
        return is_stored(Stored.of(kinds.RUN, self.run(name)))

    def add_pod(self, pod, task, *, run="r", check=0, node="n", job=None, spec=None):
        """Its container is running. `job` gives its owner another name or UID."""
        key = JobKey(Stored.of(kinds.RUN, self.run(run)), task, 1, None, check)
        started = {"phase": "Running", "attempt": 1, "jobUID": key.name, "startedAt": timestamp()}
        self.set_status(run, tasks=self.run(run)["status"]["tasks"] | {task: started})
        if key.name not in self._tasks:
            self._tasks[key.name] = api_store.uid_of(self.api.create(kinds.JOB, "a", {"metadata": {"name": key.name}}))
        owner = kinds.JOB.owner_reference(key.name, self._tasks[key.name]) | (job or {})
        main = {"name": names.MAIN_CONTAINER, "image": "busybox", "command": ["echo", pod]}
        metadata = {"name": pod, "labels": key.labels(), "ownerReferences": [owner]}
        body = {"metadata": metadata, "spec": {"nodeName": node, "containers": [main], **(spec or {})}}
        self.nodes[pod] = node
        self.running.add(pod)
        self.api.create(kinds.POD, "a", orjson.loads(orjson.dumps(body)))
        if not spec:
            self.set_pod_status(pod, pod_status("running"))

    def set_pod_status(self, pod, status):
        self.api.set_status(kinds.POD, self.api.get(kinds.POD, "a", pod), status)

    def print(self, pod, text, container=names.MAIN_CONTAINER):
        moment = int(datetime.now(UTC).timestamp() * 1e9)
        self.logs[pod, container] += [(moment, line) for line in text.splitlines(keepends=True)]

    def exit(self, pod):
        self.running.discard(pod)
        self.set_pod_status(pod, pod_status("ended"))

    def ran(self, pod, task, text, **options):
        self.add_pod(pod, task, **options)
        self.print(pod, text)
        self.exit(pod)

    def remove_pod(self, pod):
        self.running.discard(pod)
        del self.nodes[pod]
        self.api.remove(api_store.uid_of(self.api.get(kinds.POD, "a", pod)))

    async def log(self, uid, task):
        return b"".join([each async for each in self.stored.read_log(Attempt(uid, task, None, 1))])

    async def record(self, uid, task):
        found = await self.stored.get_attempt(Attempt(uid, task, None, 1))
        return found.record if found else {}

    async def has_log(self, uid, task, text):
        while await self.log(uid, task) != text:
            await asyncio.sleep(0.01)

    async def has_ended(self, uid, task):
        while not (record := await self.record(uid, task)).get("complete"):
            await asyncio.sleep(0.01)
        return record

    async def has_run(self, phase, name="r"):
        while (run := await self.stored.get_run(name) or {}).get("status", {}).get("phase") != phase:
            await asyncio.sleep(0.01)
        return run
