"""The whole operator on loopback, with an API server that is away at first, and one that goes back in time."""

import asyncio
import gc
import logging
from contextlib import aclosing, asynccontextmanager
from random import Random

from tests.unit.test_watches import Api, Clock, until
from tidemill.api import kinds
from tidemill.daemon import logs
from tidemill.kube import lease
from tidemill.kube.connection import Connection
from tidemill.kube.transport import HttpTransport
from tidemill.local.store import Store
from tidemill.operator import main
from tidemill.operator.options import Options


@asynccontextmanager
async def operating(api):
    async with api.serving() as url, asyncio.timeout(60):
        connection = Connection.anonymous(url)
        async with aclosing(HttpTransport(connection)) as transport, asyncio.TaskGroup() as tasks:
            operator = main.Operator(connection, transport, Options(namespaces=("a",), lease=("a", "l")), lambda: None)
            running = tasks.create_task(operator.run_forever())
            yield operator
            running.cancel()


def add_pool(store):
    return store.create(kinds.POOL, "a", {"metadata": {"name": "p"}, "spec": {"slots": 1}})


def has_status(store):
    return "status" in store.get(kinds.POOL, "a", "p")


def test_it_waits_for_an_api_server_that_is_away_and_says_so_once(caplog):
    async def check():
        api = Api(store := Store(Clock(), Random(0)))
        api.refusal = 503
        add_pool(store)
        async with operating(api) as operator:
            await until(lambda: api.refused >= 4)
            assert (operator.wedged(), bool(operator.unready())) == (None, True)
            api.refusal = None
            await until(lambda: has_status(store))

    asyncio.run(check())
    assert sum(each.levelno >= logging.WARNING for each in caplog.records if each.name.startswith("tidemill")) == 1


def test_it_takes_in_the_older_objects_of_a_restored_cluster(monkeypatch):
    monkeypatch.setattr(main, "DURATION", 0)
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.05)

    async def check():
        api = Api(store := Store(Clock(), Random(0)))
        uid = add_pool(store)["metadata"]["uid"]
        store.version += 1000
        async with operating(api):
            await until(lambda: has_status(store))
            # The same seed gives the Pool the same UID. The watches that are open stay open, and tell of nothing.
            restored = Store(Clock(), Random(0))
            vars(api).update(vars(Api(restored)))
            assert add_pool(restored)["metadata"]["uid"] == uid
            await until(lambda: has_status(restored))

    asyncio.run(check())


def test_the_tasks_that_kopf_abandons_in_an_outage_are_not_logged_but_any_other_is(caplog):
    # A record that holds an error would keep its task from being collected.
    caplog.set_level(logging.ERROR, "tidemill")
    caplog.set_level(logging.CRITICAL, "kopf")
    caplog.set_level(logging.ERROR, "asyncio")

    async def fail():
        raise ValueError

    async def check():
        api = Api(Store(Clock(), Random(0)))
        async with operating(api) as operator:
            await until(lambda: not operator.unready())
            # An error in the stream ends kopf, whose next start asks for two pages of discovery at once.
            api.refusal = 503
            api.end_watches(500)
            await until(lambda: api.refused > 30)
        await asyncio.wait([asyncio.create_task(fail())])

    asyncio.run(check())
    gc.collect()
    abandoned = [each for each in caplog.records if each.name == "asyncio"]
    assert len(abandoned) > 1
    assert [each.exc_info[0] for each in abandoned if logs.is_not_kopfs_task(each)] == [ValueError]
