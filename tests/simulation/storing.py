"""A model of the server: it stores and marks runs while it is up, and brings them back with the real code."""

import asyncio
from contextlib import contextmanager

from dev.sim import Simulation, process
from dev.sim.link import Link
from dev.sim.simulation import NAMESPACE
from tidemill.api import kinds, names
from tidemill.engine.cluster.adoption import revisions_named
from tidemill.engine.cluster.deletion import is_settled, is_stored, stored_mark
from tidemill.engine.cluster.observed import controller_uid
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import Installation
from tidemill.kube.client import Client
from tidemill.operator.options import Options
from tidemill.server.restore import restore_run
from tidemill.store.store import Store


class Memory(dict):
    async def get(self, key):
        return super().get(key)

    async def exists(self, key):
        return key in self

    async def put(self, key, data):
        self[key] = data

    async def delete(self, keys):
        for key in keys:
            self.pop(key, None)

    async def keys(self, folder, after):
        for key in sorted(self):
            if key.startswith(f"{folder}/") and key > after:
                yield key


class Server:
    def __init__(self, sim):
        self.sim, self.store, self.up = sim, Store(Memory()).namespace(NAMESPACE, "uid"), True
        self.jobs, self.marks, self.lost = set(), [], []
        """The Jobs whose logs it has, each mark that it wrote, and what was deleted before it had it."""
        sim.store.subscribe(kinds.RUN, self._run_changed)
        sim.store.subscribe(kinds.JOB, self._job_changed)

    def come_back(self):
        self.up = True
        for run in self.sim.objects(kinds.RUN):
            self._copy_soon(run["metadata"]["uid"])

    def _run_changed(self, _, body, gone):
        run = Stored.of(kinds.RUN, body)
        if not gone:
            self._copy_soon(run.uid)
        elif stored_mark(run) not in self.marks and "broughtBackAt" not in run.status:
            self.lost.append(run.name)

    def _job_changed(self, _, job, gone):
        if gone and job["metadata"]["uid"] not in self.jobs:
            self.lost.append(job["metadata"]["name"])

    def _copy_soon(self, uid):
        self.sim.loop.call_later(2, lambda: self.sim.loop.create_task(self._copy(uid)))

    async def _copy(self, uid):
        body = self.sim.store.find(uid)
        run = body and Stored.of(kinds.RUN, body)
        if not (self.up and run and is_settled(run)) or is_stored(run) or "broughtBackAt" in run.status:
            return
        await self.keep(body)
        jobs = self.sim.objects(kinds.JOB, f"{names.RUN_LABEL}={run.name}")
        self.jobs |= {job["metadata"]["uid"] for job in jobs if controller_uid(job["metadata"]) == uid}
        self.marks.append(stored_mark(run))
        self.sim.patch(kinds.RUN, run.name, {"metadata": {"annotations": {names.STORED_ANNOTATION: self.marks[-1]}}})

    async def keep(self, run):
        for name in revisions_named(run["status"]):
            await self.store.put_revision(self.sim.get(kinds.REVISION, name))
        await self.store.put_run(run)

    def restoring(self, name, uid=None):
        """A task, which a crash of the simulation cancels."""
        link = Link(self.sim.network, lambda: task.cancel(), lambda: None)
        task = self.sim.loop.create_task(restore_run(Client(link), NAMESPACE, self.store, name, uid, self.sim.loop.now))
        return task

    def wait(self, awaitable):
        task = asyncio.ensure_future(awaitable, loop=self.sim.loop)
        self.sim.loop.run(60, task.done)
        return task.result()

    def restore(self, name, uid=None):
        return self.wait(self.restoring(name, uid))


@contextmanager
def storing(monkeypatch, *arguments, max_finished_jobs=5000, **options):
    installation = Installation(helper_image="tidemill", wait_for_store=True)
    monkeypatch.setattr(process, "_OPTIONS", Options(installation=installation, max_finished_jobs=max_finished_jobs))
    with Simulation(*arguments, **options) as sim:
        yield sim, Server(sim)
