"""The real UI, over a simulated cluster with the real operator in it. All of it runs in this process."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import partial
from threading import Event

import yaml
from aiohttp.test_utils import TestServer

from dev.sim.container import Behaviour
from dev.sim.simulation import NAMESPACE, Simulation
from tests.integration.ui.api_server import ApiServer
from tidemill.api import kinds
from tidemill.api.names import LEASE_LABEL
from tidemill.client.cluster import Cluster, _Transport
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.ui.server import serve

_TICK_SECONDS = 0.05


class World:
    """Has every method of `Simulation`. Its clock also goes on by itself, so that requests get their answers."""

    def __init__(self, start):
        self.behaviours = {}
        """By task: a `Behaviour`, or a function from a `TaskJob` to one. Other tasks succeed at once."""
        # A thread runs one event loop at a time, and Playwright's has the test's.
        self._thread = ThreadPoolExecutor(1)
        self._sim = self.call(lambda: Simulation(self._behave, start=start).__enter__())
        self.api = ApiServer(self._sim, lambda function: asyncio.wrap_future(self._thread.submit(function)))
        self.url = self.api_url = self.page = None
        self._hold_lease()

    def __getattr__(self, name):
        found = getattr(self._sim, name)
        return partial(self.call, found) if callable(found) else found

    def call(self, function, *arguments, **options):
        """In the simulation's thread, where alone its objects may be changed."""
        return self._thread.submit(function, *arguments, **options).result()

    def define(self, name, text):
        """Creates a Workflow from its spec in YAML, or changes these fields of it."""
        spec = yaml.safe_load(text)
        if any(each["metadata"]["name"] == name for each in self.objects(kinds.WORKFLOW)):
            self.patch(kinds.WORKFLOW, name, {"spec": spec})
        else:
            self.workflow(name, **spec)
        self.run_for(1)
        return name

    def stop_operator(self):
        self.stop_operators()
        self.delete(kinds.LEASE, "tidemill")

    def resume_operator(self):
        self.start_operator()
        self._hold_lease()

    def visit(self, path):
        """Opens a page, such as `/runs/default/NAME?task=a`."""
        base, _, token = self.url.partition("/?")
        self.page.goto(f"{base}{path}{'&' if '?' in path else '?'}{token}")
        return self.page

    def _hold_lease(self):
        spec = {"holderIdentity": "operator", "renewTime": "2999-01-01T00:00:00Z"}
        self.create(kinds.LEASE, "", spec, metadata={"name": "tidemill", "labels": {LEASE_LABEL: "true"}})

    def _behave(self, job):
        found = self.behaviours.get(job.task, Behaviour())
        return found(job) if callable(found) else found

    @asynccontextmanager
    async def _served(self):
        async with AsyncExitStack() as stack:
            listening = await stack.enter_async_context(TestServer(self.api.app))
            self.api_url = str(listening.make_url(""))
            transport = _Transport(connection := Connection.anonymous(self.api_url))
            stack.push_async_callback(transport.aclose)
            cluster = Cluster(transport, Client(transport), NAMESPACE, connection)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.url = await stack.enter_async_context(serve(cluster, listener, one_namespace=False, log_link=None))
            yield

    async def _live(self, is_up, is_over):
        async with self._served():
            is_up.set()
            while not is_over.is_set():
                await asyncio.wrap_future(self._thread.submit(self._sim.run_for, _TICK_SECONDS))
                await asyncio.sleep(_TICK_SECONDS)


@contextmanager
def open_world(start=None):
    """The clock starts now by default. The UI reads the real one, and finds the operator late if this one lags."""
    world, is_up, is_over = World(start or datetime.now(UTC)), Event(), Event()
    with ThreadPoolExecutor(1) as serving, world._thread:
        living = serving.submit(asyncio.run, world._live(is_up, is_over))
        living.add_done_callback(lambda _: is_up.set())
        try:
            is_up.wait()
            yield world
        finally:
            is_over.set()
            living.result()
            world.call(world._sim.__exit__, None, None, None)
