"""The operator's watches, real kopf included, against the in-memory API on loopback."""

import asyncio
import gc
import logging
from contextlib import aclosing, asynccontextmanager
from random import Random

import orjson
import pytest
from aiohttp import web

from dev.bench.front import Front
from tidemill.api import kinds, names
from tidemill.kube import client, watch
from tidemill.kube.connection import Connection
from tidemill.kube.transport import HttpTransport
from tidemill.local.store import Store
from tidemill.operator.cache.objects import WATCHED, Cache
from tidemill.operator.queue import Key
from tidemill.operator.watch import kopf_handlers
from tidemill.operator.watch.watches import Watches

# The store could not hold these, so they replace a placeholder on the wire.
ON_THE_WIRE = {b'"<deep>"': b"[" * 5000 + b"]" * 5000, b'"<1e20>"': b"1" + b"0" * 20}


class Clock:
    def call_later(self, *arguments):
        return asyncio.get_running_loop().call_later(*arguments)

    def timestamp(self, ahead=0):
        return "2024-03-05T00:00:00Z"


class Api(Front):
    def __init__(self, store):
        super().__init__(store)
        self.refusal, self.refused, self.muted, self.open = None, 0, False, set()

    async def _answer(self, request):
        if self.refusal:
            self.refused += 1
            return web.json_response({"message": "away"}, status=self.refusal)
        response = await super()._answer(request)
        if isinstance(response, web.Response):
            response.body = on_the_wire(response.body)
        return response

    async def _watch(self, call):
        lines = asyncio.Queue()

        async def relay():
            async for each in Front._watch(self, call):
                if not self.muted:
                    lines.put_nowait(on_the_wire(each))

        relaying = asyncio.create_task(relay())
        self.open.add(lines)
        try:
            while line := await lines.get():
                yield line
        finally:
            self.open.discard(lines)
            relaying.cancel()

    def end_watches(self, code=None):
        for lines in self.open:
            if code:
                lines.put_nowait(orjson.dumps({"type": "ERROR", "object": {"code": code}}) + b"\n")
            lines.put_nowait(None)


def on_the_wire(data):
    for placeholder, value in ON_THE_WIRE.items():
        data = data.replace(placeholder, value)
    return data


class ClusterView:
    def __init__(self):
        self.store = Store(Clock(), Random(0))
        self.api, self.cache = Api(self.store), Cache(lambda old, new: None, lambda uid: None)
        self.owner = self.store.create(kinds.CONFIG_MAP, "a", {"metadata": {"name": "owner"}})["metadata"]["uid"]

    def add(self, name, value=1):
        """One object that kopf watches and one that it does not."""
        run = self.store.create(kinds.RUN, "a", {"metadata": {"name": name}, "spec": {"workflow": "w", "p": value}})
        owner = kinds.CONFIG_MAP.owner_reference("owner", self.owner)
        metadata = {"name": name, "labels": {names.WORKFLOW_LABEL: "w"}, "ownerReferences": [owner]}
        return run, self.store.create(kinds.REVISION, "a", {"metadata": metadata, "data": value, "revision": 1})

    def has(self, *expected):
        runs = {each.name for each in self.cache.by_uid.values()}
        return runs == set(self.cache.revisions_of(self.owner).values()) == set(expected)

    @asynccontextmanager
    async def watching(self):
        async with self.api.serving() as url, asyncio.timeout(60):
            connection = Connection.anonymous(url)
            async with aclosing(HttpTransport(connection)) as transport, asyncio.TaskGroup() as tasks:
                watches = Watches(connection, transport, self.cache, ("a",))
                running = tasks.create_task(watches.run_forever(lambda: None))
                await watches.synced.wait()
                yield
                running.cancel()

    async def all_open(self):
        await until(lambda: len(self.api.open) == len(WATCHED))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def in_a_world(test):
    def run():
        asyncio.run(test(ClusterView()))
        # asyncio logs the errors of kopf's abandoned tasks when they are collected, which should be within the test.
        gc.collect()

    return run


def test_synced_means_that_every_page_is_in_the_cache(monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 7)
    monkeypatch.setattr(kopf_handlers, "PAGE_SIZE", 7)

    @in_a_world
    async def check(world):
        for number in range(30):
            world.add(f"r{number}")
        async with world.watching():
            assert world.has(*(f"r{number}" for number in range(30)))

    check()


def test_a_list_and_a_watch_read_hostile_values_alike():
    @in_a_world
    async def check(world):
        value = {"deep": "<deep>", "large": "<1e20>"}
        world.add("listed", value)
        async with world.watching():
            world.add("watched", value)
            world.add("plain")
            await until(lambda: world.has("listed", "watched", "plain"))
        for name in ("listed", "watched"):
            read = world.cache.get(Key(kinds.RUN, "a", name)).spec["p"]
            assert repr(read["large"]) == "1e+20"
            # Still too deep to be valid.
            assert 100 < orjson.dumps(read["deep"]).count(b"[") < 200

    check()


@pytest.mark.parametrize("code", [410, 500])
def test_a_deletion_during_a_gap_is_found(code):
    @in_a_world
    async def check(world):
        doomed, _ = world.add("doomed"), world.add("kept")
        async with world.watching():
            await world.all_open()
            world.api.muted = True
            for each in doomed:
                world.store.remove(each["metadata"]["uid"])
            world.add("new")
            assert world.has("doomed", "kept")
            world.api.end_watches(code)
            await until(lambda: world.has("kept", "new"))

    check()


def test_an_outage_is_logged_once_and_the_watches_resume(caplog):
    caplog.set_level(logging.INFO, "tidemill")

    def logged():
        return [each.levelname for each in caplog.records if each.name.startswith("tidemill")]

    @in_a_world
    async def check(world):
        async with world.watching():
            await world.all_open()
            lists, world.api.refusal = world.api.calls, 503
            world.api.end_watches()
            await until(lambda: world.api.refused >= 3 * len(WATCHED))
            world.add("meanwhile")
            world.api.refusal = None
            await until(lambda: world.has("meanwhile") and len(logged()) > 1)
            assert logged() == ["WARNING", "INFO"]
            assert world.api.calls == lists

    check()


def test_a_silent_connection_is_replaced(monkeypatch):
    for module in (watch, kopf_handlers):
        monkeypatch.setattr(module, "LONGEST_SILENCE", 0.5)

    @in_a_world
    async def check(world):
        async with world.watching():
            await world.all_open()
            world.api.muted = True
            world.add("unheard")
            await asyncio.sleep(0.01)
            world.api.muted = False
            await until(lambda: world.has("unheard"))
        assert world.has("unheard")

    check()
